"""`gnn-explain plausibility`."""

from pathlib import Path
from typing import Annotated

import typer

from embinterp.utils.console import print_json, print_stderr, show_progress
from embinterp.utils.tables import print_table
from gnn_explain.cli import options
from gnn_explain.cli.commands import _model_source


def plausibility(
    directory: Annotated[Path, typer.Argument(help="The directory of the ERASER movie reviews.")],
    methods: _model_source.Methods = "",
    models: Annotated[str, typer.Option(help="Comma-separated model names.")] = "gcn,gat,appnp",
    html: Annotated[Path | None, typer.Option(help="Write the highlighted reviews to this page.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing --html file.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Explain at most this many reviews.")] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Compare explanations of sentiment classifiers with human rationales."""
    options.check_destination(html)

    from gnn_explain.benchmarks.plausibility import METHODS, build_table_rows, review_plausibility

    with show_progress() as progress:
        result = review_plausibility(
            directory,
            options.split_comma_list(methods) or METHODS,
            models=options.split_comma_list(models.lower()),
            html=html,
            overwrite=overwrite,
            limit=limit,
            seed=seed,
            progress=progress,
        )
    if html is not None:
        print_stderr(f"wrote {html}")
    if as_json:
        print_json(result)
    else:
        print_table(build_table_rows(result), f"Means over {result['reviews']:,} test reviews")
