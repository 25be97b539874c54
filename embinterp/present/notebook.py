"""The HTML summary of a run in a notebook. The markup sets no colors, so it suits any theme."""

from html import escape

from embinterp.analysis import statements, summaries
from embinterp.analysis.run_analysis import SIDES, RunAnalysis
from embinterp.utils.formatting import format_cell

_MAX_COMMUNITIES = 10
_TOP_NODES = 3


def render_summary_html(analysis: RunAnalysis) -> str:
    """Return the largest communities with their dimensions, the fidelity, and the scores of both sides."""
    graph, indices = analysis.graph, summaries.sort_communities_by_size(analysis)
    sizes = f"{graph.n_nodes:,} nodes, {graph.n_edges:,} edges, {analysis.embedding.n_dims} dimensions"
    parts = [
        f"<p><b>embinterp run</b>: {sizes}. {_escape_value(' '.join(statements.list_caveats(analysis)))}</p>"
    ]
    if len(indices) and not analysis.is_reference_insignificant:
        rows = [
            {
                "community": row["community"],
                "size": row["size"],
                "best dimension": row["dimension"] or "none",
                "F1": row["f1"],
                "dimension set": summaries.format_dimension_set(row),
                "set F1": row["dimension_set"] and row["dimension_set"]["f1"],
                "verdict": row["verdict"],
                "top nodes": row["top_nodes"],
            }
            for row in summaries.build_community_rows(analysis, indices[:_MAX_COMMUNITIES], _TOP_NODES)
        ]
        scope = f"The largest {len(rows)} of {len(indices):,}" if len(rows) < len(indices) else "All"
        parts.append(
            _render_table(rows, f"{scope} communities (reference: {statements.describe_reference(analysis)})")
        )
    parts.append(f"<p>{_escape_value(' '.join(statements.format_fidelity(analysis)))}</p>")
    scores = [{"": side, **analysis.scores[side]} for side in SIDES]
    parts.append(_render_table(scores, "Interpretability of the input and the output"))
    parts.append("<p>For more: <code>.explore()</code>, <code>.inspect()</code>, <code>.plot()</code></p>")
    # The classes keep MathJax from parsing a name between dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _render_table(rows: list[summaries.Row], caption: str) -> str:
    header = "".join(f"<th>{_escape_value(key.replace('_', ' '))}</th>" for key in rows[0])
    body = "".join(
        "<tr>" + "".join(f"<td>{_escape_value(value)}</td>" for value in row.values()) + "</tr>"
        for row in rows
    )
    return (
        f"<p>{_escape_value(caption)}</p><table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"
    )


def _escape_value(value: object) -> str:
    return escape(format_cell(value))
