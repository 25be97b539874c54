"""The JSON-serializable results of `Run.inspect`."""

import numpy as np
from numpy.typing import NDArray

from embinterp.analysis import statements
from embinterp.analysis.link_candidates import compute_affinity
from embinterp.analysis.link_prediction import score_links
from embinterp.analysis.membership import compute_memberships
from embinterp.analysis.run_analysis import RunAnalysis
from embinterp.analysis.summaries import (
    Row,
    build_community_rows,
    build_dimension_rows,
    build_match_row,
    find_best_communities,
    sort_communities_by_size,
)
from embinterp.analysis.top_k import find_top_edges, find_top_indices
from embinterp.metrics.alignment import compute_community_f1
from embinterp.metrics.link_prediction import compute_pair_scores

Enrichment = list[list[Row]] | None
"""The result of `find_enriched_attributes`, or None if no attributes were given."""

_TOP_NODES_PER_TERM = 3
_COSINE_TOLERANCE = 1e-5
_MIN_LISTED_FRACTION = 0.001


def describe_run(analysis: RunAnalysis, top: int, enrichment: Enrichment = None) -> Row:
    """Return every community with its dimensions, every dimension with its best community, and the scores."""
    communities = build_community_rows(analysis, sort_communities_by_size(analysis), top)
    dimensions = build_dimension_rows(analysis, list(range(analysis.embedding.n_dims)), top)
    if enrichment:
        communities = [row | _get_attribute_names(enrichment, row["column"]) for row in communities]
        dimensions = [
            row | _get_attribute_names(enrichment, column) | {"enrichment": enrichment[column]}
            for column, row in enumerate(dimensions)
        ]
    scores = analysis.scores
    return {
        "reference": statements.describe_reference(analysis),
        "structure": {
            **(scores.get("structure") or {}),
            "verdict": statements.format_structure_verdict(analysis),
        },
        "community_f1": compute_community_f1(analysis.get_matches()),
        **{
            key: scores.get(key)
            for key in (*statements.FIDELITY_SCORES, "agreement_chance", "input_encodes_communities")
        },
        "communities": communities,
        "dimensions": dimensions,
    }


def describe_dimension(analysis: RunAnalysis, column: int, top: int, enrichment: Enrichment = None) -> Row:
    """Return an output dimension's hierarchy, best community, top nodes, top edges and input direction."""
    ids, vectors = analysis.graph.ids, analysis.embedding.vectors
    (row,) = build_dimension_rows(analysis, [column], top)
    (nodes,) = analysis.get_top_nodes([column], top)
    edges, importance = find_top_edges(
        vectors, analysis.graph.edges, column, top, is_signed=analysis.is_signed
    )
    direction = None
    if analysis.encoder is not None:
        weights = analysis.encoder.directions[column]
        direction = [
            {"dimension": f"x{index}", "weight": float(weights[index])}
            for index in find_top_indices(np.abs(weights), top)
            if weights[index]
        ]
    return {
        **row,
        "children": [child.display_name for child in analysis.dimensions if child.parent == column],
        "top_nodes": _build_node_rows(analysis, nodes, row["top_values"]),
        "top_edges": [
            {"source": ids[u], "target": ids[v], "importance": value}
            for (u, v), value in zip(edges, importance.tolist(), strict=True)
        ],
        "direction": direction,
        **({"attributes": enrichment[column]} if enrichment else {}),
    }


def find_fed_columns(analysis: RunAnalysis, input_column: int, top: int) -> list[int]:
    """Return the `top` output columns whose directions have the largest absolute weight on `input_column`.

    Residual dimensions come last, and the background is omitted.
    """
    weights = analysis.get_encoder().directions[:, input_column]
    columns = np.lexsort((-np.abs(weights), ~analysis.is_named))
    columns = columns[(weights[columns] != 0) & (analysis.is_named[columns] | analysis.is_signed)]
    return columns[:top].tolist()


def describe_input_dimension(
    analysis: RunAnalysis, input_column: int, top: int, enrichment: Enrichment = None
) -> Row:
    """Return an input dimension's best community and top nodes, and the output dimensions that it feeds.

    `weight` is the input dimension's component of the output dimension's unit direction, and `correlation`
    is Pearson's correlation of the two columns over all nodes.
    """
    weights = analysis.get_encoder().directions[:, input_column]
    columns = find_fed_columns(analysis, input_column, top)
    (row,) = build_dimension_rows(analysis, [input_column], top, "input")
    (nodes,) = analysis.get_top_nodes([input_column], top, "input")
    input_values = _standardize_values(analysis.base.vectors[:, input_column])
    feeds = [
        {
            "dimension": analysis.dimensions[column].display_name,
            "column": column,
            "scale": analysis.dimensions[column].scale,
            "weight": float(weights[column]),
            "correlation": float(input_values @ _standardize_values(analysis.embedding.vectors[:, column])),
            "community": None if community is None else analysis.communities.names[community],
            **_get_attribute_names(enrichment, column),
        }
        for column, community in zip(columns, find_best_communities(analysis, columns), strict=True)
    ]
    return {**row, "top_nodes": _build_node_rows(analysis, nodes, row["top_values"]), "feeds": feeds}


def describe_community(analysis: RunAnalysis, index: int, top: int, enrichment: Enrichment = None) -> Row:
    """Return a community's row, and the dimensions that contain its edges by descending F1."""
    (row,) = build_community_rows(analysis, np.array([index]), top)
    f1 = analysis.get_matches().f1[index] * analysis.is_named
    return {
        **row,
        "dimensions": [
            {
                "dimension": analysis.dimensions[column].display_name,
                "scale": analysis.dimensions[column].scale,
                **build_match_row(analysis, index, column),
                **_get_attribute_names(enrichment, column),
            }
            for column in find_top_indices(f1, top)
            if f1[column] > 0
        ],
    }


def describe_node(analysis: RunAnalysis, node: int, top: int, enrichment: Enrichment = None) -> Row:
    """Return a node's strongest dimensions, its memberships, and its nearest nodes by cosine.

    On a signed run, only the positive values of named dimensions are listed, and `share` is the fraction of
    their sum.
    """
    values = np.array(analysis.embedding.vectors[node], dtype=np.float64)
    if analysis.is_signed:
        values = np.maximum(values, 0) * analysis.is_named
    neighbors = analysis.graph.neighbors(node)
    assignments = analysis.assignments_by_scale.values()
    memberships = compute_memberships(
        analysis.graph.adjacency[[node]], analysis.dimensions, assignments
    ).toarray()[0]
    return {
        "node": analysis.graph.ids[node],
        "degree": len(neighbors),
        "communities": _get_community_names(analysis, node),
        "memberships": [
            {"dimension": analysis.dimensions[column].display_name, "membership": float(memberships[column])}
            for column in np.argsort(-memberships, kind="stable")[: np.count_nonzero(memberships)]
        ],
        "dimensions": _build_term_rows(analysis, values, "value", top, enrichment),
        "nearest": [
            {
                "node": analysis.graph.ids[other],
                "cosine": cosine,
                "linked": other in neighbors,
                "communities": _get_community_names(analysis, other),
            }
            for other, cosine in _find_nearest_nodes(analysis, node, top)
        ],
    }


def describe_edge(analysis: RunAnalysis, u: int, v: int, top: int, enrichment: Enrichment = None) -> Row:
    """Return the score of the node pair `(u, v)`, and its largest terms by absolute value.

    The listed products and `remainder` sum to `score`. A rotation run adds `input_score`, the inner product
    of the input vectors, and `named_score` and `residual_score`, which sum to it.
    """
    products = np.prod(analysis.embedding.vectors[[u, v]], axis=0, dtype=np.float64)
    (link,) = score_links(analysis, np.array([[u, v]]))
    terms = _build_term_rows(analysis, products, "product", top, enrichment)
    for term in terms:  # two negative values also have a positive product
        term["source_value"], term["target_value"] = analysis.embedding.vectors[
            [u, v], term["column"]
        ].tolist()
    result = {
        **link,
        "dimensions": terms,
        "remainder": float(np.delete(products, [term["column"] for term in terms]).sum()),
    }
    if analysis.is_signed:
        result |= {
            "input_score": float(np.prod(analysis.base.vectors[[u, v]], axis=0, dtype=np.float64).sum()),
            "named_score": float(products[analysis.is_named].sum()),
            "residual_score": float(products[~analysis.is_named].sum()),
        }
    return result


def _find_nearest_nodes(analysis: RunAnalysis, node: int, top: int) -> list[tuple[int, float]]:
    """Select candidates by cosine in single precision, and rank them in double precision."""
    vectors = np.asarray(analysis.embedding.vectors)
    estimates = vectors @ (vectors[node] / analysis.norms[node]) / analysis.norms
    estimates[node] = 0
    threshold = estimates[find_top_indices(estimates, top)[-1]] - _COSINE_TOLERANCE
    rows = np.flatnonzero((estimates >= threshold) & (estimates > 0))
    node_square, products, squares = (
        compute_pair_scores(vectors, np.column_stack(np.broadcast_arrays(*endpoints)))
        for endpoints in (([node], node), (node, rows), (rows, rows))
    )
    cosines = products / np.sqrt(node_square * squares)
    best = find_top_indices(cosines, top, lambda tied: compute_affinity(analysis.graph, node, rows[tied]))
    return list(zip(rows[best].tolist(), cosines[best].tolist(), strict=True))


def _build_term_rows(
    analysis: RunAnalysis, terms: NDArray[np.float64], key: str, top: int, enrichment: Enrichment
) -> list[Row]:
    """Return a row for each of the `top` dimensions with the largest absolute term, stored under `key`."""
    total, magnitudes = terms.sum(), np.abs(terms)
    indices = find_top_indices(magnitudes, top)
    columns = indices[magnitudes[indices] > _MIN_LISTED_FRACTION * abs(total)].tolist()
    communities = find_best_communities(analysis, columns)
    top_nodes = analysis.get_top_nodes(columns, _TOP_NODES_PER_TERM)
    return [
        {
            "dimension": analysis.dimensions[column].display_name,
            "column": column,
            "scale": analysis.dimensions[column].scale,
            key: float(terms[column]),
            "share": float(terms[column] / total) if total else None,
            "community": None if community is None else analysis.communities.names[community],
            "top_nodes": [analysis.graph.ids[node] for node in nodes],
            **_get_attribute_names(enrichment, column),
        }
        for column, community, nodes in zip(columns, communities, top_nodes, strict=True)
    ]


def _build_node_rows(analysis: RunAnalysis, nodes: NDArray[np.intp], values: list[float]) -> list[Row]:
    return [
        {
            "node": analysis.graph.ids[node],
            "value": value,
            "communities": _get_community_names(analysis, node),
        }
        for node, value in zip(nodes, values, strict=True)
    ]


def _standardize_values(values: NDArray[np.floating]) -> NDArray[np.float64]:
    """Return `values` centered and scaled to unit norm, or zeros if they are constant."""
    centered = np.asarray(values, dtype=np.float64) - np.mean(values, dtype=np.float64)
    return centered / (np.linalg.norm(centered) or 1)


def _get_attribute_names(enrichment: Enrichment, column: int | None) -> Row:
    if not enrichment:
        return {}
    return {"attributes": [] if column is None else [row["attribute"] for row in enrichment[column]]}


def _get_community_names(analysis: RunAnalysis, node: int) -> list[str]:
    membership = analysis.communities.membership
    indices = membership.indices[membership.indptr[node] : membership.indptr[node + 1]]
    return [analysis.communities.names[index] for index in indices]
