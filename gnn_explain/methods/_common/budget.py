"""The number of model evaluations that a method may spend on one target."""

from collections.abc import Sequence

from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance

_EVALUATION_OVERHEAD = 2_048
"""The cost of building one variant and reading its result, in the units of `work`."""

_MODEL_CALL_OVERHEAD = 200_000
_LARGE_INSTANCE_ROWS = 10_000


class Budget:
    """A count of evaluations, each of which runs the model on one modified copy of an instance.

    It counts evaluations and not seconds, so that a seed gives the same result on any machine.

    Parameters
    ----------
    limit
        The number of evaluations. If None, it is `work` divided by the number of values that one evaluation
        computes in a layer, so that a hub gets fewer evaluations than a leaf, in about the same time.
    width
        The number of values that the caller holds per node, as for `Engine.iterate_copy_batches`.
    """

    def __init__(
        self, engine: Engine, instance: Instance, limit: int | None, work: int, width: int = 0
    ) -> None:
        cost = _EVALUATION_OVERHEAD + (instance.n_nodes + instance.n_edges) * engine.runner.width
        cost += instance.n_nodes * width // 4
        if limit is None and engine.needs_separate_passes(instance):
            cost += _MODEL_CALL_OVERHEAD
        self.limit = max(work // cost, 1) if limit is None else limit
        self.spent, self.ran_out = 0, False
        self._progress = engine.progress

    @property
    def left(self) -> int:
        return self.limit - self.spent

    def try_spend(self, count: int) -> bool:
        """Spend `count` evaluations and report progress, or set `ran_out` if fewer are left."""
        if count > self.left:
            self.ran_out = True
            return False
        self.spent += count
        self._progress("searching", self.spent / self.limit)
        return True


def report_hub_progress(engine: Engine, instances: Sequence[Instance], stage: str, fraction: float) -> None:
    """Report progress within a target, if it is large enough to take seconds on its own."""
    if any(instance.n_nodes + instance.n_edges >= _LARGE_INSTANCE_ROWS for instance in instances[:1]):
        engine.progress(stage, min(fraction, 1))
