"""The format of every saved file: a zip archive of NumPy arrays with a JSON header, without pickle."""

import json
import lzma
import tokenize
import zipfile
import zlib
from collections import defaultdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from embinterp.utils.atomic_write import create_file_atomically
from gnn_explain.errors import InputError

File = str | PathLike[str]

# `zipfile` raises RuntimeError for the encryption flag and for an unknown compression method, and NumPy
# raises SyntaxError or TokenError for an array header that does not parse.
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    tokenize.TokenError,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


def read_npz(path: File) -> dict[str, np.ndarray]:
    """Return the arrays of a `.npz` file by name.

    Raises
    ------
    InputError
        If `path` cannot be opened, is damaged, is not a `.npz` file, or contains a pickle.
    """
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            return {name.removesuffix(".npy"): _read_member(archive, name) for name in archive.namelist()}
    except _CORRUPTION_ERRORS as error:
        raise InputError(f"{path} is damaged or is not a .npz file; pickles are never opened") from error


def _read_member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # `zipfile` verifies the checksum only at the end of the member.
            raise ValueError(f"{name} is longer than its header declares")
    return array


def write_archive(path: File, kind: str, content: Any, version: int = 1) -> None:
    """Write nested dictionaries, lists, tuples, scalars and arrays atomically, labeled with `kind`."""
    arrays_by_dtype: dict[str, list[np.ndarray]] = defaultdict(list)

    def encode(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            value = value.detach().cpu().numpy()
        if isinstance(value, np.ndarray):  # One zip member per dtype keeps thousands of arrays fast.
            arrays_by_dtype[value.dtype.name].append(value.ravel())
            return {"array": value.dtype.name, "shape": value.shape}
        if isinstance(value, dict):
            return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
        if isinstance(value, tuple):
            return {"tuple": [encode(item) for item in value]}
        if isinstance(value, list):
            return [encode(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    header = json.dumps({"kind": kind, "version": version, "content": encode(content)}).encode()
    members: dict[str, Any] = {name: np.concatenate(arrays) for name, arrays in arrays_by_dtype.items()}
    check_replaceable(path, kind)
    with create_file_atomically(path) as staging_path, staging_path.open("wb") as file:
        np.savez(file, allow_pickle=False, header=np.frombuffer(header, np.uint8), **members)


def check_replaceable(path: File, kind: str) -> None:
    """Raise `InputError` if `path` is a non-empty file other than an archive of this `kind`."""
    path = Path(path).expanduser()
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            # The header is the first member, and is not compressed.
            if json.dumps({"kind": kind})[:-1].encode() not in file.read(512):
                raise InputError(f"{path} exists, and holds something other than {kind}; choose another file")


def read_archive(path: File, kind: str) -> Any:
    """Return the content of a version 1 archive, with every tensor as a NumPy array."""
    return read_versioned_archive(path, kind, max_version=1)[0]


def read_versioned_archive(path: File, kind: str, max_version: int) -> tuple[Any, int]:
    """Return the content and the version that were passed to `write_archive`."""
    members = read_npz(path)
    offsets: dict[str, int] = defaultdict(int)

    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return [decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "tuple" in value:
            return tuple(decode(value["tuple"]))
        if "dict" in value:
            return dict(decode(value["dict"]))
        dtype_name, start = value["array"], offsets[value["array"]]
        offsets[dtype_name] += int(np.prod(value["shape"]))
        return members[dtype_name][start : offsets[dtype_name]].reshape(value["shape"])

    try:
        header = json.loads(members["header"].tobytes())
        actual_kind, version = header["kind"], int(header["version"])
        if actual_kind == kind and version <= max_version:
            return decode(header["content"]), version
    except _CORRUPTION_ERRORS as error:
        raise InputError(f"{path} is damaged, or was not saved by gnn_explain") from error
    if actual_kind != kind:
        raise InputError(f"{path} holds {actual_kind}, not {kind}")
    raise InputError(f"{path} has the newer format version {version}: upgrade embinterp")
