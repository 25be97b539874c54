"""Options that several commands share, and their parsers."""

import ast
from pathlib import Path
from typing import Annotated, Any

import typer

from gnn_explain.errors import SettingsError

Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Device = Annotated[str | None, typer.Option(help="The device to run on, such as cpu or cuda.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Plot = Annotated[Path | None, typer.Option(help="Draw a figure in this .png, .svg or .pdf file.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace output files that have other content.")]
Factory = Annotated[
    str, typer.Argument(metavar="MODULE:FACTORY", help="Returns the model, or the model and its data.")
]
Weights = Annotated[Path | None, typer.Option(help="A .npz file of the model's state_dict.")]
DataSource = Annotated[
    str | None, typer.Option("--data", help="A .npz file of the graph, a MODULE:FACTORY, or cora.")
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting of the method; repeatable.")
]
Nodes = Annotated[str | None, typer.Option(help="The nodes to explain, as in 3,7,10-19.")]
Links = Annotated[str | None, typer.Option(help="The links to explain, as in 3:7,0:12.")]
Graphs = Annotated[str | None, typer.Option(help="The graphs to explain, as in 0-9.")]
TargetType = Annotated[
    str | None, typer.Option("--type", help="In a heterogeneous graph: paper, or user,rates,movie.")
]
OutputKind = Annotated[
    str | None, typer.Option(help="logits, log_probs, probs, binary_logits, binary_probs or regression.")
]


def split_comma_list(text: str) -> list[str]:
    """Split `text` at commas and whitespace."""
    return text.replace(",", " ").split()


def parse_indices(text: str, option: str) -> list[int]:
    """Parse a list of integers and ranges.

    >>> parse_indices("7, 0-2", "--nodes")
    [7, 0, 1, 2]
    """
    indices: list[int] = []
    for item in split_comma_list(text):
        first, dash, last = item.partition("-")
        bounds = first, last if dash else first
        if not all(bound.isdecimal() and len(bound) < 9 for bound in bounds) or int(bounds[0]) > int(
            bounds[1]
        ):
            raise SettingsError(f"{option} takes numbers and ranges, as in 3,7,10-19, but got {item!r}")
        indices += range(int(bounds[0]), int(bounds[1]) + 1)
    return indices


def parse_targets(
    nodes: str | None, links: str | None, graphs: str | None, target_type: str | None
) -> dict[str, Any]:
    """Convert the target options to the keyword argument of `explain`.

    >>> parse_targets(None, "3:7", None, "user,rates,movie")
    {'links': (('user', 'rates', 'movie'), [(3, 7)])}
    """
    if sum(value is not None for value in (nodes, links, graphs)) != 1:
        raise SettingsError("give one of --nodes, --links and --graphs")
    if graphs is not None:
        return {"graphs": parse_indices(graphs, "--graphs")}
    if nodes is not None:
        indices = parse_indices(nodes, "--nodes")
        return {"nodes": indices if target_type is None else (target_type, indices)}
    items = [item.replace("-", ":").split(":") for item in split_comma_list(links or "")]
    if not all(len(item) == 2 and all(map(str.isdecimal, item)) for item in items):
        raise SettingsError(f"--links takes pairs, as in 3:7,0:12, but got {links!r}")
    pairs = [(int(source), int(target)) for source, target in items]
    return {"links": pairs if target_type is None else (tuple(split_comma_list(target_type)), pairs)}


def parse_settings(pairs: list[str] | None) -> dict[str, Any]:
    """Parse `--set` options.

    >>> parse_settings(["epochs=50", "features=None", "of=nodes"])
    {'epochs': 50, 'features': None, 'of': 'nodes'}
    """
    values = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not equals:
            raise SettingsError(f"--set takes NAME=VALUE, but got {pair!r}")
        try:
            value = ast.literal_eval(
                {"true": "True", "false": "False", "none": "None"}.get(text.lower(), text)
            )
        except ValueError, SyntaxError:
            value = text
        values[name.replace("-", "_")] = value
    return values


def check_destination(path: Path | None, *, figure: bool = False) -> None:
    """Raise `SettingsError` if `path` cannot be written, before any work is done for it."""
    if path is None:
        return
    if path.is_dir() or not path.parent.is_dir():
        reason = "it is a directory" if path.is_dir() else "no such directory"
        raise SettingsError(f"cannot write {path}: {reason}")
    if figure and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise SettingsError(f"a figure must be a .png, .svg or .pdf file, but got {path}")
