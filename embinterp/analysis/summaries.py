"""JSON-serializable table rows that the terminal, the figures and the report share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from embinterp.analysis.dimension_sets import EXPLAINED_F1, PARTLY_F1, compute_f1
from embinterp.analysis.run_analysis import RunAnalysis, Side
from embinterp.analysis.top_k import find_top_per_group
from embinterp.core.embedding import Embedding

Row = dict[str, Any]

_MIN_DIAGONAL_F1 = 0.1

SCORES = {
    "community_f1": ("Community F1", "How well each community's best dimension matches it", True),
    "dimension_f1": ("Dimension F1", "How well each dimension matches some group of edges", True),
    "effective_f1": ("Effective F1", "The same, for the best dimensions that cover 90% of edges", True),
    "purity": ("Purity", "The fraction of a dimension's edges that lie in one group", True),
    "sparsity": ("Sparsity", "The number of edges of a dimension, on a log scale", False),
    "overlap": ("Overlap", "Each dimension's highest Jaccard index with another dimension", False),
}
"""The title and the definition of each interpretability score, and whether higher is better."""

VERDICTS = {
    "explained": f"The community's set of dimensions has a strict F1 of at least {EXPLAINED_F1}",
    "partly": f"The set has a strict F1 of at least {PARTLY_F1}",
    "inconclusive": f"The set reaches an F1 of {PARTLY_F1} only if edges of unlabeled nodes are excluded",
    "unexplained": f"The set has an F1 below {PARTLY_F1}",
    "not encoded": "The input vectors do not encode the graph's communities",
    "chance": "The community was detected in a graph that has no significant communities",
    "no edges": "No edge has both endpoints in the community",
}
"""The definition of each verdict."""


def sort_communities_by_size(analysis: RunAnalysis) -> NDArray[np.intp]:
    """Return the indices of the reference communities, by descending node count."""
    return np.argsort(-analysis.communities.sizes, kind="stable")


def build_match_row(analysis: RunAnalysis, community: int, column: int, side: Side = "output") -> Row:
    """Return the precision, recall, F1 and strict F1 of one dimension against one community."""
    matches = analysis.get_matches(side)
    counts = (
        matches.shared[community, column],
        matches.labelled_edges[column],
        matches.dimension_edges[column],
    )
    return _compute_match_scores(int(matches.edges[community]), *map(int, counts))


def build_community_rows(
    analysis: RunAnalysis, indices: NDArray[np.intp], top: int, side: Side = "output"
) -> list[Row]:
    """Return a row for each community in `indices`, with its best dimension, its set and its verdict.

    `top_nodes` are the community's `top` nodes with the largest values in the best dimension. If the set's F1
    is below `PARTLY_F1`, `dimension` and `dimension_set` are None and the scores are those of the closest
    dimension.
    """
    matches, sets = analysis.get_matches(side), analysis.get_dimension_sets(side)
    names, sizes = analysis.get_dimension_names(side), analysis.communities.sizes
    ids = [dimension.name for dimension in analysis.dimensions] if side == "output" else names
    best_columns = sets.best_columns[indices]
    members = analysis.communities.membership[:, indices].tocoo()
    values = analysis.get_embedding(side).vectors[members.row, best_columns[members.col]]
    top_entries = find_top_per_group(
        members.col, values, len(indices), top, analysis.graph.degrees[members.row]
    )
    rows = []
    for community, column, entries in zip(indices, best_columns.tolist(), top_entries, strict=True):
        n_edges, set_columns = int(matches.edges[community]), sets.get_columns(community)
        n_shared, n_labeled, n_total = sets.edge_counts[community].tolist()
        dimension_set: Row = {
            "dimensions": [names[set_column] for set_column in set_columns],
            "ids": [ids[set_column] for set_column in set_columns],
            "columns": set_columns,
            **_compute_match_scores(n_edges, n_shared, n_labeled, n_total),
            "shared_edges": n_shared,
            "labeled_edges": n_labeled,
            "edges": n_total,
        }
        is_matched = dimension_set["f1"] >= PARTLY_F1
        n_unlabeled = matches.dimension_edges[column] - matches.labelled_edges[column]
        rows.append(
            {
                "community": analysis.communities.names[community],
                "size": int(sizes[community]),
                "edges": n_edges,
                "dimension": names[column] if is_matched else None,
                "column": column if is_matched else None,
                **build_match_row(analysis, community, column, side),
                "unlabeled_fraction": float(n_unlabeled / max(matches.dimension_edges[column], 1)),
                "dimension_set": dimension_set if is_matched else None,
                "verdict": _select_verdict(analysis, n_edges, dimension_set),
                "top_nodes": [analysis.graph.ids[node] for node in members.row[entries]],
            }
        )
    return rows


def format_dimension_set(row: Row) -> str:
    """Return the set of a row of `build_community_rows` in the form `d4 + d3 + d12`, or `none`."""
    return " + ".join(row["dimension_set"]["dimensions"]) if row["dimension_set"] else "none"


def find_best_communities(
    analysis: RunAnalysis, columns: list[int], side: Side = "output"
) -> list[int | None]:
    """Return the index of the community with the highest F1 for each column, or None if no F1 is positive.

    Negative or average values can also give an edge positive importance. A signed output dimension therefore
    matches only communities whose mean exceeds the overall mean by at least half of the largest such excess.
    """
    matches = analysis.get_matches(side)
    is_candidate = matches.shared.take(columns, axis=1) > 0
    if side == "output" and analysis.is_signed:
        vectors, reference = analysis.embedding.vectors[:, columns], analysis.communities
        excess = reference.membership.T @ (vectors - vectors.mean(axis=0))
        excess = is_candidate * excess / np.maximum(reference.sizes, 1)[:, None]
        is_candidate &= (excess > 0) & (2 * excess >= excess.max(axis=0, initial=0))
    communities, indices = np.nonzero(is_candidate)
    match_columns = np.array(columns, dtype=np.intp)[indices]
    f1 = compute_f1(
        matches.shared[communities, match_columns],
        matches.edges[communities],
        matches.labelled_edges[match_columns],
    )
    return [
        int(communities[entries[0]])
        if len(entries) and (side == "input" or analysis.is_named[column])
        else None
        for column, entries in zip(columns, find_top_per_group(indices, f1, len(columns), 1), strict=True)
    ]


def build_dimension_rows(
    analysis: RunAnalysis, columns: list[int], top: int, side: Side = "output"
) -> list[Row]:
    """Return a row for each of `columns`, with its scale, parent, best community and top nodes."""
    if not columns:
        return []
    names, vectors = analysis.get_dimension_names(side), analysis.get_embedding(side).vectors
    best_communities = find_best_communities(analysis, columns, side)
    top_nodes = analysis.get_top_nodes(columns, top, side)
    rows = []
    for column, community, nodes in zip(columns, best_communities, top_nodes, strict=True):
        row: Row = {"dimension": names[column], "id": names[column], "column": column}
        row |= dict.fromkeys(("scale", "parent", "size", "n_members"))
        if side == "output":
            dimension = analysis.dimensions[column]
            row |= {
                "id": dimension.name,
                "scale": dimension.scale,
                "parent": None if dimension.parent is None else names[dimension.parent],
                "size": int(analysis.dimension_sizes[column]),
                "n_members": int(np.diff(analysis.memberships.indptr[column : column + 2])[0]),
            }
        row["edges"] = int(analysis.get_matches(side).dimension_edges[column])
        if community is None:
            row |= dict.fromkeys(("community", "precision", "recall", "f1", "strict_f1"))
        else:
            row["community"] = analysis.communities.names[community]
            row |= build_match_row(analysis, community, column, side)
        row["top_nodes"] = [analysis.graph.ids[node] for node in nodes]
        rows.append(row | {"top_values": vectors[nodes, column].tolist()})
    return rows


def build_transform_rows(analysis: RunAnalysis, embedding: Embedding) -> list[Row]:
    """Return each node's strongest dimension at the primary scale, and that dimension's best community."""
    columns, names = analysis.scales[analysis.primary_scale], analysis.get_dimension_names()
    communities = [
        None if community is None else analysis.communities.names[community]
        for community in find_best_communities(analysis, list(range(len(names))))
    ]
    assignments = columns[analysis.standardize_outputs(embedding.vectors)[:, columns].argmax(axis=1)]
    return [
        {
            "node": node,
            "dimension": names[column],
            "value": float(vector[column]),
            "community": communities[column],
        }
        for node, vector, column in zip(embedding.ids, embedding.vectors, assignments, strict=True)
    ]


def build_heatmap(
    analysis: RunAnalysis, side: Side, n_rows: int, n_columns: int
) -> tuple[NDArray, NDArray, NDArray]:
    """Return the `n_rows` largest communities, the `n_columns` best-matching dimensions, and their F1 matrix.

    Dimensions are ordered by their best community, so that good matches form a diagonal.
    """
    rows = sort_communities_by_size(analysis)[:n_rows]
    f1 = analysis.get_matches(side).f1[rows]
    if not len(rows):
        return rows, rows, f1[:, :0]
    named_f1 = f1 * analysis.is_named if side == "output" else f1
    best_f1, best_rows = named_f1.max(axis=0), named_f1.argmax(axis=0)
    is_best = np.isin(np.arange(f1.shape[1]), named_f1.argmax(axis=1))
    columns = np.lexsort((-best_f1, ~is_best))[:n_columns]
    order = np.lexsort((-best_f1[columns], best_rows[columns], best_f1[columns] < _MIN_DIAGONAL_F1))
    return rows, columns[order], f1[:, columns[order]]


def _compute_match_scores(n_inside: int, n_shared: int, n_labeled: int, n_total: int) -> dict[str, float]:
    return {
        "precision": n_shared / max(n_labeled, 1),
        "recall": n_shared / max(n_inside, 1),
        "f1": 2 * n_shared / max(n_inside + n_labeled, 1),
        "strict_f1": 2 * n_shared / max(n_inside + n_total, 1),
    }


def _select_verdict(analysis: RunAnalysis, n_edges: int, dimension_set: Row) -> str:
    if not n_edges:
        return "no edges"
    if analysis.is_reference_insignificant:
        return "chance"
    if analysis.is_input_uninformative:
        return "not encoded"
    if dimension_set["strict_f1"] >= PARTLY_F1:
        return "explained" if dimension_set["strict_f1"] >= EXPLAINED_F1 else "partly"
    return "inconclusive" if dimension_set["f1"] >= PARTLY_F1 else "unexplained"
