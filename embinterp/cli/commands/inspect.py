"""The commands `inspect` and `plot`, and the summary that `fit` prints."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from embinterp.cli import formatting
from embinterp.cli.formatting import print_line
from embinterp.cli.options import CommunitiesOption, JsonOption, OverwriteOption, RunArgument, with_groups
from embinterp.cli.read_options import ENCODING
from embinterp.utils.console import create_app, print_json
from embinterp.utils.formatting import format_names
from embinterp.utils.tables import print_table

if TYPE_CHECKING:
    from embinterp.api.compare import Comparison
    from embinterp.api.run import Run

commands = create_app()

_MAX_SUMMARY_COMMUNITIES = 15
_SUMMARY_TOP_NODES = 3


@commands.command()
@with_groups(read_options=ENCODING)
def inspect(
    run_directory: RunArgument,
    dim: Annotated[
        str | None,
        typer.Option(metavar="D", help="Describe an output dimension, or an input one such as x0."),
    ] = None,
    community: Annotated[str | None, typer.Option(metavar="C", help="Describe a community.")] = None,
    node: Annotated[str | None, typer.Option(metavar="ID", help="Describe a node.")] = None,
    edge: Annotated[
        tuple[str, str] | None, typer.Option(metavar="U V", help="Explain a pair's score, linked or not.")
    ] = None,
    dimensions: Annotated[
        bool, typer.Option("--dimensions", help="List dimensions, not communities.")
    ] = False,
    communities: CommunitiesOption = None,
    attributes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Test these attributes or gene sets for enrichment.")
    ] = None,
    top: Annotated[int, typer.Option(metavar="K", help="The length of each list.")] = 5,
    as_json: JsonOption = False,
    *,
    read_options: dict[str, Any],
) -> None:
    """Show which dimensions explain each community."""
    from embinterp.analysis.statements import format_fidelity
    from embinterp.api.run import load

    run = load(run_directory)
    subject: dict[str, Any] = {"dim": dim, "community": community, "node": node, "edge": edge}
    result = run.inspect(**subject, communities=communities, attributes=attributes, top=top, **read_options)
    if as_json:
        print_json(result)
        return
    if dim is not None:
        (formatting.print_input_dimension if "feeds" in result else formatting.print_dimension)(result)
    elif community is not None:
        formatting.print_community(result)
    elif node is not None:
        formatting.print_node(result)
    elif edge is not None:
        formatting.print_edge(result)
    else:
        formatting.print_overview(result, by_dimension=dimensions or attributes is not None)
        for sentence in format_fidelity(run._analysis):
            print_line(sentence)
    for caveat in result["caveats"]:
        print_line(caveat, alarm=True)


@commands.command()
@with_groups(read_options=ENCODING)
def plot(
    run_directory: RunArgument,
    kind: Annotated[
        str, typer.Option(metavar="overview|importance|heatmap|graph", help="The overview has all three.")
    ] = "overview",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A PNG, SVG or PDF file. [default: RUN-KIND.png]"
        ),
    ] = None,
    dim: Annotated[
        list[str] | None,
        typer.Option(metavar="D", help="Draw this output or input (x0) dimension. May be repeated."),
    ] = None,
    color: Annotated[
        str, typer.Option(metavar="community|dimension", help="How to color nodes.")
    ] = "community",
    communities: CommunitiesOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    read_options: dict[str, Any],
) -> None:
    """Draw edge importance, the heat map and the graph."""
    from embinterp.api.run import load

    output = output or Path(f"{run_directory.resolve().name}-{kind}.png")
    load(run_directory).plot(
        kind, output, dims=dim, color=color, communities=communities, overwrite=overwrite, **read_options
    )
    if as_json:
        print_json({"path": str(output), "kind": kind})
    else:
        print_line(f"Wrote {output}")


def print_fit_summary(run: Run, as_json: bool, output: Path, comparison: Comparison | None = None) -> None:
    """Print the largest communities with their dimensions, the scores, and the paths of the output.

    `comparison` relates the run to the one that a warm start continued from.
    """
    from embinterp.analysis import statements
    from embinterp.analysis.summaries import build_community_rows, sort_communities_by_size
    from embinterp.api.run import REPORT_FILE_NAME

    analysis = run._analysis
    indices, reference = sort_communities_by_size(analysis), statements.describe_reference(analysis)
    report = output / REPORT_FILE_NAME if (output / REPORT_FILE_NAME).exists() else None
    if as_json:
        print_json(
            {
                "folder": str(output),
                "report": report and str(report),
                "n_nodes": run.graph.n_nodes,
                "n_edges": run.graph.n_edges,
                "reference": reference,
                "communities": build_community_rows(analysis, indices, _SUMMARY_TOP_NODES),
                "scores": run.scores,
                "caveats": statements.list_caveats(analysis),
                **({"comparison": comparison.to_dict()} if comparison else {}),
            }
        )
        return

    if not analysis.is_reference_insignificant:
        rows = build_community_rows(analysis, indices[:_MAX_SUMMARY_COMMUNITIES], _SUMMARY_TOP_NODES)
        formatting.print_communities(rows, reference)
        if len(indices) > len(rows):
            print_line(f"These are the largest {len(rows)} of {len(indices):,} communities.")
            print_line("")
    sides = [{"": side, **run.scores[side]} for side in ("input", "output")]
    print_table(sides, "Interpretability before and after (lower is better for sparsity and overlap)")
    for sentence in statements.format_fidelity(analysis):
        print_line(sentence)
    if not analysis.is_structureless and (verdict := statements.format_structure_verdict(analysis)):
        print_line(verdict)
    for caveat in statements.list_caveats(analysis):
        print_line(caveat, alarm=True)
    if comparison:
        print_line("")
        print_line(f"Compared with the earlier run. {comparison.summary}")
        for title, names in (("New", comparison.appeared), ("Vanished", comparison.vanished)):
            if names:
                print_line(f"{title}: {format_names(names, _MAX_SUMMARY_COMMUNITIES)}")
    print_line("")
    print_line(f"Saved in {output}. Next: embinterp inspect {shlex.quote(str(output))}")
    if report:
        print_line(f"Open {report} in a browser to explore it.")
