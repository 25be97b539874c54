from .analysis.concepts import discover_concepts as discover_concepts
from .analysis.consistency import consistency as consistency
from .analysis.generation import generate as generate
from .analysis.privacy import audit_privacy as audit_privacy
from .analysis.privacy import flip_bits as flip_bits
from .analysis.prototypes import class_prototypes as class_prototypes
from .analysis.recourse import recourse_rules as recourse_rules
from .api import explain as explain
from .benchmarks.plausibility import review_plausibility as review_plausibility
from .benchmarks.runner import bench as bench
from .benchmarks.scan import scan_consistency as scan_consistency
from .engine.engine import Engine as Engine
from .engine.options import EngineOptions as EngineOptions
from .errors import AmbiguousOutputWarning as AmbiguousOutputWarning
from .errors import UnsupportedError as UnsupportedError
from .methods import get_method as get_method
from .methods import load_method as load_method
from .methods import method_names as method_names
from .metrics import evaluate as evaluate
from .metrics.comparison import compare as compare
from .pyg import PyGAlgorithm as PyGAlgorithm
from .reporting import report as report
from .results.comparison import Comparison as Comparison
from .results.explanation import Explanation as Explanation
from .results.explanation import load as load
from .results.explanation import save as save

__version__: str
