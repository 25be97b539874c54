from .api.check import check as check
from .api.compare import Comparison as Comparison
from .api.compare import compare as compare
from .api.encode import encode_dataset as encode_dataset
from .api.estimators import DINE as DINE
from .api.estimators import DeepWalk as DeepWalk
from .api.estimators import Node2Vec as Node2Vec
from .api.evaluate import evaluate as evaluate
from .api.fit import embed_nodes as embed_nodes
from .api.fit import fit as fit
from .api.probe import probe as probe
from .api.run import Run as Run
from .api.run import load as load
from .api.score import score as score
from .api.split import split as split
from .core.communities import Communities as Communities
from .core.embedding import Embedding as Embedding
from .core.graph import Graph as Graph
from .core.settings import Settings as Settings
from .errors import EmbinterpError as EmbinterpError
from .read import read_embedding as read_embedding
from .read import read_graph as read_graph

__version__: str
