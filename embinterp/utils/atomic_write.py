"""Atomic creation of directories and files. Files that the user added to a directory are preserved."""

import ctypes
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from embinterp.errors import RunError
from embinterp.utils.formatting import format_names

MANIFEST = ".embinterp.json"
"""Lists the files that embinterp wrote to a directory. Only those files are replaced."""

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2  # also the value of RENAME_SWAP on macOS


@contextmanager
def create_directory_atomically(path: str | os.PathLike[str], kind: str) -> Iterator[Path]:
    """Yield an empty staging directory, and move it to `path` atomically if the block succeeds.

    `path` may be absent, empty, or an earlier output directory of the same `kind`, whose user-added files are
    preserved. Any other target, an unwritable target and a concurrent writer raise `RunError` on entry.
    """
    target = Path(path).expanduser().resolve()
    _list_user_files(target, kind)
    staging = target.with_name(f".{target.name}.staging")
    with lock_directory(target):
        shutil.rmtree(staging, ignore_errors=True)  # left by a killed writer
        try:
            staging.mkdir()
            yield staging
            _publish_directory(staging, target, kind)
        except OSError as error:
            raise build_write_error(target, error) from error
        finally:
            shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def create_file_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the suffix of `path`, and move it to `path` if the block succeeds."""
    target = Path(path).expanduser().resolve()
    staging = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        if target.exists() and not target.is_file():
            raise RunError(f"cannot write {target}: it is not a file")
        target.parent.mkdir(parents=True, exist_ok=True)
        staging.touch()
        try:
            yield staging
            staging.replace(target)
        finally:
            staging.unlink(missing_ok=True)
    except OSError as error:
        raise build_write_error(target, error) from error


def build_write_error(target: Path, error: OSError) -> RunError:
    return RunError(f"cannot write {target}: {error.strerror or error}")


@contextmanager
def lock_directory(target: Path) -> Iterator[None]:
    """Hold the writer lock of `target`, or raise `RunError` if another process holds it."""
    with ExitStack() as stack:
        try:
            stack.enter_context(lock_path(target, "lock"))
        except Timeout:
            raise RunError(
                f"another job is writing {target}; wait for it, or choose another directory"
            ) from None
        yield


@contextmanager
def lock_path(target: Path, suffix: str) -> Iterator[None]:
    """Hold the lock file `.TARGET.SUFFIX` next to `target`, or raise `filelock.Timeout` without waiting."""
    lock = FileLock(target.with_name(f".{target.name}.{suffix}"), timeout=0)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:  # a subclass of OSError
        raise
    except OSError as error:
        raise build_write_error(target, error) from error
    try:
        yield
    finally:
        with suppress(OSError):  # on Windows, `release` removes the file
            Path(lock.lock_file).unlink()
        lock.release()


def _list_user_files(target: Path, kind: str) -> list[Path]:
    """Return the entries of `target` that its manifest does not list, or raise if it is not replaceable."""
    if not target.exists():
        return []
    if not target.is_dir():
        raise RunError(f"{target} is a file; choose a new directory")
    if Path.cwd().is_relative_to(target) or target.is_mount():
        raise RunError(f"{target} is in use as the working directory or a mount point; choose a subdirectory")
    if not os.access(target, os.W_OK):
        raise RunError(f"cannot write {target}: it is read-only")
    entries = sorted(target.iterdir())
    try:
        manifest = json.loads((target / MANIFEST).read_bytes())
        existing_kind, managed_names = manifest["kind"], {MANIFEST, *manifest["files"]}
    except OSError, ValueError, LookupError, TypeError:
        if entries:
            names = format_names([entry.name for entry in entries], 3)
            raise RunError(
                f"{target} contains files that embinterp did not write ({names}); choose a new directory"
            ) from None
        return []
    if existing_kind != kind:
        raise RunError(
            f"{target} contains an earlier {existing_kind}, which this {kind} would replace; "
            "choose another directory"
        )
    return [entry for entry in entries if entry.name not in managed_names]


def _publish_directory(staging: Path, target: Path, kind: str) -> None:
    names = sorted(entry.name for entry in staging.iterdir())
    (staging / MANIFEST).write_text(json.dumps({"kind": kind, "files": names}), encoding="utf-8")
    for file in filter(Path.is_file, staging.iterdir()):
        with file.open("r+b") as stream:
            os.fsync(stream.fileno())
    for entry in _list_user_files(target, kind):
        if entry.name in names:
            raise RunError(f"embinterp did not write {entry}; move it, or choose another directory")
        if entry.is_dir() and not entry.is_symlink():
            shutil.copytree(entry, staging / entry.name, symlinks=True)
        else:
            shutil.copy2(entry, staging / entry.name, follow_symlinks=False)
    if not target.exists():
        staging.rename(target)
        return
    shutil.copymode(target, staging)
    if not _exchange_directories(staging, target):
        _replace_in_two_steps(staging, target)


def _exchange_directories(first: Path, second: Path) -> bool:
    """Swap two directories atomically. Return False if the platform or file system does not support it."""
    if os.name != "posix":
        return False
    libc, paths = ctypes.CDLL(None), (os.fsencode(first), os.fsencode(second))
    if hasattr(libc, "renameat2"):
        return libc.renameat2(_AT_FDCWD, paths[0], _AT_FDCWD, paths[1], _RENAME_EXCHANGE) == 0
    return hasattr(libc, "renamex_np") and libc.renamex_np(*paths, _RENAME_EXCHANGE) == 0


def _replace_in_two_steps(staging: Path, target: Path) -> None:
    """Replace `target` with two renames. A kill between them leaves it intact as `TARGET.earlier-*`."""
    backup = target.with_name(f"{target.name}.earlier-{secrets.token_hex(4)}")
    try:
        target.rename(backup)
        staging.rename(target)
    finally:
        if not target.exists():
            backup.rename(target)
    shutil.rmtree(backup, ignore_errors=True)
