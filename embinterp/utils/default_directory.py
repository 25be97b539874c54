"""Selection of a default output directory that holds no result of another job."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from filelock import Timeout

from embinterp import __version__
from embinterp.utils.atomic_write import MANIFEST, create_file_atomically, lock_path

type InputName = str | os.PathLike[str] | None


@contextmanager
def select_output_directory(
    output: Path | None, default: Path, *, inputs: Iterable[InputName], options: Mapping[str, object]
) -> Iterator[Path]:
    """Yield `output` if it is given, or else the first of `default`, `default-2`, ... that this job may use.

    A job may use a directory that is absent, empty, or holds the result of an identical job. The block must
    write the directory with `create_directory_atomically`; the job's digest is then added to its manifest.

    Parameters
    ----------
    output
        The directory that the user specified, if any.
    default
        The preferred default directory.
    inputs
        The job's input arguments. Files and directories are compared by name and content, and other values
        (`cora`, `leiden`, None) by value. A job that reads a pipe or `-` never equals another job.
    options
        Every other value that affects the result. Values are compared by their JSON or `str` form.
    """
    if output is not None:
        yield output
        return
    job = [__version__, list(map(_identify_input, inputs)), dict(options)]
    digest = hashlib.sha256(json.dumps(job, sort_keys=True, default=str).encode()).hexdigest()
    with ExitStack() as stack:
        for suffix in count(1):
            directory = default if suffix == 1 else default.with_name(f"{default.name}-{suffix}")
            try:
                stack.enter_context(lock_path(directory, "reserved"))
            except Timeout:  # a concurrent job has selected this directory
                continue
            if _is_available(directory, digest):
                break
            stack.close()
        yield directory
        manifest = json.loads((directory / MANIFEST).read_bytes())
        with create_file_atomically(directory / MANIFEST) as staging_path:
            staging_path.write_text(json.dumps(manifest | {"job": digest}), encoding="utf-8")


def _identify_input(name: InputName) -> list[str]:
    """Return the file name and content digests of an input. A missing path is identified by its text."""
    if name is None:
        return []
    path = Path(name).expanduser()
    if path.is_dir():
        files = sorted(filter(Path.is_file, path.rglob("[!.]*")))
        return [f"{file.relative_to(path)}:{_hash_file(file)}" for file in files]
    if path.is_file():
        return [path.name, _hash_file(path)]
    is_stream = str(name) == "-" or path.exists()
    return [secrets.token_hex() if is_stream else str(name)]


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_available(directory: Path, digest: str) -> bool:
    try:
        return json.loads((directory / MANIFEST).read_bytes())["job"] == digest
    except OSError, ValueError, LookupError, TypeError:
        return not os.path.lexists(directory) or (directory.is_dir() and not any(directory.iterdir()))
