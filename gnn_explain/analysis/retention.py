"""Statistics of per-layer masks: retention rates, retained paths, symmetry and stability."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from gnn_explain.analysis.layer_masks import LayerMasks
from gnn_explain.data.aliases import Indices
from gnn_explain.data.graph import match_edges
from gnn_explain.errors import InputError
from gnn_explain.results.explanation import Array

SELF_STEP = "·"
"""The path step for a layer in which the path stays at its node, through the node's own state."""


def retention(masks: LayerMasks) -> pd.DataFrame:
    """Count the retained messages by layer and edge type.

    Parameters
    ----------
    masks
        The masks, from `LayerMasks.of` or `LayerMasks.of_graph`.

    Returns
    -------
    DataFrame
        Per `layer` and edge `type`: the number of `messages`, the number `kept`, and their ratio `share`.

    Examples
    --------
    >>> from torch_geometric.data import Data
    >>> masks = LayerMasks.of_graph(Data(edge_index=np.array([[0, 1], [1, 0]]), num_nodes=2), [[1, 0]])
    >>> retention(masks)["share"].tolist()
    [0.5]
    """
    layers, edges = masks.live.nonzero()
    types = pd.Categorical(masks.names, list(dict.fromkeys(masks.names)))[masks.types[edges]]
    table = pd.DataFrame({"layer": layers, "type": types, "kept": masks.kept[layers, edges]})
    groups = table.groupby(["layer", "type"], observed=True)["kept"]
    return groups.agg(messages="size", kept="sum", share="mean").reset_index()


def reached(masks: LayerMasks, sources: Indices) -> Array:
    """Mark the nodes that a retained path from `sources` reaches.

    A path uses at most one retained edge per layer, starting at the first.

    Parameters
    ----------
    masks
        The masks, from `LayerMasks.of` or `LayerMasks.of_graph`.
    sources
        Node ids or a boolean mask, or a list of one per example.

    Returns
    -------
    ndarray of bool, of shape (n_layers + 1, n_nodes)
        The nodes reached before each layer, and after the last.

    Examples
    --------
    >>> from torch_geometric.data import Data
    >>> masks = LayerMasks.of_graph(Data(edge_index=np.array([[0, 1], [1, 0]]), num_nodes=2), [[1, 0]])
    >>> reached(masks, [0]).tolist()
    [[True, False], [True, True]]
    """
    rows = [masks.select_nodes(sources)]
    edge_sources, edge_targets = masks.edge_index
    for kept in masks.kept:
        rows.append(rows[-1].copy())
        rows[-1][edge_targets[kept & rows[-2][edge_sources]]] = True
    return np.stack(rows)


def path_shares(masks: LayerMasks, sources: Indices) -> pd.DataFrame:
    """Count the retained edges that lie on a retained path from `sources`.

    Parameters
    ----------
    masks, sources
        As for `reached`.

    Returns
    -------
    DataFrame
        Per `layer`: the number of edges `kept`, the number `on_path`, and their ratio `share`. `chance` is
        that ratio over all of the layer's messages.

    Examples
    --------
    >>> from torch_geometric.data import Data
    >>> masks = LayerMasks.of_graph(Data(edge_index=np.array([[0, 1], [1, 0]]), num_nodes=2), [[1, 0]])
    >>> path_shares(masks, [0])["on_path"].tolist()
    [1]
    """
    is_source_reached = reached(masks, sources)[:-1, masks.edge_index[0]]
    table = pd.DataFrame({"kept": masks.kept.sum(1), "on_path": (masks.kept & is_source_reached).sum(1)})
    table["share"] = table.on_path / table.kept
    table["chance"] = pd.Series((masks.live & is_source_reached).sum(1)) / masks.live.sum(1)
    return table.reset_index(names="layer")


def path_types(
    masks: LayerMasks, sources: Indices | None = None, ends: Indices | None = None
) -> pd.DataFrame:
    """Count the retained paths from `sources` to `ends` by their edge types.

    Parameters
    ----------
    masks
        As for `reached`.
    sources, ends
        The first and last nodes of a path, in a form that `reached` takes. By default, all nodes.

    Returns
    -------
    DataFrame
        By decreasing `count`: the `path` (an edge type or `SELF_STEP` per layer), and its `share` of all
        paths.

    Examples
    --------
    >>> from torch_geometric.data import Data
    >>> masks = LayerMasks.of_graph(Data(edge_index=np.array([[0, 1], [1, 0]]), num_nodes=2), [[1, 0]])
    >>> path_types(masks)["path"].tolist()
    [('edge',)]
    """
    node_count = len(masks.nodes)
    source_weights, end_weights = (
        np.ones(node_count) if nodes is None else masks.select_nodes(nodes) * 1.0 for nodes in (sources, ends)
    )
    counts = sparse.csr_array(source_weights[None])  # path counts per type sequence and end node
    paths: list[tuple[str, ...]] = [()]
    names = np.array(masks.names)[masks.types]
    for kept in masks.kept:
        steps = {SELF_STEP: counts}
        for name in np.unique(names[kept]).tolist():
            edges = masks.edge_index[:, kept & (names == name)]
            steps[name] = counts @ sparse.csr_array(
                (np.ones(edges.shape[1]), tuple(edges)), (node_count, node_count)
            )
        counts, extended_paths = (
            sparse.vstack(list(steps.values()), "csr"),
            [(*path, step) for step in steps for path in paths],
        )
        nonzero_rows = np.flatnonzero(np.diff(counts.indptr))
        counts, paths = counts[nonzero_rows], [extended_paths[row] for row in nonzero_rows]
    table = pd.DataFrame({"path": paths, "count": counts @ end_weights}).iloc[1:]  # row 0 uses no edge
    table = table[table["count"] > 0].sort_values("count", ascending=False, kind="stable", ignore_index=True)
    return table.assign(share=table["count"] / table["count"].sum())


def inverse_agreement(masks: LayerMasks) -> pd.DataFrame:
    """Measure how often an edge and its reverse are both retained or both discarded.

    Parameters
    ----------
    masks
        The masks, from `LayerMasks.of` or `LayerMasks.of_graph`.

    Returns
    -------
    DataFrame
        Per `layer`: the number of `pairs`, their `agreement`, the agreement of independent decisions at the
        same rate (`chance`), and Fleiss' `kappa`.

    Examples
    --------
    >>> from torch_geometric.data import Data
    >>> masks = LayerMasks.of_graph(Data(edge_index=np.array([[0, 1], [1, 0]]), num_nodes=2), [[1, 0]])
    >>> inverse_agreement(masks)["agreement"].tolist()
    [0.0]
    """
    opposite = match_edges(masks.edge_index[::-1], masks.edge_index)
    first = np.flatnonzero(opposite > np.arange(len(opposite)))
    pairs = np.stack([first, opposite[first]])
    rows = [
        _compute_fleiss_kappa(kept[pairs[:, live[pairs].all(0)]])
        for kept, live in zip(masks.kept, masks.live, strict=True)
    ]
    return pd.DataFrame(rows, columns=["pairs", "agreement", "chance", "kappa"]).reset_index(names="layer")


def stability(runs: Sequence[LayerMasks]) -> pd.DataFrame:
    """Measure the agreement of several masks of the same targets, such as those of different seeds.

    Parameters
    ----------
    runs
        Two or more masks, with the targets in the same order.

    Returns
    -------
    DataFrame
        Per `layer`, then for `all`: the number of `messages`, `agreement`, `chance` and Fleiss' `kappa`.

    Raises
    ------
    InputError
        If there are fewer than two `runs`, or their targets differ.

    Examples
    --------
    >>> from torch_geometric.data import Data
    >>> masks = LayerMasks.of_graph(Data(edge_index=np.array([[0, 1], [1, 0]]), num_nodes=2), [[1, 0]])
    >>> stability([masks, masks])["kappa"].tolist()
    [1.0, 1.0]
    """
    if len(runs) < 2 or not all(np.array_equal(run.edge_index, runs[0].edge_index) for run in runs):
        raise InputError("runs must be two or more masks of the same targets in the same order")
    kept, live = np.stack([run.kept for run in runs]), np.any([run.live for run in runs], axis=0)
    rows = [(layer, *_compute_fleiss_kappa(kept[:, layer, is_live])) for layer, is_live in enumerate(live)]
    rows_and_total = [*rows, ("all", *_compute_fleiss_kappa(kept[:, live]))]
    return pd.DataFrame(rows_and_total, columns=["layer", "messages", "agreement", "chance", "kappa"])


def _compute_fleiss_kappa(decisions: Array) -> tuple[int, float, float, float]:
    """Return the item count, observed and expected agreement, and Fleiss' κ, for shape (raters, items)."""
    raters, items = decisions.shape
    if not items:
        return 0, np.nan, np.nan, np.nan
    positive_counts, rate = decisions.sum(0), decisions.mean()
    observed = 1 - (2 * positive_counts * (raters - positive_counts)).mean() / (raters * (raters - 1))
    expected = rate**2 + (1 - rate) ** 2
    return items, observed, expected, (observed - expected) / (1 - expected) if expected < 1 else np.nan
