"""Forward passes that measure a model's depth, output type, stored tensors and ability to batch."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, combinations, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnn_explain.data.graph import NODES, Graph
from gnn_explain.data.sparse_features import MAX_SPARSE_DENSITY
from gnn_explain.engine.batch import Batch
from gnn_explain.engine.instance import Instance
from gnn_explain.engine.model_runner import ModelRunner
from gnn_explain.engine.subgraph import sample_subgraph, select_probe_links, wrap_full_graph
from gnn_explain.errors import AmbiguousOutputWarning, InputError
from gnn_explain.model.hooks import ForwardPassState, describe_untraced_edges
from gnn_explain.model.output import OutputInterpreter, SigmoidDetector, infer_output_interpreter, sums_to_one
from gnn_explain.model.stored_tensors import StoredTensor, find_candidate_groups

_MIN_LAZY_FEATURES = 64
"""From this many features, skipping zeros and caching the first matrix product is faster."""
_MAX_STORED_TENSOR_TRIALS = 128


@torch.no_grad()
def probe_model(runner: ModelRunner, graph: Graph, output: str | None, get_labels: Callable[[], Any]) -> None:
    """Run the model on `graph` and set the measured attributes of `runner`."""
    batch = Batch(runner, [wrap_full_graph(graph, (0,))])
    links = _get_probe_links(batch, 1)
    try:
        runner.reference, state = _run_first_pass(batch, links)
    except InputError:
        if graph.dense_adjacency is None:
            raise
        runner.needs_batch_axis = True
        runner.reference, state = _run_first_pass(batch, links)
    if links is not None and runner.adapter.link_output is None:  # The node and edge counts are equal.
        with contextlib.suppress(Exception):
            keep = batch.to_tensor(np.arange(batch.n_edges) < batch.n_edges - 1)
            batch.forward(links=links, edge_mask=keep, semantics="delete")
        runner.adapter.link_output = runner.adapter.link_output or "nodes"
        runner.reference, state = _run_first_pass(batch, links)
    if not runner.reference.isfinite().all():
        raise InputError("the model's output holds NaN or infinity, so there is no prediction to explain")
    runner.output_interpreter = (
        OutputInterpreter(output) if output else _infer_output(batch, links, get_labels())
    )
    if runner.native_sparse:
        state = _try_edge_list(batch, links) or state

    runner.n_layers, runner.width = state.layer + 1, max(state.width, runner.width)
    runner.states = state.states or []
    model_name = type(runner.adapter.model).__name__
    if not runner.n_layers:
        runner.untraced = f"{model_name} has no MessagePassing layer to mask; use shapley or occlusion"
    elif state.untraced or runner.native_sparse:
        runner.untraced = describe_untraced_edges(state.untraced or model_name)
    _select_stored_tensors(runner, graph)
    if (x := graph.x) is not None:
        is_matrix = not graph.hetero and len(graph.feature_layouts[NODES].shape) == 1
        runner.lazy_features = is_matrix and x.shape[1] >= _MIN_LAZY_FEATURES
        sample = x[:: len(x) // 64 + 1]
        density = float(sample.count_nonzero()) / max(sample.numel(), 1)
        skips_zeros = runner.lazy_features and density < MAX_SPARSE_DENSITY
        runner.width = max(runner.width, int(x.shape[1] * (density if skips_zeros else 0.25)))


@torch.no_grad()
def can_stack_copies(runner: ModelRunner, instance: Instance) -> bool:
    """Return whether `instance` and a perturbed copy have the same outputs in one batch as separately."""
    batch, single = Batch(runner, [instance], 2), Batch(runner, [instance])
    keep = (batch.edge_instance_index == 0) | (torch.arange(batch.n_edges, device=runner.device) % 2 == 0)
    x = None
    if instance.graph.x is not None:
        x = batch.x + (batch.node_instance_index == 1)[:, None] * (batch.x.flip(1) + 1)
    try:
        stacked = batch.run_unchecked(edge_mask=keep, semantics="delete", x=x)
        perturbed = single.run_unchecked(
            edge_mask=keep[single.n_edges :], semantics="delete", x=None if x is None else x[single.n_nodes :]
        )
        is_equal = runner.output_interpreter.are_close(stacked, torch.cat([single.run(), perturbed]))
        return bool(is_equal[0] and (is_equal[1] or not perturbed.isfinite().all()))
    except Exception:  # The model is specific to one graph.
        return False


@torch.no_grad()
def can_stack_sizes(runner: ModelRunner, instances: list[Instance]) -> bool:
    """Return whether instances of different sizes can share a batch, which unmasked padding prevents."""
    separate = torch.cat([Batch(runner, [instance]).run() for instance in instances])
    try:
        return bool(runner.output_interpreter.are_close(Batch(runner, instances).run(), separate).all())
    except Exception:
        return False


def _get_probe_links(batch: Batch, count: int = 8) -> Tensor | None:
    if batch.runner.task != "link":
        return None
    return batch.to_tensor(select_probe_links(batch.instances[0], batch.runner.adapter.target_type, count))


def _run_first_pass(batch: Batch, links: Tensor | None) -> tuple[Tensor, ForwardPassState]:
    runner = batch.runner
    gpus = [runner.device] if runner.device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        rng_state = _get_rng_state(gpus)
        try:
            output, state = batch.forward(links=links, states=[], is_probe=True)
        except (RuntimeError, IndexError, TypeError, AttributeError, AssertionError) as error:
            graph = batch.instances[0].graph
            shapes = [
                list(layout.restore_shape(graph.x[: len(graph.node_types[key]), layout.columns]).shape)  # type: ignore[index]
                for key, layout in graph.feature_layouts.items()
            ]
            features = f" (x has shape {', '.join(map(str, shapes))})" if shapes else ""
            raise InputError(f"the model fails on this data{features}: {error}") from error
        if not _get_rng_state(gpus).equal(rng_state) and not batch.forward(links=links)[0].equal(output):
            raise InputError(
                "the model's output is random even in evaluation mode: "
                "does it call F.dropout without training=self.training?"
            )
    return output, state


def _get_rng_state(gpus: list[torch.device]) -> Tensor:
    return torch.cat([torch.get_rng_state(), *map(torch.cuda.get_rng_state, gpus)])


def _infer_output(batch: Batch, links: Tensor | None, labels: Any) -> OutputInterpreter:
    runner, output = batch.runner, batch.runner.reference
    has_sigmoid = False
    if output.min() >= 0 and output.max() <= 1 and not (output.shape[1] > 1 and sums_to_one(output)):
        with SigmoidDetector() as detector:
            has_sigmoid = detector.has_produced(batch.forward(links=links)[0])
    interpreter = infer_output_interpreter(
        output, has_sigmoid=has_sigmoid, y=labels, is_link=links is not None
    )
    is_ambiguous = interpreter.kind in ("logits", "binary_logits") and not isinstance(labels, Tensor)
    if is_ambiguous and not runner.adapter.uses_dot_product:
        warnings.warn(
            f"data has no labels, so the model's output is read as {interpreter.kind}; pass "
            f'output="{interpreter.kind}" to confirm, or output="regression" if it predicts real values',
            AmbiguousOutputWarning,
            skip_file_prefixes=(
                str(Path(__file__).parents[1]),
                str(Path(torch.__file__).parent),
                contextlib.__file__.removesuffix(".py"),
            ),
        )
    return interpreter


def _try_edge_list(batch: Batch, links: Tensor | None) -> ForwardPassState | None:
    """Pass a sparse matrix to the model as an edge list from now on, if the output is the same."""
    runner = batch.runner
    runner.native_sparse = False
    with contextlib.suppress(InputError):
        output, state = _run_first_pass(batch, links)
        if runner.output_interpreter.are_close(output, runner.reference).all():
            return state
    runner.native_sparse = True
    return None


def _select_stored_tensors(runner: ModelRunner, graph: Graph) -> None:
    """Find the attributes whose replacement makes the model permutation equivariant on a subgraph.

    If the model cannot run on a subset of the nodes, only attributes with one row per edge are tried.
    """
    groups = find_candidate_groups(runner.adapter.model, graph)
    edge_groups = [group for group in groups if group[0].item_type in graph.edge_types]
    for candidates, permutes_nodes in ((groups, True), (edge_groups, False)):
        if not candidates:
            continue
        instances = _create_permuted_pair(graph, permutes_nodes, permutes_edges=bool(edge_groups))
        for subset in islice(_iterate_subsets(candidates), _MAX_STORED_TENSOR_TRIALS):
            runner.stored_tensors = list(chain.from_iterable(subset))
            if _is_equivariant(runner, *instances):
                return
            for stored in runner.stored_tensors:
                stored.set_value(stored.original)
    runner.stored_tensors = []


def _iterate_subsets(groups: list[list[StoredTensor]]) -> Iterator[tuple[list[StoredTensor], ...]]:
    """Yield the empty subset, then the full set, then the others by increasing size."""
    for size in dict.fromkeys([0, len(groups), *range(1, len(groups))]):
        yield from combinations(groups, size)


def _create_permuted_pair(
    graph: Graph, permutes_nodes: bool, permutes_edges: bool
) -> tuple[Instance, Instance, np.ndarray]:
    """Return a subgraph whose counts differ from those of `graph`, a permuted copy, and the node order."""
    sample, rng = sample_subgraph(graph), np.random.default_rng(0)
    edges = np.setdiff1d(sample.edges, [ids[-1] for ids in graph.edge_types.values() if len(ids) > 1])
    nodes = graph.all_ids[0]
    if permutes_nodes:  # A type that is fully sampled gets a duplicate node.
        complete = [
            ids
            for ids in graph.node_types.values()
            if np.ptp(sample.nodes.searchsorted([ids.start, ids.stop])) == len(ids)
        ]
        nodes = np.sort(np.append(sample.nodes, np.array([ids.start for ids in complete], np.int64)))
    instance = replace(
        sample, nodes=nodes, edges=edges, edge_index=nodes.searchsorted(graph.edge_index[:, edges])
    )
    node_order = rng.permutation(len(nodes)) if permutes_nodes else nodes
    edge_order = rng.permutation(len(edges)) if permutes_edges else slice(None)
    edge_index = node_order.argsort()[instance.edge_index[:, edge_order]]
    permuted_nodes = nodes[node_order] if permutes_nodes else nodes
    return (
        instance,
        replace(instance, nodes=permuted_nodes, edges=edges[edge_order], edge_index=edge_index),
        node_order,
    )


def _is_equivariant(
    runner: ModelRunner, instance: Instance, permuted: Instance, node_order: np.ndarray
) -> bool:
    batch, permuted_batch = Batch(runner, [instance]), Batch(runner, [permuted])
    links, new_indices = _get_probe_links(batch), batch.to_tensor(node_order.argsort())
    try:
        expected = batch.forward(links=links)[0]
        actual = permuted_batch.forward(links=None if links is None else new_indices[links])[0]
    except Exception:  # A shape mismatch shows that this subset is wrong.
        return False
    if runner.task == "node":
        actual = actual[
            batch.to_tensor(node_order)[permuted_batch.get_node_indices(runner.adapter.target_type)].argsort()
        ]
    return bool(runner.output_interpreter.are_close(actual, expected).all())
