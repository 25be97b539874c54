"""The progress callback of long-running calls, which do not print."""

from collections.abc import Callable

ProgressCallback = Callable[[str, float], None]
"""Called with the name of a stage and its completed fraction, from 0 to 1."""


def ignore_progress(stage: str, fraction: float) -> None:
    """Ignore progress."""
