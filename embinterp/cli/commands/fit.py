"""The commands `fit` and `embed`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from embinterp.cli.commands.inspect import print_fit_summary
from embinterp.cli.formatting import print_line
from embinterp.cli.options import (
    AUTOENCODER,
    DEVICE,
    EMBEDDING,
    CommunitiesOption,
    GraphArgument,
    JsonOption,
    with_groups,
)
from embinterp.cli.read_options import READING
from embinterp.utils.console import create_app, print_json, show_progress

commands = create_app()

_OutputOption = Annotated[
    Path | None,
    typer.Option("-o", "--output", metavar="DIR", help="The directory to write. [default: under runs/]"),
]


@commands.command()
@with_groups(options=AUTOENCODER | EMBEDDING | DEVICE | READING)
def fit(
    graph: GraphArgument,
    output: _OutputOption = None,
    embedding: Annotated[Path | None, typer.Option(metavar="FILE", help="Vectors trained elsewhere.")] = None,
    communities: CommunitiesOption = None,
    attributes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Node attributes or gene sets, to name dimensions.")
    ] = None,
    warm_start: Annotated[
        Path | None, typer.Option(metavar="RUN", help="An earlier run, whose dimensions are kept.")
    ] = None,
    report: Annotated[bool, typer.Option(help="Write report.html.")] = True,
    as_json: JsonOption = False,
    *,
    options: dict[str, Any],
) -> None:
    """Learn vectors whose dimensions are communities, and show which explains each."""
    import embinterp
    from embinterp.utils.default_directory import select_output_directory

    if options.get("dims", "").isdecimal():
        options["dims"] = int(options["dims"])
    previous = None if warm_start is None else embinterp.load(warm_start)
    inputs = [graph, embedding, communities, attributes, warm_start]
    with (
        select_output_directory(
            output, _get_default_directory(graph), inputs=inputs, options=options
        ) as output,
        show_progress() as progress,
    ):
        run = embinterp.fit(
            graph,
            output,
            embedding=embedding,
            communities=communities,
            attributes=attributes,
            warm_start=previous,
            report=report,
            progress=progress,
            **options,
        )
    print_fit_summary(run, as_json, output, None if previous is None else embinterp.compare(previous, run))


@commands.command()
@with_groups(options=EMBEDDING | DEVICE | READING)
def embed(
    graph: GraphArgument,
    output: _OutputOption = None,
    as_json: JsonOption = False,
    *,
    options: dict[str, Any],
) -> None:
    """Train DeepWalk or Node2Vec vectors, without the autoencoder."""
    from embinterp.api.fit import embed_nodes
    from embinterp.utils.default_directory import select_output_directory

    default = _get_default_directory(graph, "-base")
    with (
        select_output_directory(output, default, inputs=[graph], options=options) as output,
        show_progress() as progress,
    ):
        base = embed_nodes(graph, output, progress=progress, **options)
    if as_json:
        print_json({"folder": str(output), "n_nodes": len(base), "dims": base.n_dims})
    else:
        print_line(
            f"Wrote {output}: base.npy ({len(base):,} x {base.n_dims}), with its rows' ids in nodes.json."
        )


def _get_default_directory(graph: str, suffix: str = "") -> Path:
    name = re.sub(r"[^\w.-]+", "-", Path(graph).name).strip("-.") or "graph"
    return Path("runs") / (name + suffix)
