"""Opening, decompressing and decoding an input file."""

import bz2
import gzip
import io
import json
import lzma
import os
import re
import sys
import unicodedata
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, TypeGuard

import numpy as np

from embinterp.errors import EmbinterpError, InputError, SettingsError
from embinterp.read import limits
from embinterp.read.ambiguity import AmbiguousInputError, Reading
from embinterp.utils.escaping import escape_control_characters
from embinterp.utils.formatting import format_names

_MAX_COMPARED_NAMES = 20_000
_BLOCK_SIZE = 1 << 20
_MAX_QUOTED_LENGTH = 1 << 17
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_UNSUPPORTED_SIGNATURES = {
    rb"\x80[\x02-\x05]": "a pickle, which is never opened because it can run code; save it as text",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a zip archive or an .xls workbook; unpack it, or save it as CSV",
    rb"(?s).{257}ustar[\x00 ]": "a tar archive; unpack it",
    rb"MATLAB \S+ MAT|\x89HDF": "a MATLAB or HDF5 file; save its matrix with scipy.sparse.save_npz",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the data with `git lfs pull`",
    rb"(?i)\s*<(!doctype html|html)\b": "a web page; download the raw file",
}


@dataclass(eq=False)
class InputFile:
    """A file's decompressed content, or only a name for an in-memory object.

    Parsers append to `notes` for the graph's summary, and record their decisions in `details` for `check`.
    """

    name: str
    data: bytes = b""
    encoding: str = "utf-8"
    location_unit: str = "line"
    directory: Path | None = None
    is_worksheet: bool = False
    notes: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.is_file = bool(self.data or self.directory)

    @property
    def suffix(self) -> str:
        """The lower-case extension, without the dot and any compression extension."""
        return Path(re.sub(r"\.(gz|bz2|xz)$", "", self.name.lower())).suffix[1:]

    def build_error(self, message: str, line: Any = None) -> InputError:
        location = self.name if line is None else f"{self.name}, {self.location_unit} {line}"
        return InputError(f"{location}: {message}")

    def build_ambiguity_error(self, problem: str, readings: list[Reading], line: Any = None) -> InputError:
        return AmbiguousInputError(str(self.build_error(problem, line)), readings)

    def add_note(self, note: str) -> None:
        self.notes.append(note)

    def add_count_note(self, count: int | np.integer, noun: str, phrase: str) -> None:
        if count:
            self.add_note(f"{format_count(count, noun)} {phrase}")

    def add_similarity_note(self, names: list[str], noun: str) -> None:
        """Note the `names` that may be typing errors, such as `Oslo`, `OSLO` and `Oslo.`."""
        if "".join(names := names[:_MAX_COMPARED_NAMES]).isascii():
            names = [name for name in names if len(name) > 2 and not name.isdecimal()]
        keys = [unicodedata.normalize("NFKC", name).casefold().rstrip(".") for name in names]
        if len(counts := Counter(keys)) < len(keys):
            similar = sorted((key, name) for key, name in zip(keys, names, strict=True) if counts[key] > 1)
            self.add_note(f"similar {noun} kept apart ({format_names([name for _, name in similar], 4)})")

    @contextmanager
    def wrap_errors(self, format_name: str) -> Iterator[None]:
        """Convert any exception that a parsing library raises on damaged input to `InputError`."""
        try:
            yield
        except EmbinterpError:
            raise
        except Exception as error:
            cause = escape_control_characters(str(error)[:200])
            raise self.build_error(f"not valid {format_name}: {cause}") from error

    def read_blocks(self, quote: str = "") -> Iterator[str]:
        """Yield the text in blocks of complete lines, never split between a pair of `quote` characters."""
        with self._open_text() as stream:
            while block := stream.read(_BLOCK_SIZE):
                lines = [block + self._read_line(stream)]
                is_quoted, length = quote and quote in lines[0] and lines[0].count(quote) % 2, 0
                while is_quoted and length < _MAX_QUOTED_LENGTH and (line := self._read_line(stream)):
                    lines.append(line)
                    is_quoted, length = not line.count(quote) % 2, length + len(line)
                yield self._validate_text("".join(lines if lines[-1].endswith("\n") else [*lines, "\n"]))

    def read_text(self, length: int = -1) -> str:
        """Return the text, or its first `length` characters."""
        with self._open_text() as stream:
            return self._validate_text(stream.read(length))

    def read_json(self) -> Any:
        """Return the JSON document or, for JSON Lines, the list of documents."""
        text = self.read_text()
        is_record = self.suffix in ("jsonl", "ndjson") and text.startswith("{")
        if is_record or re.match(r"\s*(\{.*\}|\[.*\])[ \t]*\n\s*[{\[]", text):
            text = "[" + re.sub(r"(?<=[}\]])(?=[ \t]*\n\s*[{\[])", ",", text) + "]"
        with self.wrap_errors("JSON"):
            try:
                return json.loads(text)
            except RecursionError:
                raise self.build_error("nested deeper than the limit of the JSON parser") from None
            except json.JSONDecodeError as error:
                raise self.build_error(f"not valid JSON: {error.msg}", error.lineno) from None

    @contextmanager
    def _open_text(self) -> Iterator[IO[str]]:
        for signature, description in _UNSUPPORTED_SIGNATURES.items():
            if re.match(signature, self.data[:512]):
                raise self.build_error(f"this is {description}")
        try:
            stream = io.TextIOWrapper(buffer := io.BytesIO(self.data), self.encoding)
        except LookupError:
            raise SettingsError(f"unknown --encoding {self.encoding!r}") from None
        try:
            yield stream
        except UnicodeError as error:
            # The exception's offset refers to the most recently read chunk.
            offset = buffer.tell() - len(getattr(error, "object", b"")) + getattr(error, "start", 0)
            message = f"not {self.encoding} text; pass its --encoding, such as cp1252 or utf-16"
            raise self.build_error(message, self.data.count(b"\n", 0, offset) + 1) from None

    def _validate_text(self, text: str) -> str:
        if "\0" in text:
            raise self.build_error("contains NUL bytes; if it is text, pass its --encoding, such as utf-16")
        return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")  # concatenated files keep their BOMs

    def _read_line(self, stream: IO[str]) -> str:
        if len(line := stream.readline(limits.MAX_LINE_LENGTH + 1)) > limits.MAX_LINE_LENGTH:
            raise self.build_error(f"a line is longer than the limit of {limits.MAX_LINE_LENGTH >> 20} MiB")
        return line


def is_path(value: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(value, str | os.PathLike)


def open_input(path: str | os.PathLike[str], encoding: str) -> InputFile:
    """Read a file, or standard input for `-`, and decompress gzip, bz2 or xz content."""
    name = "standard input" if path == "-" else escape_control_characters(os.fspath(path))
    try:
        if path == "-":
            data = _read_stream(sys.stdin.buffer, name)
        elif (path := Path(path).expanduser()).is_dir() and any(path.rglob("*.parquet")):
            return InputFile(name, directory=path)
        else:
            with path.open("rb") as stream:
                size = os.fstat(stream.fileno()).st_size
                limits.check_size(name, size, size)
                data = stream.read() if size else _read_stream(stream, name)
    except EmbinterpError:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None
    for signature, decompress in _DECOMPRESSORS.items():
        if re.match(signature, data):
            compressed = io.BytesIO(data)
            try:
                return InputFile(name, _read_stream(decompress(compressed), name, compressed), encoding)
            except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                raise InputError(f"{name}: the compressed data is damaged or truncated ({error})") from None
    return InputFile(name, data, encoding)


def _read_stream(stream: IO[bytes], name: str, compressed: IO[bytes] | None = None) -> bytes:
    content = io.BytesIO()
    while block := stream.read(_BLOCK_SIZE):
        content.write(block)
        limits.check_size(name, content.tell(), (compressed or content).tell())
    return content.getvalue()


def quote_value(value: object) -> str:
    """Quote an input value for a message, truncated to 60 characters."""
    return repr(text if len(text := str(value)) <= 60 else text[:57] + "...")


def format_count(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
