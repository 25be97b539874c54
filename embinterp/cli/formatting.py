"""Terminal output of the results of `fit` and `inspect`."""

from collections.abc import Iterable
from typing import Any

import typer

from embinterp.utils.escaping import escape_control_characters
from embinterp.utils.tables import print_table

Row = dict[str, Any]

_MAX_SET_CHARACTERS = 24  # a longer set is printed with default names


def print_line(line: str, *, alarm: bool = False) -> None:
    """Print `line` with control characters escaped, and highlighted if `alarm` is true."""
    typer.secho(escape_control_characters(line), fg="yellow" if alarm else None, bold=alarm or None)


def print_communities(rows: list[Row], reference: str) -> None:
    """Print community rows. Set columns and strict F1 appear only where they add information."""
    sets = [row["dimension_set"] for row in rows if row["dimension_set"]]
    keys = ["community", "size", "dimension", "precision", "recall", "f1"]
    if any(len(dimension_set["columns"]) > 1 for dimension_set in sets):
        keys += ["set", "set_f1"]
    if any(match["strict_f1"] != match["f1"] for match in (*rows, *sets)):
        keys.append("strict_f1")
    table = []
    for row in rows:
        cells = row | {"dimension": row["dimension"] or "none", "set": None, "set_f1": None}
        if dimension_set := row["dimension_set"]:
            text = " + ".join(dimension_set["dimensions"])
            cells["set"] = text if len(text) <= _MAX_SET_CHARACTERS else " + ".join(dimension_set["ids"])
            cells |= {"set_f1": dimension_set["f1"], "strict_f1": dimension_set["strict_f1"]}
        table.append(cells)
    title = f"The dimensions that explain each community (reference: {reference})"
    _print_columns(table, [*keys, "verdict", "top_nodes"], title)


def print_overview(result: Row, *, by_dimension: bool) -> None:
    """Print the result of `Run.inspect` without a subject."""
    rows = result["dimensions"]
    if by_dimension:
        keys = ["dimension", "scale", *(["parent"] if any(row["parent"] for row in rows) else [])]
        keys += ["size", "members"]
        keys += (
            ["community", "precision"]
            if "attributes" in rows[0]
            else ["edges", "community", "precision", "recall", "f1"]
        )
        title = f"Each dimension and its best community (reference: {result['reference']})"
        _print_columns([row | {"members": row["n_members"]} for row in rows], [*keys, "top_nodes"], title)
    else:
        print_communities(result["communities"], result["reference"])
    if result["community_f1"] is not None:
        print_line(f"Community F1 is {result['community_f1']:.3f}, with {len(rows):,} dimensions.")


def print_dimension(result: Row) -> None:
    """Print the result of `Run.inspect` for an output dimension."""
    print_line(
        f"Dimension {result['dimension']} (scale: {result['scale']}): strongest in {result['size']:,} nodes, "
        f"{result['n_members']:,} members, {result['edges']:,} edges"
    )
    print_line(f"Parent: {result['parent'] or 'none'}. Children: {', '.join(result['children']) or 'none'}.")
    print_line(f"Best community: {_format_match(result, 'community')}")
    print_line("")
    if "attributes" in result:
        rows = [row | {key: f"{row[key]:.1e}" for key in ("p_value", "fdr")} for row in result["attributes"]]
        print_table(rows, "Enriched attributes")
    print_table(result["top_nodes"], "Top nodes")
    print_table(result["top_edges"], "Top edges")
    if result["direction"]:
        print_table(result["direction"], "Largest components of its direction in the input space")


def print_input_dimension(result: Row) -> None:
    """Print the result of `Run.inspect` for an input dimension."""
    print_line(f"Input dimension {result['dimension']}: {result['edges']:,} edges")
    print_line(f"Best community: {_format_match(result, 'community')}")
    print_line("")
    keys = ["dimension", "scale", "weight", "correlation", "community"]
    _print_columns(result["feeds"], keys, "Output dimensions that it feeds")
    print_table(result["top_nodes"], "Top nodes")


def print_community(result: Row) -> None:
    """Print the result of `Run.inspect` for a community."""
    print_line(f"Community {result['community']}: {result['size']:,} nodes, {result['edges']:,} edges")
    print_line(f"Verdict: {result['verdict']}. Dimension: {_format_match(result, 'dimension')}")
    if (dimension_set := result["dimension_set"]) and len(dimension_set["columns"]) > 1:
        print_line(f"Set: {' + '.join(dimension_set['dimensions'])} {_format_scores(dimension_set)}")
    print_line(f"Top nodes: {', '.join(result['top_nodes'])}")
    print_line("")
    keys = ["dimension", "scale", "precision", "recall", "f1"]
    if any(row["strict_f1"] != row["f1"] for row in result["dimensions"]):
        keys.append("strict_f1")
    _print_columns(result["dimensions"], keys, "Dimensions that contain its edges")


def print_node(result: Row) -> None:
    """Print the result of `Run.inspect` for a node."""
    communities = ", ".join(result["communities"]) or "none"
    memberships = ", ".join(f"{row['dimension']} ({row['membership']:.2f})" for row in result["memberships"])
    print_line(f"Node {result['node']}: degree {result['degree']:,}. Community: {communities}")
    print_line(f"Member of: {memberships or 'none'}")
    print_line("")
    keys = ["dimension", "scale", "value", "share", "community", "top_nodes"]
    _print_columns(result["dimensions"], keys, "Strongest dimensions")
    print_table(result["nearest"], "Nearest nodes")


def print_edge(result: Row) -> None:
    """Print the result of `Run.inspect` for a node pair."""
    state = "linked" if result["linked"] else "not linked"
    print_line(f"{result['source']} and {result['target']} are {state} in the graph.")
    print_line(f"Their score is {result['score']:.4g}, above {result['percentile']:.1f}% of random pairs.")
    if "input_score" in result:
        print_line(
            f"The input vectors score {result['input_score']:.4g}: {result['named_score']:.4g} from named "
            f"dimensions, and {result['residual_score']:.4g} from residual ones."
        )
    print_line("")
    value_keys = ["source_value", "target_value"] if "input_score" in result else []
    keys = ["dimension", "scale", *value_keys, "product", "share", "community", "top_nodes"]
    _print_columns(result["dimensions"], keys, "Each dimension's share of the score")
    print_line(f"All other dimensions add {result['remainder']:.3f}.")


def _format_match(row: Row, key: str) -> str:
    return "none" if row[key] is None else f"{row[key]} {_format_scores(row)}"


def _format_scores(row: Row) -> str:
    strict = "" if row["strict_f1"] == row["f1"] else f", strict F1 {row['strict_f1']:.3f}"
    return f"(precision {row['precision']:.3f}, recall {row['recall']:.3f}, F1 {row['f1']:.3f}{strict})"


def _print_columns(rows: list[Row], keys: Iterable[str], title: str) -> None:
    """Print the columns `keys` of `rows`. Enriched attributes, if present, replace the top nodes."""
    if rows and "attributes" in rows[0]:
        keys = [*(key for key in keys if key != "top_nodes"), "attributes"]
    print_table([{key: row[key] for key in keys} for row in rows], title)
