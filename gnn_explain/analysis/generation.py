"""Generation of graphs that a graph classifier assigns to each class."""

from typing import Unpack

from torch import nn

from embinterp.utils.progress import ProgressCallback, ignore_progress
from gnn_explain.arguments import resolve_engine_and_targets
from gnn_explain.data.aliases import GraphData
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.options import EngineOptions
from gnn_explain.methods._base import validate_seed
from gnn_explain.methods.xgnn import XGNN, Generated
from gnn_explain.model.gradients import enable_full_precision_grad


def generate(
    model: nn.Module | Engine,
    data: GraphData | None = None,
    *,
    label: int | None = None,
    method: XGNN | None = None,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
    **options: Unpack[EngineOptions],
) -> list[Generated]:
    """Generate a small graph for each class of a graph classifier, with XGNN.

    Parameters
    ----------
    model, data, seed, progress, **options
        As for `explain`. The graphs in `data` define the node types, edge types and maximum degrees.
    label
        The class to generate. By default, every class.
    method
        An `XGNN` with custom settings.

    Returns
    -------
    list of Generated
        One result per class. `gnn_explain.plots.gallery.plot_generated_graphs` plots them.

    Raises
    ------
    UnsupportedError
        For regression and heterogeneous graphs, or if no valid graph has `min_nodes` nodes.

    Examples
    --------
    >>> from gnn_explain.benchmarks.models import MotifNet
    >>> from gnn_explain.benchmarks.motifs import ba_2motifs
    >>> model = MotifNet(10, 2, pooled=True)
    >>> [result.label for result in generate(model, ba_2motifs(count=4), method=XGNN(epochs=1))]
    [0, 1]
    """
    method, seed = method or XGNN(), validate_seed(seed)
    with enable_full_precision_grad():
        engine, _ = resolve_engine_and_targets(model, data, None, None, None, **options)
        method.check_support(engine)
        engine.progress = progress
        labels = engine.validate_labels(label, 1)
        classes = range(engine.n_classes) if labels is None else labels.tolist()
        return [method.generate_graph(engine, class_index, seed) for class_index in classes]
