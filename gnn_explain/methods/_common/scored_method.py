"""The choice of the score that a method decomposes, and its fallback where probabilities saturate."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from gnn_explain.data.sparse_features import SparseFeatures
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.methods._base import Method, declare_setting
from gnn_explain.results.scores import Scores

_SATURATED_PROBABILITY = 1e-3
_VANISHED_SCORE = 1e-6


@dataclass(kw_only=True)
class ScoredMethod(Method):
    """A method whose attributions are changes in a score of the explained class.

    Attributes
    ----------
    score
        The class's `probability`, its `log_odds`, or the model's raw `output`. `auto` uses the probability,
        and the log-odds for a saturated prediction whose edge, node or feature scores would all be under
        1e-6. `details["score"]` records the choice; in regression it is always `output`.
    """

    score: str = declare_setting("auto", choices=("auto", "probability", "log_odds", "output"))

    @abstractmethod
    def compute_scores(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        """Yield the scores of each instance. `self.score` is not `auto` here."""

    def attribute(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        if not instances:
            return
        score = "probability" if self.score == "auto" else self.score
        score = "output" if engine.output_interpreter.regression else score
        results = replace(self, score=score).compute_scores(engine, instances, seed)
        for instance, scores in zip(instances, results, strict=True):
            scores.details["score"] = score
            if self.score == "auto" and score == "probability" and _has_vanished(instance, scores):
                [scores] = replace(self, score="log_odds").attribute(engine, [instance], seed)
            yield scores


def _has_vanished(instance: Instance, scores: Scores) -> bool:
    if min(instance.score, 1 - instance.score) > _SATURATED_PROBABILITY:
        return False
    entries = scores.entries.values if isinstance(scores.entries, SparseFeatures) else scores.entries
    arrays = scores.edges if instance.carries.any() else None, scores.nodes, scores.features, entries
    return any(abs(array).max() < _VANISHED_SCORE for array in arrays if array is not None and len(array))
