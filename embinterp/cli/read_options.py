"""Command-line options that control how files are read, derived from `ReadOptions`."""

from typing import Any, get_args, get_type_hints

from embinterp.cli.options import Group, declare_option
from embinterp.read.options import ReadOptions


def _declare_read_option(name: str, annotation: Any) -> Any:
    value_type, metavar, description = get_args(annotation)
    flag = name.replace("_", "-")
    flags = f"--{flag}/--no-{flag}" if value_type == bool | None else f"--{flag}"
    return declare_option((get_args(value_type) or [value_type])[0], metavar, description, flags)


READING: Group = {
    name: _declare_read_option(name, annotation)
    for name, annotation in get_type_hints(ReadOptions, include_extras=True).items()
}
ENCODING: Group = {"encoding": READING["encoding"]}
