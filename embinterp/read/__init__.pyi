from .ambiguity import AmbiguousInputError as AmbiguousInputError
from .attributes import read_attributes as read_attributes
from .communities import read_communities as read_communities
from .embedding import read_embedding as read_embedding
from .graph import read_graph as read_graph
from .graph import read_pairs as read_pairs
from .options import ReadOptions as ReadOptions
