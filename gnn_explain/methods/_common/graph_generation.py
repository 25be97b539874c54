"""Graph generation one edge at a time, from the node and edge types of a data set."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from gnn_explain.data.graph import EDGES, NODES, Graph, Ids
from gnn_explain.engine.engine import Engine
from gnn_explain.results.explanation import Array

_MAX_GRAPHS = 500
_MAX_TYPES = 24
_HIDDEN_SIZE = 24


@dataclass(frozen=True)
class GraphVocabulary:
    """The node types of generated graphs, and the edges allowed between them.

    Attributes
    ----------
    nodes
        The model's node inputs, with one row per type.
    edges, edge_rows
        The model's edge inputs, and the row to use for each pair of node types; -1 if no edge is allowed.
    max_degrees
        The maximum degree of each node type.
    """

    nodes: dict[str, Tensor]
    edges: dict[str, Tensor]
    edge_rows: Ids
    max_degrees: Ids
    constants: dict[str, Any]

    def build_graph(self, types: Ids, pairs: Ids) -> Data:
        """Build an undirected graph with node types `types` and one edge per row of `pairs`."""
        endpoints = np.hstack([pairs.T, pairs.T[::-1]])
        nodes = {name: rows[torch.from_numpy(types)] for name, rows in self.nodes.items()}
        edges = {name: rows[self.edge_rows[tuple(types[endpoints])]] for name, rows in self.edges.items()}
        return Data(
            edge_index=torch.from_numpy(endpoints), num_nodes=len(types), **nodes, **edges, **self.constants
        )


def build_vocabulary(engine: Engine, max_degree: int | None) -> GraphVocabulary:
    """Return the most frequent node types, each with its maximum degree and neighbor types in the data.

    If the features have many distinct rows, as real-valued features do, a sample of the nodes serves as the
    types, and only the overall maximum degree is enforced.
    """
    graph_count = len(engine.dataset)
    graphs = [
        engine.read_graph(engine.dataset[index])
        for index in range(0, graph_count, -(-graph_count // _MAX_GRAPHS))
    ]
    node_offsets = np.cumsum([0, *(graph.n_nodes for graph in graphs)])
    endpoints = np.hstack(
        [graph.edge_index + start for graph, start in zip(graphs, node_offsets, strict=False)]
    )
    nodes, edges = _concatenate_inputs(engine, graphs, NODES), _concatenate_inputs(engine, graphs, EDGES)

    first_rows, row_ids = _find_unique_rows(nodes, node_offsets[-1])
    frequent_ids = np.argsort(-np.bincount(row_ids), kind="stable")
    if np.isin(row_ids, frequent_ids[:_MAX_TYPES]).mean() < 0.9:
        frequent_ids = frequent_ids[:: -(-len(frequent_ids) // _MAX_TYPES)]
    frequent_ids = frequent_ids[:_MAX_TYPES]
    type_by_row_id = np.full(len(first_rows), len(frequent_ids))  # an extra type collects the rare nodes
    type_by_row_id[frequent_ids] = np.arange(len(frequent_ids))
    types, type_count = type_by_row_id[row_ids], len(frequent_ids) + 1

    links = np.unique(np.sort(endpoints[:, endpoints[0] != endpoints[1]], axis=0), axis=1)
    max_degrees = np.zeros(type_count, np.int64)
    np.maximum.at(max_degrees, types, np.bincount(links.ravel(), minlength=len(types)))
    first_edge_rows, edge_row_ids = _find_unique_rows(edges, endpoints.shape[1])
    edge_rows = np.full((type_count, type_count), -1)
    pairs, pair_counts = np.unique(
        np.vstack([np.sort(types[endpoints], axis=0), edge_row_ids]), axis=1, return_counts=True
    )
    for source_type, target_type, edge_row_id in pairs.T[
        pair_counts.argsort(kind="stable")
    ]:  # the most frequent is written last
        edge_rows[source_type, target_type] = edge_rows[target_type, source_type] = first_edge_rows[
            edge_row_id
        ]
    if (types == len(frequent_ids)).mean() > 0.1:
        max_degrees[:], edge_rows = max_degrees.max(), np.where(edge_rows < 0, edge_rows.max(), edge_rows)
    if max_degree is not None:
        max_degrees[:] = max_degree
    nodes = {name: rows[first_rows[frequent_ids]] for name, rows in nodes.items()}
    constants = {name: value for name, value in engine.graph.constants.items() if _is_input(engine, name)}
    return GraphVocabulary(nodes, edges, edge_rows[:-1, :-1], max_degrees[:-1], constants)


class GraphPolicy(nn.Module):
    """A two-layer GCN that scores every action: an edge between two nodes, or to a new node of some type."""

    def __init__(self, n_types: int, rng: np.random.Generator) -> None:
        super().__init__()

        def create_weight(rows: int, columns: int, scale: float = 1.0) -> nn.Parameter:
            return nn.Parameter(torch.from_numpy(rng.normal(0, scale / rows**0.5, (rows, columns))).float())

        self.start_logits = nn.Parameter(torch.zeros(n_types))
        self.type_embeddings, self.degree_weight, self.new_node_weight = (
            create_weight(n_types, _HIDDEN_SIZE),
            create_weight(1, _HIDDEN_SIZE),
            create_weight(_HIDDEN_SIZE, n_types),
        )
        self.layers = nn.ParameterList(create_weight(_HIDDEN_SIZE, _HIDDEN_SIZE) for _ in range(2))
        self.pair_weight, self.endpoint_weight = (
            create_weight(_HIDDEN_SIZE, _HIDDEN_SIZE, 0.1),
            create_weight(_HIDDEN_SIZE, 1, 0.1),
        )

    def forward(self, types: Tensor, adjacency: Tensor) -> Tensor:
        """Return logits of shape (graphs, nodes, nodes + types)."""
        degrees = adjacency.sum(2, keepdim=True)
        scale = (degrees + 1).rsqrt()
        states = self.type_embeddings[types] + degrees.log1p() * self.degree_weight
        for weight in self.layers:
            states = states + (scale * (adjacency @ (scale * states) + scale * states) @ weight).tanh()
        endpoint_logits = states @ self.endpoint_weight
        pair_logits = (
            states @ self.pair_weight @ states.mT / _HIDDEN_SIZE**0.5 + endpoint_logits + endpoint_logits.mT
        )
        # Node pairs outnumber new nodes. Without the offset, an untrained policy would only close cycles.
        return torch.cat(
            [pair_logits - 1.5, endpoint_logits + states @ self.new_node_weight / _HIDDEN_SIZE**0.5], 2
        )


def sample_graphs(
    policy: GraphPolicy,
    vocabulary: GraphVocabulary,
    count: int,
    max_nodes: int,
    steps: int,
    rng: np.random.Generator,
) -> tuple[Ids, Ids, Tensor]:
    """Sample `count` graphs in parallel from `policy`, using valid actions only.

    Returns
    -------
    types
        Shape (count, max_nodes). Nodes are indexed in insertion order.
    pairs, log_probabilities
        Each step's edge, of shape (count, steps, 2), or -1 if no action was valid; and its log-probability.
    """
    graph_indices, n_types = np.arange(count), len(vocabulary.max_degrees)
    types, sizes = np.zeros((count, max_nodes), np.int64), np.ones(count, np.int64)
    adjacency, pairs = np.zeros((count, max_nodes, max_nodes), np.float32), np.full((count, steps, 2), -1)
    is_allowed_pair = (vocabulary.edge_rows >= 0) & (vocabulary.max_degrees > 0)
    is_valid_start = np.broadcast_to(
        is_allowed_pair.any(axis=1) & (vocabulary.max_degrees > 0), (count, n_types)
    )
    types[:, 0], start_log_probability = _sample_actions(
        policy.start_logits.expand(count, -1), is_valid_start, rng
    )
    log_probabilities = []
    for step in range(steps):
        node_count = sizes.max()
        node_types, current_adjacency = (
            types[:, :node_count].copy(),
            adjacency[:, :node_count, :node_count].copy(),
        )
        has_capacity = (np.arange(node_count) < sizes[:, None]) & (
            current_adjacency.sum(axis=2) < vocabulary.max_degrees[node_types]
        )
        is_valid_pair = np.triu(
            is_allowed_pair[node_types[:, :, None], node_types[:, None]]
            & has_capacity[:, None]
            & (current_adjacency == 0),
            1,
        )
        valid = (
            np.concatenate(
                [is_valid_pair, is_allowed_pair[node_types] & (sizes < max_nodes)[:, None, None]], 2
            )
            & has_capacity[..., None]
        )
        logits = policy(torch.from_numpy(node_types), torch.from_numpy(current_adjacency))
        actions, log_probability = _sample_actions(logits.flatten(1), valid.reshape(count, -1), rng)
        has_action, (sources, targets) = valid.any(axis=(1, 2)), np.divmod(actions, node_count + n_types)
        adds_node = has_action & (targets >= node_count)
        types[adds_node, sizes[adds_node]] = targets[adds_node] - node_count
        targets, sizes = np.where(adds_node, sizes, targets), sizes + adds_node
        rows, sources, targets = graph_indices[has_action], sources[has_action], targets[has_action]
        adjacency[rows, sources, targets] = adjacency[rows, targets, sources] = 1
        pairs[rows, step] = np.column_stack([sources, targets])
        log_probabilities.append(
            log_probability * torch.from_numpy(has_action) + (0 if step else start_log_probability)
        )
    return types, pairs, torch.stack(log_probabilities, 1)


def _sample_actions(logits: Tensor, valid: Array, rng: np.random.Generator) -> tuple[Ids, Tensor]:
    """Sample one valid action per row, and return it with its log-probability."""
    log_probabilities = logits.masked_fill(torch.from_numpy(~valid), -1e9).log_softmax(1)
    cumulative = log_probabilities.detach().double().exp().cumsum(1).numpy()
    actions = (cumulative <= rng.random((len(cumulative), 1)) * cumulative[:, -1:]).sum(axis=1)
    return actions, log_probabilities[np.arange(len(actions)), actions]


def _is_input(engine: Engine, name: str) -> bool:
    names = engine.runner.adapter.names
    return name not in ("y", "batch") and (names is None or name in names)


def _concatenate_inputs(engine: Engine, graphs: list[Graph], store_key: Any) -> dict[str, Tensor]:
    stores = [
        graph.attributes[store_key] | ({"x": graph.x} if store_key == NODES and graph.x is not None else {})
        for graph in graphs
    ]
    names = [name for name in stores[0] if _is_input(engine, name) and all(name in store for store in stores)]
    return {name: torch.cat([store[name] for store in stores]).cpu() for name in names}


def _find_unique_rows(inputs: dict[str, Tensor], count: int) -> tuple[Ids, Ids]:
    """Return the first index of each unique row of `inputs`, and each row's unique id."""
    columns = [rows.reshape(count, -1).double().numpy() for rows in inputs.values()]
    rows = np.ascontiguousarray(np.hstack([np.zeros((count, 1)), *columns]))
    _, first_rows, row_ids = np.unique(
        rows.view(f"V{8 * rows.shape[1]}"), return_index=True, return_inverse=True
    )
    return first_rows, row_ids.ravel()
