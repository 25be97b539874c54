"""Instances with edges that the graph does not contain."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from gnn_explain.data.graph import DENSE_VALUES, EDGES, SPARSE_VALUES, Graph, Ids, match_edges
from gnn_explain.data.targets import read_ids
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.engine.subgraph import SUBGRAPH_MODES
from gnn_explain.errors import SettingsError, UnsupportedError

MAX_CANDIDATES = 100_000


def filter_absent_edges(engine: Engine, instance: Instance, candidates: Any) -> Ids:
    """Return the `candidates` that are not edges, with shape (pairs, 2).

    The default candidates connect every node to the target, or in a graph task any two nodes.
    """
    graph = instance.graph
    if graph.hetero:
        raise UnsupportedError("absent edges have no type, so they cannot be added to a heterogeneous graph")
    if candidates is not None:
        pairs = read_ids(candidates, "link", [graph.n_nodes] * 2)
    else:
        destinations = instance.nodes[instance.centers] if len(instance.centers) else instance.nodes
        if len(destinations) * graph.n_nodes > MAX_CANDIDATES:
            raise SettingsError(
                f"there are over {MAX_CANDIDATES:,} absent edges to try: list some in absent="
            )
        sources = np.tile(np.arange(graph.n_nodes), len(destinations))
        pairs = np.column_stack([sources, destinations.repeat(graph.n_nodes)])
    keys = np.sort(pairs) if graph.undirected else pairs
    pairs = pairs[np.sort(np.unique(keys, axis=0, return_index=True)[1])]
    return pairs[(pairs[:, 0] != pairs[:, 1]) & (match_edges(pairs.T, graph.edge_index) < 0)]


def insert_edges(engine: Engine, instance: Instance, chunks: list[Ids]) -> list[Instance]:
    """Return, for each chunk of pairs, the target's subgraph in the graph with those edges added.

    New edges get consecutive ids after the existing ones; in an undirected graph each pair gets two.
    """
    if not chunks:
        return []
    graph, pairs = instance.graph, np.vstack(chunks)
    n_directions = 1 + graph.undirected
    new_edges = np.hstack([pairs, pairs[:, ::-1]][:n_directions]).reshape(-1, 2).T
    extended_graph = _append_edges(engine, graph, new_edges)
    bounds = graph.n_edges + n_directions * np.cumsum([0, *map(len, chunks)])

    def extract_chunk(mode: str, start: int, stop: int) -> Instance:
        def filter_ids(ids: Ids) -> Ids:
            return ids[(ids < graph.n_edges) | ((ids >= start) & (ids < stop))]

        subgraph = engine.extract_instance(instance.target, mode, extended_graph, keep=filter_ids)
        subgraph.centers = subgraph.centers[: len(instance.centers)]
        return replace(subgraph, output=instance.output, label=instance.label, score=instance.score)

    for mode in SUBGRAPH_MODES[SUBGRAPH_MODES.index(instance.crop) :]:
        instances = [extract_chunk(mode, start, stop) for start, stop in pairwise(bounds)]
        if mode == "whole" or _is_exact_without_new_edges(engine, instances, graph.n_edges):
            break
    return instances


@torch.no_grad()
def _is_exact_without_new_edges(engine: Engine, instances: list[Instance], n_edges: int) -> bool:
    for batch in engine.iterate_batches(instances):
        is_original = batch.concatenate_values(lambda instance: instance.edges < n_edges)
        outputs = batch.run(edge_mask=is_original, semantics="delete")
        if not engine.output_interpreter.are_close(outputs, batch.outputs).all():
            return False
    return True


def _append_edges(engine: Engine, graph: Graph, new_edges: Ids) -> Graph:
    for stored in engine.runner.stored_tensors:
        if stored.item_type == EDGES and stored.role == "rows":
            raise UnsupportedError(f"the model stores {stored.key} per edge, and an absent edge has none")
    attributes = {}
    for name, values in graph.attributes[EDGES].items():
        if name in ("edge_weight", SPARSE_VALUES, DENSE_VALUES):
            attributes[name] = torch.cat([values, values.new_ones(new_edges.shape[1], *values.shape[1:])])
        elif name in (engine.runner.adapter.names or ("edge_attr", "edge_type")):
            raise UnsupportedError(f"the model reads {name}, and an absent edge has none")
    return replace(
        graph,
        edge_index=np.hstack([graph.edge_index, new_edges]),
        edge_types={EDGES: range(graph.n_edges + new_edges.shape[1])},
        attributes=graph.attributes | {EDGES: attributes},
    )
