"""The report's table of nodes: the drawn nodes, followed by others that can be searched and exported."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.analysis.run_analysis import SIDES, RunAnalysis, Side
from embinterp.analysis.top_k import rank_in_group
from embinterp.present.plot_data import Matrix, get_plot_data
from embinterp.present.report.encoding import encode_array, encode_json
from embinterp.utils.batching import IN_CACHE, iterate_batch_slices
from embinterp.utils.formatting import truncate_text

MAX_NODES = 500_000
MAX_ID_CHARACTERS = 6_000_000
_MAX_MEMBERSHIPS = 2_000_000
_TOP_DIMENSIONS = 3


def select_table_rows(analysis: RunAnalysis, required_rows: NDArray[np.integer]) -> NDArray[np.intp]:
    """Return the graph's rows of the table: all within the size limits, else the drawn and required ones."""
    graph, drawn_rows = analysis.graph, get_plot_data(analysis).nodes
    is_complete = (
        graph.n_nodes <= MAX_NODES
        and sum(map(len, graph.ids)) <= MAX_ID_CHARACTERS
        and analysis.memberships.nnz + analysis.communities.membership.nnz <= _MAX_MEMBERSHIPS
    )
    is_appended = np.full(graph.n_nodes, is_complete)
    is_appended[required_rows], is_appended[drawn_rows] = True, False
    return np.concatenate([drawn_rows, np.flatnonzero(is_appended)])


def build_node_table(
    analysis: RunAnalysis, rows: NDArray[np.intp], community_order: NDArray[np.intp]
) -> dict[str, Any]:
    """Return the encoded table of the nodes in `rows`. Communities are indices into `community_order`."""
    graph, plot_data = analysis.graph, get_plot_data(analysis)
    memberships = sparse.csr_array(analysis.memberships)[rows]
    communities = analysis.communities.membership[rows]
    table: dict[str, Any] = {
        "ids": encode_json(escape_names([graph.ids[row] for row in rows.tolist()])),
        "degrees": encode_array(np.diff(graph.adjacency.indptr)[rows], "u4"),
        "communities": {
            "counts": encode_array(np.diff(communities.indptr), "u2"),
            "indices": encode_array(np.argsort(community_order)[communities.indices], "u4"),
        },
        "memberships": {
            "counts": encode_array(np.diff(memberships.indptr), "u2"),
            "indices": encode_array(memberships.indices, "u2"),
        },
        "assignments": encode_array(analysis.assignments[plot_data.nodes], "u2"),
        "topDimensions": {side: _encode_top_dimensions(analysis, side) for side in SIDES},
    }
    # Memberships are ratios with few distinct values, so a dictionary encoding is both exact and small.
    values, codes = np.unique(memberships.data, return_inverse=True)
    table["memberships"] |= {"values": encode_array(values, "f8"), "codes": encode_array(codes, "u4")}
    if graph.sides:
        is_second = graph.get_side_mask(graph.sides[1])
        table["parts"] = {
            "names": escape_names(list(graph.sides)),
            "counts": [int(graph.get_side_mask(graph.sides[0]).sum()), int(is_second.sum())],
            "indices": encode_array(is_second[rows], "u1"),
        }
    return table


def escape_names(names: list[str]) -> list[str]:
    """Escape control characters. The longest names are truncated if all exceed `MAX_ID_CHARACTERS`."""
    text = "".join(names)
    if len(text) <= MAX_ID_CHARACTERS and text.isprintable():
        return names
    limit, lengths = MAX_ID_CHARACTERS, np.fromiter(map(len, names), int)
    while limit > 16 and np.minimum(lengths, limit).sum() > MAX_ID_CHARACTERS:
        limit = limit * 2 // 3
    return [truncate_text(name, limit) for name in names]


def _encode_top_dimensions(analysis: RunAnalysis, side: Side) -> dict[str, Any]:
    """Return each drawn node's strongest dimensions. Signed outputs use the z-scores of the named columns."""
    plot_data = get_plot_data(analysis)
    if side == "input" or not analysis.is_signed:
        return _find_top_dimensions(plot_data.vectors[side]) | {"unit": "value"}
    z_scores = analysis.standardize_outputs(analysis.embedding.vectors[plot_data.nodes])
    return _find_top_dimensions(z_scores * analysis.is_named) | {"unit": "z-score"}


def _find_top_dimensions(vectors: Matrix) -> dict[str, Any]:
    """Return the columns and values of each row's largest entries, with negative values clipped to 0."""
    columns, values = np.zeros((2, vectors.shape[0], _TOP_DIMENSIONS), np.float32)
    if isinstance(vectors, np.ndarray):
        for batch in iterate_batch_slices(len(vectors), vectors.shape[1], IN_CACHE):
            block = vectors[batch].copy()
            rows = np.arange(len(block))
            for rank in range(_TOP_DIMENSIONS):
                best = block.argmax(axis=1)
                columns[batch, rank], values[batch, rank] = best, block[rows, best].clip(min=0)
                block[rows, best] = 0
    else:  # sparse vectors are not negative
        entries = vectors.tocoo()
        ranks = rank_in_group(entries.row, -entries.data)
        is_top = ranks < _TOP_DIMENSIONS
        indices = entries.row[is_top], ranks[is_top]
        columns[indices], values[indices] = entries.col[is_top], entries.data[is_top]
    return {"columns": encode_array(columns, "u2"), "values": encode_array(values, "f4", compress=False)}
