"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from embinterp.core.settings import AutoencoderOptions, Settings, WalkOptions

GraphArgument = Annotated[
    str,
    typer.Argument(
        metavar="GRAPH",
        help="A graph file, - for standard input, or cora, karate or ring-of-cliques[:32x10].",
    ),
]
RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A directory that fit wrote.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON on stdout.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace a file that has other content.")]
CommunitiesOption = Annotated[
    str | None, typer.Option(metavar="FILE|leiden|louvain", help="Reference communities, for scoring only.")
]

Group = dict[str, Any]
"""Options by parameter name. Each defaults to None, which leaves the choice to the library."""


def declare_option(value_type: type, metavar: str | None, text: str, *flags: str) -> Any:
    return Annotated[value_type | None, typer.Option(*flags, metavar=metavar, help=text, show_default=False)]


def _declare_settings(names: Iterable[str]) -> Group:
    """Return an option for each of the fields `names` of `Settings`, with the field's help and default."""
    group = {}
    for spec in fields(Settings):
        if spec.name in names:
            annotation = spec.type if spec.type in (int, float) else int if spec.type == int | None else str
            text = spec.metadata["help"] + ("" if spec.default is None else f" [default: {spec.default}]")
            flags = [f"-{spec.name}"] if len(spec.name) == 1 else []
            group[spec.name] = declare_option(annotation, spec.metadata["metavar"], text, *flags)
    return group


AUTOENCODER = _declare_settings(AutoencoderOptions.__optional_keys__)
EMBEDDING = _declare_settings({*WalkOptions.__optional_keys__, "seed", "threads"})
DEVICE = _declare_settings({"device"})


def with_groups(**groups: Group) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Expand each named keyword-only parameter of a command into a group of options.

    The command receives a dictionary of the options in the group that the user gave.
    """

    def decorate_command(command: Callable[..., None]) -> Callable[..., None]:
        signature = inspect.signature(command, eval_str=True)
        parameters = [parameter for name, parameter in signature.parameters.items() if name not in groups]
        parameters += [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for group in groups.values()
            for name, annotation in group.items()
        ]

        @functools.wraps(command)
        def call_command(**arguments: Any) -> None:
            for target, group in groups.items():
                values = {name: arguments.pop(name) for name in group}
                arguments[target] = {name: value for name, value in values.items() if value is not None}
            command(**arguments)

        call_command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        call_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return call_command

    return decorate_command
