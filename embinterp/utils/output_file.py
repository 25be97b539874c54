"""Creation of a single output file, without replacing different content."""

import filecmp
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from embinterp.errors import RunError, SettingsError
from embinterp.utils.atomic_write import create_file_atomically

SIGNATURE = "Written by embinterp"
"""The creator field in the metadata of figures and exports."""

_FIGURE_SUFFIXES = (".png", ".svg", ".pdf", ".html")


@contextmanager
def create_output_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary path, and move it to `path` atomically if the block succeeds.

    Unless `overwrite` is true, an existing file is replaced only if it is empty, has the same content as the
    new file, or is a figure or report (PNG, SVG, PDF, HTML) whose metadata contains `SIGNATURE`.

    Raises
    ------
    RunError
        If `path` is not writable, or has other content and `overwrite` is false.
    """
    if str(path) == "-":
        raise SettingsError("the output must be a file, and cannot be standard output")
    path = path.expanduser()
    with create_file_atomically(path) as staging_path:
        yield staging_path
        if not (overwrite or _is_replaceable(path) or filecmp.cmp(staging_path, path, shallow=False)):
            raise RunError(
                f"{path} exists and has different content; choose another file, or add --overwrite"
            )


def _is_replaceable(path: Path) -> bool:
    if not path.exists() or not path.stat().st_size:
        return True
    return path.suffix.lower() in _FIGURE_SUFFIXES and SIGNATURE.encode() in path.read_bytes()
