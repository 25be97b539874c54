"""The commands `score`, `split` and `evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from embinterp.cli.formatting import print_line
from embinterp.cli.options import (
    AUTOENCODER,
    DEVICE,
    EMBEDDING,
    CommunitiesOption,
    GraphArgument,
    JsonOption,
    declare_option,
    with_groups,
)
from embinterp.cli.read_options import READING
from embinterp.utils.console import create_app, print_json, print_stderr, show_progress
from embinterp.utils.tables import print_table

commands = create_app()

FractionOption = Annotated[float, typer.Option(metavar="X", help="The fraction of the edges to hold out.")]
TopOption = Annotated[int, typer.Option(metavar="K", help="The k of recall_at_k.")]
OutputOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="DIR", help="The directory to write. [default: a new one]"),
]

_SEED = {"seed": EMBEDDING["seed"]}
_BASE_DIMS = {
    "base_dims": declare_option(
        int, "N", "The autoencoder's input dimensions. [default: --dims; 128 at auto]"
    )
}
_DESCRIPTIONS = {
    "dims": "dimensions",
    "dead": "dimensions that reconstruct no edge",
    "community_f1": "each community's F1 with its best dimension",
    "named_f1": "the same, without background and residual dimensions",
    "named_score_fraction": "the named dimensions' fraction of the edge scores",
    "dimension_f1": "each dimension's F1 with its best edge group",
    "effective_f1": "the same, for the best dimensions that cover 90% of the edges",
    "purity": "the fraction of a dimension's edges in one group",
    "sparsity": "the size of a dimension's subgraph; lower is sparser",
    "overlap": "a dimension's Jaccard index with the most similar one; lower is better",
    "comprehensibility": "DiSeNE: a soft dimension F1",
    "disene_sparsity": "DiSeNE: higher is sparser",
    "overlap_consistency": "DiSeNE: correlated dimensions share edges",
    "positional_coherence": "DiSeNE: values decrease with distance from the subgraph; 1 is chance",
    "plausibility": "DiSeNE: links are predicted by their own community's dimensions",
    "dist_ratio": "SINr: an intruder's distance from the top nodes; 1 is chance",
    "accuracy": "of a linear classifier of the labels",
    "auc": "held-out links, by inner product",
    "auc_cosine": "held-out links, by cosine",
    "ap": "average precision, by inner product",
    "ap_cosine": "average precision, by cosine",
    "recall_at_k": "the fraction of a node's held-out links in its top {top}",
    "mrr": "the mean reciprocal rank of a held-out link",
    "explained_variance": "the fraction of the input's variance that is preserved",
    "neighbor_recall": "the fraction of the input's 10 nearest neighbors that are preserved",
    "agreement": "the fraction of the input's top link predictions that are preserved",
    "agreement_chance": "the same, for independent rankings",
}
_TABLES = {
    "Interpretability against {communities}": (
        "width",
        "community_f1",
        "named_f1",
        "dimension_f1",
        "purity",
        "accuracy",
    ),
    "Held-out links (k = {top})": ("auc", "auc_cosine", "ap", "ap_cosine", "recall_at_k", "mrr"),
    "Fidelity to the input": (
        "explained_variance",
        "neighbor_recall",
        "agreement",
        "agreement_chance",
        "named_score_fraction",
    ),
    "Nodes that keep their strongest dimension under another seed": ("stability",),
    "Output ÷ input with as many dimensions": tuple(
        f"{name}_ratio" for name in ("community_f1", "dimension_f1", "auc", "auc_cosine", "accuracy")
    ),
}


@commands.command()
@with_groups(options=_SEED | {"threads": EMBEDDING["threads"]} | READING)
def score(
    graph: GraphArgument,
    embedding: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Vectors from any tool, or a run.")
    ] = None,
    communities: CommunitiesOption = None,
    held_out: Annotated[
        Path | None,
        typer.Option(metavar="DIR|FILE", help="A directory from split, or edges not used in training."),
    ] = None,
    base: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The vectors that the embedding was derived from.")
    ] = None,
    top: TopOption = 10,
    as_json: JsonOption = False,
    *,
    options: dict[str, Any],
) -> None:
    """Score any embedding of a graph. A run directory as GRAPH scores that run."""
    from embinterp.api.score import score as score_embedding

    with show_progress() as progress:
        scores = score_embedding(
            graph,
            embedding,
            communities=communities,
            held_out=held_out,
            base=base,
            top=top,
            progress=progress,
            **options,
        )
    for note in scores["notes"]:
        print_stderr(note)
    if as_json:
        return print_json(scores)
    rows = [
        {"metric": name, "value": scores[name], "meaning": description.format(top=top)}
        for name, description in _DESCRIPTIONS.items()
        if name in scores
    ]
    rows += [
        {"metric": f"fidelity of {name}", "value": value, "meaning": "output ÷ input"}
        for name, value in scores.get("fidelity", {}).items()
    ]
    print_table(rows, f"Scores against {scores['communities']}")
    if scores["input_encodes_communities"] is False:
        print_line(
            "The input vectors do not encode these communities: they predict a node's community with "
            "accuracy {accuracy:.2f}, against {chance:.2f} by chance.".format(
                **scores["input_community_test"]
            ),
            alarm=True,
        )
    _print_structure_warning(scores["structure"])
    if held_out is None:
        typer.echo("For link metrics, run embinterp split, train on train.edgelist, and add --held-out.")


@commands.command()
@with_groups(options=_SEED | READING)
def split(
    graph: GraphArgument,
    output: OutputOption = None,
    fraction: FractionOption = 0.1,
    as_json: JsonOption = False,
    *,
    options: dict[str, Any],
) -> None:
    """Hold out edges, to test any tool's link prediction on."""
    from embinterp.api.split import split_to_tables
    from embinterp.storage.split_format import get_split_path
    from embinterp.utils.default_directory import select_output_directory

    options |= {"fraction": fraction}
    with select_output_directory(output, Path("split"), inputs=[graph], options=options) as directory:
        description, tables = split_to_tables(graph, directory, **options)
    files = {
        name: {"file": str(get_split_path(directory, name)), "pairs": len(table)}
        for name, table in tables.items()
    }
    if as_json:
        return print_json({"graph": description, **files})
    print_table(list(files.values()))
    typer.echo("Train on train.edgelist, then pass the directory to embinterp score --held-out.")


@commands.command()
@with_groups(options=EMBEDDING | _BASE_DIMS | {"resolution": AUTOENCODER["resolution"]} | DEVICE | READING)
def evaluate(
    graph: GraphArgument,
    output: OutputOption = None,
    dims: Annotated[
        str, typer.Option(metavar="auto|N,N,...", help="The dimension counts to compare.")
    ] = "auto",
    repeats: Annotated[int, typer.Option(metavar="N", help="The number of splits.")] = 3,
    fraction: FractionOption = 0.1,
    top: TopOption = 10,
    communities: CommunitiesOption = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run the sweep on.")
    ] = None,
    as_json: JsonOption = False,
    *,
    options: dict[str, Any],
) -> None:
    """Hold out edges, fit on the remaining ones, and compare with the input and with baselines."""
    from embinterp.api.evaluate import aggregate_repeats
    from embinterp.api.evaluate import evaluate as evaluate_graph
    from embinterp.utils.default_directory import select_output_directory
    from embinterp.utils.parallel import connect_scheduler

    dimension_counts = [
        int(token) if token.isdecimal() else token for token in dims.replace(",", " ").split()
    ]
    options |= {"dims": dimension_counts, "repeats": repeats, "fraction": fraction, "top": top}
    with (
        select_output_directory(
            output, Path("evaluation"), inputs=[graph, communities], options=options
        ) as directory,
        connect_scheduler(scheduler) as client,
        show_progress() as progress,
    ):
        results = evaluate_graph(
            graph, directory, communities=communities, executor=client, progress=progress, **options
        )
    metadata, entries = dict(results.attrs), aggregate_repeats(results)
    files = [str(directory / name) for name in ("results.csv", "ratios.png")]
    for note in metadata["notes"]:
        print_stderr(note)
    if as_json:
        return print_json({**metadata, "repeats": repeats, "results": entries, "files": files})
    for title, names in _TABLES.items():
        _print_means(entries, names, title.format(**metadata))
    _print_structure_warning(metadata["structure"])
    typer.echo(f"Mean ± standard deviation of {repeats} splits." if repeats > 1 else "One split.")
    print_stderr(f"Wrote {' and '.join(files)}")


def _print_structure_warning(structure: dict[str, Any]) -> None:
    if not structure["significant"]:
        from embinterp.analysis.statements import describe_structure

        print_line(describe_structure(structure), alarm=True)


def _print_means(entries: list[dict[str, Any]], names: tuple[str, ...], title: str) -> None:
    defined_names = [name for name in names if any(entry[name]["mean"] is not None for entry in entries)]
    rows = [
        {"dims": entry["dims"] and str(entry["dims"]), "method": entry["method"]}
        | {name.removesuffix("_ratio"): _format_mean(name, **entry[name]) for name in defined_names}
        for entry in entries
        if any(entry[name]["mean"] is not None for name in defined_names if name != "width")
    ]
    print_table(rows, title)


def _format_mean(name: str, mean: float | None, std: float | None) -> int | str | None:
    if mean is None:
        return None
    if name == "width":
        return round(mean)
    return f"{mean:.3f}" if std is None or name == "agreement_chance" else f"{mean:.3f} ± {std:.3f}"
