"""Class prototypes: the median of a class's aligned explanation subgraphs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import torch
from torch import Tensor, nn

from gnn_explain.arguments import check_same_graph, resolve_engine
from gnn_explain.data.aliases import GraphData
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.engine.options import EngineOptions
from gnn_explain.errors import UnsupportedError
from gnn_explain.methods._common.optimizer import create_adam
from gnn_explain.results.explanation import Array, Explanation

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True, eq=False)
class Prototype:
    """The median of a class's explanations, each aligned to that of the `reference` target.

    Attributes
    ----------
    nodes
        The reference's nodes, which index the rows and columns of `adjacency`. A target node is first.
    adjacency
        The median aligned edge weight, from 0 to 1.
    """

    label: int
    reference: Any
    n_members: int
    nodes: Array
    adjacency: Array

    def to_networkx(self, threshold: float = 0.5) -> nx.Graph:
        """Return the graph of the edges whose `weight` exceeds `threshold`."""
        import networkx as nx

        weights = np.where(self.adjacency > threshold, self.adjacency, 0)
        return nx.from_numpy_array(weights, nodelist=self.nodes.tolist())


def class_prototypes(
    model: nn.Module | Engine,
    data: GraphData | None = None,
    explanations: Sequence[Explanation] = (),
    *,
    top_k: int = 6,
    steps: int = 1_000,
    seed: int = 0,
    **options: Unpack[EngineOptions],
) -> dict[int, Prototype]:
    r"""Compute one prototype subgraph for each class in `explanations`.

    The reference is the member whose embedding is nearest to the class mean. Every member is aligned to it by
    a soft assignment `P`, with the target nodes matched, that minimizes

    .. math:: \|P A P^T - A_{ref}\| + \|P X - X_{ref}\|

    Parameters
    ----------
    model, data, seed, **options
        As for `explain`.
    explanations
        Node or graph explanations with edge scores.
    top_k
        The number of top edges taken from each explanation.
    steps
        The number of optimizer steps of the alignment.

    Returns
    -------
    dict of int to Prototype
        The prototype of each explained class.

    Raises
    ------
    UnsupportedError
        For links, regression, heterogeneous graphs, and models without `MessagePassing` layers.
    InputError
        If the explanations are of another graph or model.

    References
    ----------
    Ying et al., GNNExplainer, NeurIPS 2019.

    Examples
    --------
    >>> from torch_geometric.nn import GCN
    >>> from gnn_explain import explain
    >>> from gnn_explain.benchmarks.motifs import generate_tree_cycles
    >>> model, data = GCN(10, 8, 2, 2), generate_tree_cycles()
    >>> explanations = explain(model, data, "occlusion", nodes=[511, 517], label=1)
    >>> class_prototypes(model, data, explanations, steps=10)[1].n_members
    2
    """
    engine = resolve_engine(explanations, model, data, **options)
    first, ids = explanations[0], [explanation.target for explanation in explanations]
    if first.task == "link" or first.hetero or first.prediction.kind == "regression":
        raise UnsupportedError(
            "class_prototypes requires node or graph classification on a homogeneous graph"
        )
    instances = engine.create_instances(ids)
    for pair in zip(explanations, instances, strict=True):
        check_same_graph(*pair)
    embeddings = torch.stack(
        [
            _get_embedding(*pair)
            for pair in zip(instances, engine.compute_layer_states(instances), strict=True)
        ]
    )
    labels = np.array([explanation.prediction.label for explanation in explanations])

    prototypes = {}
    for label in np.unique(labels).tolist():
        members = np.flatnonzero(labels == label).tolist()
        member_embeddings = embeddings[members]
        reference = int((member_embeddings - member_embeddings.mean(0)).norm(dim=1).argmin())
        nodes, adjacency, x = zip(
            *(_extract_top_subgraph(explanations[index], instances[index], top_k) for index in members),
            strict=True,
        )
        aligned = _align_adjacencies(
            adjacency, x, reference, first.task == "node", steps, np.random.default_rng(seed)
        )
        median = np.median(aligned, axis=0).clip(0, 1)
        prototypes[label] = Prototype(label, ids[members[reference]], len(members), nodes[reference], median)
    return prototypes


def _get_embedding(instance: Instance, states: list[Tensor]) -> Tensor:
    if not states:
        raise UnsupportedError("class_prototypes requires a model with MessagePassing layers")
    return states[-1][instance.centers[0]] if len(instance.centers) else states[-1].mean(0)


def _extract_top_subgraph(
    explanation: Explanation, instance: Instance, top_k: int
) -> tuple[Array, Tensor, Tensor]:
    """Return the nodes, symmetric adjacency matrix and features of the `top_k` undirected edges."""
    pairs = list(dict.fromkeys(tuple(sorted(edge[:2])) for edge in explanation.top_edges(2 * top_k)))[:top_k]
    nodes = list(
        dict.fromkeys([*explanation.centers.tolist(), *(node for pair in pairs for node in pair)])
    ) or [0]
    adjacency = torch.zeros(len(nodes), len(nodes))
    for u, v in pairs:
        adjacency[nodes.index(u), nodes.index(v)] = adjacency[nodes.index(v), nodes.index(u)] = 1
    x = instance.graph.x
    return np.array(nodes), adjacency, torch.zeros(len(nodes), 1) if x is None else x[nodes].float().cpu()


@torch.enable_grad()
def _align_adjacencies(
    adjacencies: Sequence[Tensor],
    features: Sequence[Tensor],
    reference: int,
    centered: bool,
    steps: int,
    rng: np.random.Generator,
) -> Array:
    """Return `P A Pᵀ` for every member, optimizing all assignments in one batch."""
    sizes = torch.tensor([len(adjacency) for adjacency in adjacencies])
    row_count, column_count = int(sizes[reference]), int(sizes.max())
    padded_adjacencies = torch.stack(
        [nn.functional.pad(adjacency, (0, column_count - len(adjacency)) * 2) for adjacency in adjacencies]
    )
    x = nn.utils.rnn.pad_sequence(list(features), batch_first=True)
    allowed = (torch.arange(column_count) < sizes[:, None, None]).repeat(1, row_count, 1)
    if centered:
        allowed[:, 0, 1:] = False
        allowed[sizes > 1, 1:, 0] = False

    logits = torch.tensor(
        rng.normal(0, 0.1, allowed.shape), dtype=padded_adjacencies.dtype, requires_grad=True
    )
    optimizer = create_adam([logits], 0.01)
    for _ in range(steps + 1):
        assignment = logits.masked_fill(~allowed, -torch.inf).softmax(2)
        aligned = assignment @ padded_adjacencies @ assignment.mT
        residuals = aligned - adjacencies[reference], assignment @ x - features[reference]
        optimizer.zero_grad()
        sum(residual.flatten(1).norm(dim=1).sum() for residual in residuals).backward()  # type: ignore[union-attr]
        optimizer.step()
    return aligned.detach().numpy()
