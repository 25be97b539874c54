"""The error for an input that has several readings."""

import shlex
from typing import Any, NamedTuple

from embinterp.errors import InputError
from embinterp.read.options import ReadOptions


class Reading(NamedTuple):
    """One interpretation of an input, and the options that select it."""

    description: str
    options: ReadOptions

    @property
    def flags(self) -> str:
        """The options as command-line arguments."""
        return " ".join(_format_flag(name.replace("_", "-"), value) for name, value in self.options.items())


class AmbiguousInputError(InputError):
    """An input fits several `readings`. The message lists each with the options that select it."""

    def __init__(self, problem: str, readings: list[Reading]) -> None:
        super().__init__(problem, readings)
        self.problem, self.readings = problem, readings

    def __str__(self) -> str:
        choices = (f"`{reading.flags}` for {reading.description}" for reading in self.readings)
        return f"{self.problem}. Pass {'; or '.join(choices)}"


def _format_flag(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    return f"--{name}={value}" if value in ("-", "-1") else f"--{name} {shlex.quote(str(value))}"
