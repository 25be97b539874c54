"""Integrity checks of the files of a run."""

import json
import mmap
import zlib
from pathlib import Path

from embinterp.errors import RunError

ALTERED = "it is not as it was written"
_MAX_CHECKSUM_BYTES = 2**28  # larger files are checked by size alone, so that opening is fast


def compute_fingerprint(path: Path) -> dict[str, int]:
    """Return the size of a file and, unless it is empty or large, its CRC-32."""
    size = path.stat().st_size
    if not 0 < size <= _MAX_CHECKSUM_BYTES:
        return {"bytes": size}
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return {"bytes": size, "crc32": zlib.crc32(content)}


def check_listed(path: Path) -> None:
    """Raise `RunError` if a `run.json` in the same directory lists `path` with another fingerprint."""
    try:
        index = json.loads(path.with_name("run.json").read_bytes())
        is_modified = "format_version" in index and index["files"][path.name] != compute_fingerprint(path)
    except OSError, ValueError, LookupError, TypeError:
        return
    if is_modified:
        raise RunError(f"the run {path.parent} is damaged: {path.name}: {ALTERED}")
