"""The `explain` function."""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import Executor
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike
from torch import nn

from embinterp.utils.progress import ProgressCallback, ignore_progress
from gnn_explain.arguments import resolve_engine_and_targets
from gnn_explain.data.aliases import GraphData, TargetSelection
from gnn_explain.data.targets import read_ids
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.options import split_engine_options
from gnn_explain.methods import DEFAULT_METHOD, get_method
from gnn_explain.methods._base import Method, validate_seed
from gnn_explain.model.gradients import enable_full_precision_grad
from gnn_explain.parallel import explain_on_executor
from gnn_explain.results.explanation import Explanation

if TYPE_CHECKING:
    from distributed import Client


def explain(
    model: nn.Module | Engine,
    data: GraphData | None = None,
    method: str | Method = DEFAULT_METHOD,
    *,
    nodes: TargetSelection | None = None,
    links: TargetSelection | None = None,
    graphs: TargetSelection | None = None,
    seed: int = 0,
    label: ArrayLike | None = None,
    executor: Executor | Client | None = None,
    progress: ProgressCallback = ignore_progress,
    **keywords: object,
) -> list[Explanation]:
    """Explain a trained model's predictions.

    The model is never modified. The same seed gives the same explanation, whatever the other targets are.

    Parameters
    ----------
    model, data
        A PyG model and its `Data` or `HeteroData` (for graph tasks, also a list, data set or `Batch`); or
        an `Engine` that holds both.
    method
        One of `method_names()`, or a configured or fitted method.
    nodes, links, graphs
        The targets: indices, a boolean mask, or pairs for links. In a heterogeneous graph, `(type, targets)`.
        If all three are None, every graph is explained.
    seed
        The seed of the method's random numbers.
    label
        The class to explain, one for all targets or one each. By default, the predicted class.
    executor
        A `concurrent.futures.Executor` or a Dask client, to distribute the targets among workers.
    progress
        Called with the name of the current stage and the fraction of it that is complete.
    keywords
        The `EngineOptions` (`forward`, `inputs`, `output`, `hops` and `device`), and the method's settings.

    Returns
    -------
    list of Explanation
        One for each target, in order.

    Raises
    ------
    SettingsError
        If a keyword is neither an engine option nor a setting of the method, or its value is invalid.
    InputError
        If the data is malformed, or the model fails on it.
    UnsupportedError
        If the method cannot explain this model or task.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from torch_geometric.nn import SimpleConv
    >>> data = Data(x=torch.tensor([[0.0], [3.0], [-1.0]]), edge_index=torch.tensor([[1, 2], [0, 0]]))
    >>> [explanation] = explain(SimpleConv(), data, nodes=[0], output="regression")
    >>> explanation.edge_mask
    tensor([ 3., -1.])
    """
    options, settings = split_engine_options(keywords)
    explainer, seed = get_method(method, **settings), validate_seed(seed)
    with enable_full_precision_grad():
        engine, targets = resolve_engine_and_targets(model, data, nodes, links, graphs, **options)
        ids = read_ids(targets, engine.task, engine.limits)
        labels = engine.validate_labels(label, len(ids))
        engine.progress = progress
        explainer = explainer.prepare_for_engine(engine, seed, progress)
        indexed_results: Iterable[tuple[int, Explanation]]
        if executor is None:
            chunks = engine.iterate_instance_chunks(ids.tolist(), labels)
            indexed_results = enumerate(
                explanation for chunk in chunks for explanation in explainer.explain(engine, chunk, seed)
            )
        else:
            indexed_results = explain_on_executor(executor, engine, explainer, ids, labels, seed)
        results: dict[int, Explanation] = {}
        progress("explaining", 0)
        for index, explanation in indexed_results:
            results[index] = explanation
            progress("explaining", len(results) / len(ids))
    return [results[index] for index in range(len(ids))]
