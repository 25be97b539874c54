"""The data of the report. All facts come from the functions of `embinterp.analysis` that `inspect` uses."""

from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embinterp import __version__
from embinterp.analysis import statements, summaries
from embinterp.analysis.inspection import find_fed_columns
from embinterp.analysis.run_analysis import SIDES, RunAnalysis, Side
from embinterp.analysis.summaries import Row
from embinterp.present.plot_data import describe_sample, get_plot_data
from embinterp.present.report.encoding import (
    encode_array,
    encode_importance_levels,
    encode_json,
    encode_points,
)
from embinterp.present.report.nodes import build_node_table, escape_names, select_table_rows
from embinterp.utils.escaping import escape_control_characters
from embinterp.utils.formatting import truncate_text

MAX_SCORED_COMMUNITIES = 5_000
TOP_COUNT = 5
_HEATMAP_ROWS, _HEATMAP_COLUMNS = 40, 40
_MATCH_SCORES = ("precision", "recall", "f1", "strict_f1")


def build_payload(analysis: RunAnalysis) -> dict[str, Any]:
    """Return the data for `data.js`. Nodes index the node table, and communities are ranked by size."""
    plot_data, order = get_plot_data(analysis), summaries.sort_communities_by_size(analysis)
    ranks = np.argsort(order).tolist()
    communities = {side: _build_communities(analysis, order[:MAX_SCORED_COMMUNITIES], side) for side in SIDES}
    dimensions = {side: _build_dimensions(analysis, ranks, side) for side in SIDES}
    table_rows = _index_top_nodes(
        analysis, [row for side in SIDES for row in communities[side] + dimensions[side]]
    )
    names = [analysis.communities.names[index] for index in order.tolist()]
    return {
        **_build_summary(analysis, communities["output"]),
        "nodes": build_node_table(analysis, table_rows, order),
        "points": encode_points(plot_data.points),
        "endpoints": encode_array(plot_data.edges, "u2"),
        "discs": {
            "centers": encode_points(plot_data.centers),
            "radii": encode_array(plot_data.radii, "f4"),
            "columns": plot_data.columns.tolist(),
            "ofNode": encode_array(plot_data.groups, "u2"),
            "links": encode_array(plot_data.disc_links, "u2"),
            "linkCounts": encode_array(plot_data.disc_link_counts, "u4"),
        },
        "communityNames": encode_json(escape_names(names)),
        "communitySizes": encode_array(analysis.communities.sizes[order], "u4"),
        "sides": {
            side: {
                "communities": encode_json(communities[side]),
                "dimensions": encode_json(dimensions[side]),
                "heatmap": encode_json(_build_heatmap(analysis, side)),
                "importance": encode_importance_levels(plot_data.compute_importance(side)),
            }
            for side in SIDES
        },
    }


def _build_summary(analysis: RunAnalysis, community_rows: list[Row]) -> dict[str, Any]:
    graph, scores = analysis.graph, analysis.scores
    settings = {name: value for name, value in asdict(analysis.settings).items() if value is not None}
    return {
        "title": truncate_text(analysis.graph_name or f"Graph of {graph.n_nodes:,} nodes", 200),
        "version": __version__,
        "nodeCount": graph.n_nodes,
        "edgeCount": graph.n_edges,
        "settings": {name: truncate_text(str(value), 200) for name, value in settings.items()},
        "notes": [truncate_text(note, 300) for note in (*graph.notes, *analysis.communities.notes)],
        "reference": truncate_text(statements.describe_reference(analysis), 200),
        "sample": describe_sample(analysis),
        "isStructureless": analysis.is_structureless,
        "structure": statements.format_structure_verdict(analysis),
        "warnings": statements.list_caveats(analysis, with_labels=False),
        "unlabeledNote": statements.format_unlabeled_note(analysis),
        "verdicts": summaries.VERDICTS,
        "verdictCounts": Counter(row["verdict"] for row in community_rows),
        "fidelity": statements.format_fidelity(analysis),
        "fidelityScores": [
            {"key": key, "title": title, "definition": definition, "value": _round_score(scores.get(key))}
            for key, (title, definition) in statements.FIDELITY_SCORES.items()
        ],
        "scores": [
            {"title": title, "definition": definition, "isHigherBetter": is_higher_better}
            | {side: _round_score(scores[side].get(key)) for side in SIDES}
            for key, (title, definition, is_higher_better) in summaries.SCORES.items()
        ],
    }


def _build_communities(analysis: RunAnalysis, indices: NDArray[np.intp], side: Side) -> list[Row]:
    return [
        {key: row[key] for key in ("edges", "column", "verdict", "top_nodes")}
        | _round_match(row)
        | {
            "set": (dimension_set := row["dimension_set"])
            and {key: dimension_set[key] for key in ("columns", "shared_edges", "edges")}
            | _round_match(dimension_set)
        }
        for row in summaries.build_community_rows(analysis, indices, TOP_COUNT, side)
    ]


def _build_dimensions(analysis: RunAnalysis, community_ranks: list[int], side: Side) -> list[Row]:
    columns = list(range(analysis.get_embedding(side).n_dims))
    rows = summaries.build_dimension_rows(analysis, columns, TOP_COUNT, side)
    communities = summaries.find_best_communities(analysis, columns, side)
    dimensions = [
        {key: row[key] for key in ("id", "scale", "size", "n_members", "edges", "top_nodes")}
        | _round_match(row)
        | {
            "name": escape_control_characters(row["dimension"]),
            "parent": analysis.dimensions[row["column"]].parent if side == "output" else None,
            "community": None if community is None else community_ranks[community],
            "top_values": list(map(_round_score, row["top_values"])),
        }
        for row, community in zip(rows, communities, strict=True)
    ]
    if side == "input" and (encoder := analysis.encoder) is not None:
        for input_column, dimension in enumerate(dimensions):
            dimension["feeds"] = [
                {"column": column, "weight": _round_score(encoder.directions[column, input_column])}
                for column in find_fed_columns(analysis, input_column, TOP_COUNT)
            ]
    return dimensions


def _build_heatmap(analysis: RunAnalysis, side: Side) -> dict[str, Any]:
    rows, columns, _ = summaries.build_heatmap(analysis, side, _HEATMAP_ROWS, _HEATMAP_COLUMNS)
    shared = analysis.get_matches(side).shared
    cells = [
        [
            _round_match(summaries.build_match_row(analysis, row, column, side))
            | {"shared_edges": int(shared[row, column])}
            for column in columns.tolist()
        ]
        for row in rows.tolist()
    ]
    return {"columns": columns.tolist(), "cells": cells}


def _index_top_nodes(analysis: RunAnalysis, rows: list[Row]) -> NDArray[np.intp]:
    """Replace the ids in each `top_nodes` by indices into the node table, and return the table's rows."""
    top_rows = analysis.graph.rows([node for row in rows for node in row["top_nodes"]])
    table_rows = select_table_rows(analysis, top_rows)
    table_indices = np.zeros(analysis.graph.n_nodes, int)
    table_indices[table_rows] = np.arange(len(table_rows))
    top_indices = iter(table_indices[top_rows].tolist())
    for row in rows:
        row["top_nodes"] = [next(top_indices) for _ in row["top_nodes"]]
    return table_rows


def _round_match(row: Row) -> Row:
    return {key: _round_score(row[key]) for key in _MATCH_SCORES}


def _round_score(value: float | None) -> float | None:
    """Round to the three decimals that the terminal and the page both display."""
    return None if value is None else round(float(value), 3)
