"""Conversions between Arrow arrays and Python or NumPy values.

`pyarrow.array` imports pandas, which takes longer than reading a small graph, so these functions use buffers.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
from numpy.typing import NDArray

pc: Any = pyarrow.compute  # its functions are generated at import time, so type checkers cannot see them

_N_THREADS = min(4, os.process_cpu_count() or 1)
_MIN_CELLS_PER_THREAD = 200_000


def from_offsets(data: bytes | bytearray, offsets: NDArray[np.int64]) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def from_strings(strings: Sequence[str], errors: str = "strict") -> pa.Array:
    joined = "".join(strings)
    sizes = map(len, strings if joined.isascii() else (text.encode(errors=errors) for text in strings))
    offsets = compute_offsets(np.fromiter(sizes, np.int64, len(strings)))
    return from_offsets(joined.encode(errors=errors), offsets)


def compute_offsets(sizes: NDArray[Any]) -> NDArray[np.int64]:
    """Return the start of each consecutive segment of `sizes`, followed by the end of the last one."""
    return np.cumulative_sum(sizes, dtype=np.int64, include_initial=True)


def from_numpy(values: NDArray[Any]) -> pa.Array:
    if values.dtype == bool:
        bits = np.packbits(values, bitorder="little")
        return pa.Array.from_buffers(pa.bool_(), len(values), [None, pa.py_buffer(bits)])
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values, values.dtype.newbyteorder("=")))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """Return a read-only view of a numeric or Boolean `array` without nulls."""
    if pa.types.is_boolean(array.type):
        return to_numpy(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array)


def take_cells(cells: pa.Array, indices: NDArray[np.integer]) -> pa.Array:
    return cells.take(from_numpy(indices))


def is_nonempty(cells: pa.Array) -> NDArray[np.bool_]:
    return to_numpy(pc.binary_length(cells)) > 0


def match_pattern(cells: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return to_numpy(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def list_distinct(cells: pa.Array) -> list[str]:
    return pc.unique(cells).to_pylist()


def encode_cells(cells: pa.Array | pa.ChunkedArray) -> tuple[list[str], NDArray[np.int32]]:
    """Return the distinct `cells` in order of first appearance, and each cell's index among them."""
    if not len(cells):
        return [], np.empty(0, dtype=np.int32)
    size = max(_MIN_CELLS_PER_THREAD, -(-len(cells) // _N_THREADS))
    slices = [cells[start : start + size] for start in range(0, len(cells), size)]
    parts = list(map_in_threads(_encode_slice, slices) if len(slices) > 1 else map(_encode_slice, slices))
    dictionary, codes = parts[0]
    if len(parts) > 1:  # encoding the concatenated dictionaries preserves the order of first appearance
        offset = len(dictionary)
        dictionary, (merged_codes,) = _encode_slice(pa.concat_arrays([part[0] for part in parts]))
        for part_dictionary, chunks in parts[1:]:
            codes += [merged_codes[offset:].take(chunk) for chunk in chunks]
            offset += len(part_dictionary)
    return dictionary.to_pylist(), np.concatenate(codes)


def _encode_slice(cells: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, list[NDArray[np.int32]]]:
    is_large = len(cells) >= _MIN_CELLS_PER_THREAD and all(map(str.isdecimal, cells[:100].to_pylist()))
    if is_large and pc.all(pc.ascii_is_decimal(cells)).as_py():  # integers hash faster, but `07` is not `7`
        is_exact = set(list_distinct(cells.filter(pc.starts_with(cells, "0")))) <= {"0"}
        cells = cells.cast(pa.int64()) if is_exact and pc.max(pc.binary_length(cells)).as_py() < 19 else cells
    encoded = pc.dictionary_encode(cells)
    chunks = encoded.chunks if isinstance(encoded, pa.ChunkedArray) else [encoded]
    return chunks[-1].dictionary.cast(pa.large_string()), [to_numpy(chunk.indices) for chunk in chunks]


def map_in_threads[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    with ThreadPoolExecutor(_N_THREADS) as executor:
        yield from executor.map(function, items, buffersize=2 * _N_THREADS)
