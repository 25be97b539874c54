"""DeepWalk and Node2Vec training: selects the schedule, the initial vectors and the trainer."""

from embinterp.core.embedding import Embedding
from embinterp.core.graph import Graph
from embinterp.core.settings import Settings
from embinterp.skipgram.schedule import build_schedule, get_default_walk_count
from embinterp.skipgram.warm_start import build_initial_table
from embinterp.utils.progress import ProgressCallback, ignore_progress

__all__ = ["embed_graph", "get_default_walk_count"]


def embed_graph(
    graph: Graph,
    settings: Settings,
    progress: ProgressCallback = ignore_progress,
    *,
    initial: Embedding | None = None,
) -> Embedding:
    """Train one vector per node from random walks. An isolated node keeps its initial vector.

    Parameters
    ----------
    graph
        Walks follow its arcs if it has any, and else its edges.
    settings
        The walk options, `seed`, `threads` and `device`.
    progress
        Called with the stage name and the completed fraction.
    initial
        Vectors of an earlier training, matched by id. Training continues from them, in their coordinate
        system, with a fifth of the walks. Nodes may have been added or removed.

    Raises
    ------
    SettingsError
        If `initial` has no node of `graph` or another dimension count than `settings.base_dims`, or if the
        device is absent or has too little memory.
    """
    if settings.device == "cpu":
        from embinterp.skipgram.numba_trainer import train_vectors
    else:
        from embinterp.skipgram.torch_trainer import train_vectors

    progress("Training walks", 0.0)
    schedule = build_schedule(graph.n_nodes, settings, warm_start=initial is not None)
    table = (
        None if initial is None else build_initial_table(graph, initial, settings.base_dims, settings.seed)
    )
    return Embedding(graph.ids, train_vectors(graph, settings, schedule, table, progress))
