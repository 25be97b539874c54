"""Adjacency and biadjacency matrices: `.npz` archives, Matrix Market files and in-memory matrices."""

import io
import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.read import limits
from embinterp.read.ambiguity import Reading
from embinterp.read.edge_list import EdgeList, merge_ids
from embinterp.read.input_file import InputFile
from embinterp.read.options import ParseOptions, is_unweighted

_BANNER = re.compile(r"\s*%+\s*MatrixMarket\s+matrix\s+(\w+)\s+([\w-]+)\s+([\w-]+).*\n(?:\s*%.*\n)*+", re.I)
ID_KEYS = ("node_names", "IDs")


def is_npz(file: InputFile) -> bool:
    return file.data.startswith(b"PK\x03\x04") and b".npy" in file.data[:300]


class NpzArchive:
    """An open archive. Object arrays are pickles, and raise `InputError`."""

    def __init__(self, file: InputFile) -> None:
        self.file = file
        if not is_npz(file):
            raise file.build_error("not an .npz archive")
        with file.wrap_errors(".npz"):
            self._arrays = np.load(io.BytesIO(file.data), allow_pickle=False)
            size = sum(member.file_size for member in self._arrays.zip.infolist())
        limits.check_size(file.name, size, len(file.data))

    def __contains__(self, key: str) -> bool:
        return key in self._arrays.files

    def get_array(self, *keys: str) -> NDArray[Any] | None:
        """Return the array of the first of `keys` that is present."""
        with self.file.wrap_errors(".npz"):
            return next((np.asarray(self._arrays[key]) for key in keys if key in self), None)

    def get_matrix(self, *prefixes: str) -> Any:
        """Return the sparse matrix whose keys have one of `prefixes`, or None. It is square by default."""
        prefix = next((prefix for prefix in prefixes if f"{prefix}indptr" in self), None)
        with self.file.wrap_errors(".npz"):
            if "" in prefixes and "format" in self:
                matrix = sparse.load_npz(io.BytesIO(self.file.data))
            elif prefix is not None:
                arrays = tuple(self._arrays[prefix + key] for key in ("data", "indices", "indptr"))
                shape = self._arrays.get(f"{prefix}shape", [len(arrays[2]) - 1] * 2)
                matrix = sparse.csr_array(arrays, shape=tuple(shape))
            else:
                return None
            if hasattr(matrix, "check_format"):
                matrix.check_format(full_check=True)  # SciPy's kernels do not check bounds
        return matrix

    def get_names(self, count: int, keys: tuple[str, ...] = ID_KEYS) -> list[str]:
        """Return the `count` distinct names stored under one of `keys`, or else integers from 0."""
        if (array := self.get_array(*keys)) is None:
            return list(map(str, range(count)))
        with self.file.wrap_errors(".npz"):
            names = [name.strip() for name in array.astype(str).ravel().tolist()]
        if not len(names) == len(set(names)) == count:
            raise self.file.build_error(f"{' or '.join(keys)} must have {count:,} distinct names")
        return names


def convert_matrix(
    file: InputFile, matrix: Any, options: ParseOptions, row_ids: Any = None, column_ids: Any = None
) -> EdgeList:
    """Convert a sparse matrix. Rows and columns without ids are numbered from 0."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise file.build_error(f"expected a real matrix, got {matrix.dtype} of shape {matrix.shape}")
    limits.check_declared_counts(file.name, max(matrix.shape), matrix.nnz)
    entries, (n_rows, n_columns), is_bipartite = matrix.tocoo(), matrix.shape, options.get("bipartite")
    row_ids = row_ids or list(map(str, range(n_rows)))
    column_ids = column_ids or list(map(str, range(n_columns)))
    endpoints: Any = np.column_stack(entries.coords)
    ids, is_square = row_ids, row_ids == column_ids or set(row_ids) == set(column_ids)
    if not is_square and is_bipartite is None and not set(row_ids).isdisjoint(column_ids):
        is_bipartite = any(all(map(str.isdecimal, labels)) for labels in (row_ids, column_ids))
        if is_bipartite and not file.is_file:  # it could be a feature matrix that was passed by mistake
            problem = f"an adjacency matrix must be square, but the shape is {matrix.shape}"
            raise file.build_ambiguity_error(problem, [Reading("a biadjacency matrix", {"bipartite": True})])
    if is_bipartite:
        ids = [f"left:{id_}" for id_ in row_ids] + [f"right:{id_}" for id_ in column_ids]
        endpoints = endpoints + np.array([0, n_rows])
    elif row_ids != column_ids:
        ids, endpoints = merge_ids(ids := row_ids + column_ids, endpoints + np.array([0, n_rows]), ids)
    if is_unweighted(options) or ((entries.data == 1).all() and "min_weight" not in options):
        return EdgeList(file, ids, endpoints[entries.data != 0], is_bipartite=bool(is_bipartite))
    file.add_note("weights from the matrix")
    return EdgeList(file, ids, endpoints, entries.data.astype(np.float64), is_bipartite=bool(is_bipartite))


def read_matrix_market(file: InputFile, options: ParseOptions) -> EdgeList:
    from scipy.io import mmread

    text = file.read_text() + "\n"
    if not (banner := _BANNER.match(text)):
        raise file.build_error("a Matrix Market file starts with `%%MatrixMarket matrix coordinate ...`", 1)
    layout, field, symmetry = map(str.lower, banner.groups())
    n_header_lines, body = banner[0].count("\n"), text[banner.end() :].encode(errors="replace")
    # SciPy stops at the first character that does not fit the type, so that 1,5 or 1.5 could become 1.
    if invalid := body.translate(None, b"0123456789.eE+- \t\n")[:1]:
        line = n_header_lines + body.count(b"\n", 0, body.index(invalid)) + 1
        raise file.build_error(f"{invalid.decode(errors='replace')!r} is not part of a number", line)
    size_comment = re.search(r"% *(\d+ \d+ (\d{1,12}))\s*\Z", banner[0])
    if size_comment and int(size_comment[2]) == body.strip().count(b"\n") + 1:  # as in the Network Repository
        n_header_lines, body = n_header_lines - 1, size_comment[1].encode() + b"\n" + body
    sizes = body.lstrip()[:200].partition(b"\n")[0].split()
    if len(sizes) != (3 if layout == "coordinate" else 2) or not all(map(bytes.isdigit, sizes)):
        raise file.build_error("expected the size line `rows columns entries`", n_header_lines + 1)
    n_rows, n_columns, *declared_count = map(int, sizes)
    n_entries = declared_count[0] if declared_count else n_rows * n_columns // 2
    limits.check_declared_counts(file.name, max(n_rows, n_columns), n_entries)
    if n_entries > len(body):
        raise file.build_error(f"declares {n_entries:,} entries, but is truncated")
    if not n_rows or not n_columns or (n_rows != n_columns and symmetry != "general"):
        raise file.build_error(f"a {symmetry} matrix cannot have the shape {n_rows, n_columns}")
    is_triangle = (layout, symmetry) == ("coordinate", "symmetric")
    field = "real" if field.endswith("integer") else field
    header = f"%%MatrixMarket matrix {layout} {field} {'general' if is_triangle else symmetry}\n"
    header += "%\n" * (n_header_lines - 1)  # keeps the line numbers in SciPy's errors
    with file.wrap_errors("Matrix Market"):
        matrix = sparse.coo_array(mmread(io.BytesIO(header.encode() + body), spmatrix=False))
    row_ids, column_ids = (list(map(str, range(1, size + 1))) for size in matrix.shape)
    edges = convert_matrix(file, matrix, options, row_ids, column_ids)
    return replace(edges, directed=False if is_triangle else None)


def read_npz(file: InputFile, options: ParseOptions) -> EdgeList:
    archive = NpzArchive(file)
    if (matrix := archive.get_matrix("adj_", "adj_matrix.", "")) is not None:
        ids = archive.get_names(matrix.shape[0]) if any(key in archive for key in ID_KEYS) else None
        return convert_matrix(file, matrix, options, ids, ids if len(set(matrix.shape)) == 1 else None)
    if (array := archive.get_array("edges", "edge_index")) is None:
        raise file.build_error("has no sparse matrix and no `edges`; save it with scipy.sparse.save_npz")
    endpoints = array if "edges" in archive and array.shape[1:] == (2,) else array.T
    if endpoints.shape[1:] != (2,) or array.dtype.kind not in "iu" or not array.size or array.min() < 0:
        raise file.build_error(f"expected pairs of node indices, got {array.dtype} of shape {array.shape}")
    node_array = archive.get_array(*ID_KEYS, "labels", "x")
    n_nodes = max(int(array.max()) + 1, len(node_array) if node_array is not None and node_array.ndim else 0)
    limits.check_declared_counts(file.name, n_nodes, len(endpoints))
    weights = None if is_unweighted(options) else archive.get_array("edge_weight", "weights")
    if weights is not None:
        if weights.shape != (len(endpoints),) or weights.dtype.kind not in "biuf":
            raise file.build_error(f"expected {len(endpoints):,} numeric weights, got {weights.shape}")
        file.add_note("weights from the archive")
        weights = weights.astype(np.float64)
    return EdgeList(file, archive.get_names(n_nodes), endpoints.astype(np.int32), weights)
