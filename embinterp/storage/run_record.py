"""The data that a fit produces."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from embinterp.core.communities import Communities
from embinterp.core.dimension import Dimension
from embinterp.core.embedding import Embedding
from embinterp.core.encoder import Encoder
from embinterp.core.graph import Graph
from embinterp.core.settings import Settings
from embinterp.errors import RunError
from embinterp.metrics.alignment import Matches


@dataclass(frozen=True, eq=False, repr=False)
class RunRecord:
    """The data of a run. All rows are in the order of `graph.ids`.

    Attributes
    ----------
    graph
        The graph that was fitted.
    base
        The input vectors.
    embedding
        The output vectors, as float32. Only the objective `rotation` gives negative values.
    dimensions
        One entry per column of `embedding`.
    communities
        The reference that `scores` were measured against.
    settings
        The settings of the fit. `method` is None if the input vectors were trained elsewhere.
    scores
        The JSON-serializable result of `compute_fit_scores`.
    stored_matches
        The edge counts behind `scores`, for `input` and `output`, so that reading needs no pass over edges.
    encoder
        The map from `base` to `embedding`, or None for a run of format version 1.
    graph_name
        The name of the graph's file or built-in data set, if it had one.
    derived_arrays
        Cached results of analyses, by name.
    """

    graph: Graph
    base: Embedding
    embedding: Embedding
    dimensions: list[Dimension]
    communities: Communities
    settings: Settings
    scores: dict[str, Any]
    stored_matches: dict[str, Matches] = field(default_factory=dict)
    encoder: Encoder | None = None
    graph_name: str | None = None
    derived_arrays: dict[str, NDArray] = field(default_factory=dict)

    def get_encoder(self) -> Encoder:
        """Return `encoder`, or raise `RunError` if the run has none."""
        if self.encoder is None:
            raise RunError(
                "this run has no encoder, because it was fitted in format version 1; "
                "fit it again with: embinterp fit GRAPH --embedding RUN/base.npy"
            )
        return self.encoder
