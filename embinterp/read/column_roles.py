"""The roles of a table's columns: endpoints, weights, or the cells of a matrix.

`ColumnProfile` gathers the evidence on a column once. Each `list_*` function returns the readings that fit
the evidence: the caller proceeds if there is one, and raises `AmbiguousInputError` if there are several.
"""

import re
from functools import cached_property
from itertools import combinations

import numpy as np

from embinterp.read import column_names
from embinterp.read.ambiguity import Reading
from embinterp.read.cells import list_distinct, pc
from embinterp.read.column_names import find_node_types, get_stem, is_index_name, is_weight_name, split_words
from embinterp.read.delimited.framing import is_sequential
from embinterp.read.delimited.numbers import is_missing, is_number
from embinterp.read.options import ParseOptions, get_default_weight_names, has_explicit_layout, is_unweighted
from embinterp.read.table import Table

MAX_EDGE_COLUMNS = 8
"""A wider table needs a header or options that identify its endpoints."""

_SAMPLE_SIZE = 2_000
_MIN_EVIDENCE_ROWS = 8  # in fewer rows, integer columns overlap or are unique by coincidence
_MIN_INTEGER_SIMILARITY = 0.6
_MIN_TEXT_SIMILARITY = 0.1
_ROW_KEY_STEMS = ("id", "index", "edge", "row", "no", "key", "link", "interaction", "relationship")
_TIME_UNITS = ("ts", "day", "week", "month", "hour", "step", "timestep", "period", "snapshot")
_DATE = re.compile(r"(\d{4}-\d\d?-\d\d?|\d\d?[/.]\d\d?[/.]\d{4}|\d\d?:\d\d:\d\d)\b.*|\d{4}-\d\d-\d\dT.*")
_TIME_NUMBER = re.compile(r"([3-9]\d{8}|[12]\d{9})(\d{3}){0,3}(\.\d*)?|(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")


class ColumnProfile:
    """The evidence on one column, computed on demand from its name and an evenly spaced sample of rows."""

    def __init__(self, table: Table, index: int) -> None:
        self.table, self.index, self.name = table, index, table.names[index]
        self.words = split_words(self.name) if table.has_header else ()
        self.stem = get_stem(self.name) if table.has_header else ""

    @cached_property
    def head(self) -> list[str]:
        return [cell for cell in self.table.sample_column(self.index) if not is_missing(cell)]

    @cached_property
    def values(self) -> set[str]:
        selection = slice(None, None, len(self.table) // _SAMPLE_SIZE + 1)
        return set(list_distinct(self.table.get_texts(self.index, selection))) - {""} if self.head else set()

    @cached_property
    def is_numeric(self) -> bool:
        return self.table.is_numeric(self.index)

    @cached_property
    def may_be_weight(self) -> bool:
        """Whether at least half of the values are numbers. The others are then errors, and not ignored."""
        return 2 * sum(map(is_number, self.head)) >= len(self.head) > 0

    @cached_property
    def integers(self) -> np.ndarray | None:
        """The distinct sampled values in ascending order, if the column holds integers."""
        if not self.head or not all(map(str.isdecimal, self.head)):
            return None
        return np.sort([float(value) for value in self.values if value.isdecimal()] or [0.0])

    @cached_property
    def is_key(self) -> bool:
        """Whether every row has a different value."""
        if len(set(self.head)) < min(len(self.table), 100):
            return False
        return len(pc.unique(self.table.get_texts(self.index))) == len(self.table)

    @cached_property
    def has_time_numbers(self) -> bool:
        """Whether the values are Unix times from 1980 on, in seconds to nanoseconds, or YYYYMMDD dates."""
        return sum(map(bool, map(_TIME_NUMBER.fullmatch, self.head))) > 0.9 * len(self.head)

    @cached_property
    def is_time(self) -> bool:
        has_time_name = not {*column_names.TIMES, *_TIME_UNITS}.isdisjoint((self.stem, *self.words[-1:]))
        return has_time_name or (bool(self.head) and all(map(_DATE.fullmatch, self.head)))

    @property
    def is_edge_attribute(self) -> bool:
        """Whether the column is an index, a quantity, a time or a relation type, and so not an endpoint."""
        is_named = self.stem in (*column_names.MEASURES, "relation") or is_weight_name(self.name)
        return is_named or is_index_name(self.name) or self.is_time

    def compute_similarity(self, other: ColumnProfile) -> float:
        """Return the Jaccard index of the columns' values, or of their integer ranges if that is higher."""
        similarity = len(self.values & other.values) / max(1, len(self.values | other.values))
        if self.integers is None or other.integers is None:
            return similarity
        lows, highs = zip(self.integers[[0, -1]], other.integers[[0, -1]], strict=True)
        return max(similarity, (min(highs) - max(lows) + 1) / (max(highs) - min(lows) + 1))

    def count_loops(self, other: ColumnProfile) -> int:
        """Return the number of first rows in which the columns have equal values."""
        return sum(map(str.__eq__, self.head, other.head, strict=False))

    def shares_ids_with(self, other: ColumnProfile) -> bool:
        threshold = _MIN_INTEGER_SIMILARITY if self.is_numeric else _MIN_TEXT_SIMILARITY
        return self.compute_similarity(other) >= threshold


_Pair = tuple[ColumnProfile, ColumnProfile]
MATRIX_READING = Reading("a matrix with a row and a column for each node", {"format": "matrix"})


def describe_endpoints(table: Table, source: int, target: int) -> Reading:
    first, second = (repr(table.names[i]) if table.has_header else table.names[i] for i in (source, target))
    # A column name takes precedence over a column number, so numeric names are passed as they are.
    by_name = any(name in (str(source + 1), str(target + 1)) for name in table.names)
    first_value, second_value = (table.names[i] if by_name else i + 1 for i in (source, target))
    return Reading(f"edges from {first} to {second}", {"source": first_value, "target": second_value})


def list_readings(table: Table, profiles: list[ColumnProfile], options: ParseOptions) -> list[Reading]:
    """Return the readings of `table`, as a matrix or as edges between two columns, that fit the evidence."""
    if options.get("format") == "matrix":
        return [MATRIX_READING]
    pairs = _list_endpoint_pairs(table, profiles, options)
    readings = [describe_endpoints(table, source.index, target.index) for source, target in pairs]
    is_explicit = has_explicit_layout(options) or options.get("weight", "none") != "none"
    is_matrix = False if is_explicit else _detect_matrix(table, profiles)
    return [MATRIX_READING] if is_matrix else readings + [MATRIX_READING] * (is_matrix is None)


def _list_endpoint_pairs(table: Table, profiles: list[ColumnProfile], options: ParseOptions) -> list[_Pair]:
    values = {name: options.get(name, "none") for name in ("source", "target", "weight")}
    selected = {k: profiles[table.resolve_column(v, f"--{k}")] for k, v in values.items() if v != "none"}
    source, target = selected.get("source"), selected.get("target")
    if source and source is target:
        raise table.file.build_error("--source and --target name the same column")
    if source and target:
        return [(source, target)]
    free = [x for x in profiles[:60] if x not in selected.values() and x.name.lower() != "weight"]
    if len(free) < (1 if source or target else 2):
        raise table.file.build_error(f"an edge needs two columns of nodes, got {table.names[:5]}")
    candidates = [column for column in free if not column.is_edge_attribute] if len(free) > 2 else free
    if len(candidates) < 2:  # prefer a column that is excluded only by its values, as dates may be nodes
        ranked = sorted(free, key=lambda column: (column not in candidates, is_index_name(column.name)))
        candidates = sorted(ranked[:2], key=lambda column: column.index)
    indices = [column.index for column in candidates]
    if partner := source or target:
        stems = column_names.TARGETS if source else column_names.SOURCES
        index = column_names.find_column(table.names, stems, indices)
        others = [column for column in candidates if column.stem not in _ROW_KEY_STEMS] or candidates
        other = others[0] if index is None else profiles[index]
        return [(partner, other) if source else (other, partner)]
    if table.has_header and (named := column_names.find_endpoint_names(table.names, indices)):
        pair = profiles[named[0]], profiles[named[1]]
        if pair[0].stem != "start" or not pair[0].has_time_numbers:
            return [pair]
    if len(candidates) == 2 or ("format" in options and not table.has_header):
        return [(candidates[0], candidates[1])]
    return _compare_endpoint_pairs(table, candidates)


def _compare_endpoint_pairs(table: Table, candidates: list[ColumnProfile]) -> list[_Pair]:
    """Compare the first two of three or more `candidates`, which are the default, with the other pairs."""
    first, second, third = candidates[:3]
    leading, following = (first, second), (second, third)
    if find_node_types(first.name, second.name):
        return [leading]
    indices = [column.index for column in candidates if table.has_header]
    if named := column_names.find_name_pair(table.names, indices, column_names.SYMMETRIC_AFFIXES):
        pair = candidates[indices.index(named[0])], candidates[indices.index(named[1])]
        if indices.index(min(named)) < 2:
            return [pair]
        return [leading] if first.shares_ids_with(second) and not first.is_key else [leading, pair]

    # Text columns do not share values by coincidence, unless they hold few categories.
    leading_similarity = first.compute_similarity(second)
    min_size = min(len(first.values), len(second.values)) / 2
    text_columns = [x for x in candidates[:6] if not x.is_numeric and len(x.values) >= min_size]
    best = max(combinations(text_columns, 2), key=lambda x: x[0].compute_similarity(x[1]), default=leading)
    if best[0].compute_similarity(best[1]) > max(_MIN_TEXT_SIMILARITY, 2 * leading_similarity):
        return [best]
    is_self_reference = not set(column_names.RELATIVES).isdisjoint((second.stem, *second.words))
    if is_self_reference or (leading_similarity > 0 and not first.is_numeric):
        return [leading]

    if "id" in first.words and first.is_key and not second.is_numeric and second.stem == "name":
        return [(first, column) for column in candidates[1:6]]  # a table of nodes that refer to other nodes

    # A key or a time may precede the endpoints.
    if find_node_types(second.name, third.name) and first.is_key:
        return [following]
    if first.stem in _ROW_KEY_STEMS and first.is_key:
        are_endpoints = second.shares_ids_with(third) or not (second.is_numeric or third.is_numeric)
        return [following] if are_endpoints else [leading, following]
    if _may_precede_endpoints(first, second, third):
        return [leading, following]
    if len(table) < _MIN_EVIDENCE_ROWS:
        return [leading]
    are_integers = second.integers is not None and third.integers is not None
    may_hold_ids = are_integers or (not third.is_numeric and len(third.values) > 4)
    is_time = first.has_time_numbers or (first.is_numeric and first.integers is None)
    is_foreign = not leading_similarity and (first.is_key or (is_time and not second.has_time_numbers))
    has_id_name = "id" in third.words and first.is_key and not first.shares_ids_with(second)
    if (is_foreign and may_hold_ids) or has_id_name:
        return [leading, following]
    triples = [(second, third, first), (first, third, second)]
    if len(candidates) > 3 and (first.is_key or second.is_key or second.has_time_numbers):
        triples.append((third, candidates[3], second))
    if leading_similarity and not first.is_key and not first.count_loops(second):
        triples = [x for x in triples if 20 * x[0].count_loops(x[1]) <= len(first.head) or x[2] is second]
    return [leading, *(triple[:2] for triple in triples if _is_alternative_pair(*triple))]


def _may_precede_endpoints(first: ColumnProfile, left: ColumnProfile, right: ColumnProfile) -> bool:
    """Return whether `left` and `right` form a simple graph on integers, and `first` is a key or a time."""
    if left.integers is None or right.integers is None or len(first.head) < 3 or left.count_loops(right):
        return False
    if left.values.isdisjoint(right.values):
        return False
    if first.values.isdisjoint(left.values | right.values):
        times = np.unique([0] if first.integers is None else first.integers.clip(max=2**53)).astype(int)
        are_years = 1900 < times[0] < times[-1] < 2100
        are_ticks = len(times) > 2 and np.gcd.reduce(times) >= 5
        is_time = not left.has_time_numbers and (first.has_time_numbers or are_years or are_ticks)
        return first.is_key or is_time
    if not is_sequential(first.head) or not len(first.head) == len(left.head) == len(right.head):
        return False
    # Weighted paths, rings and trees also number their rows. They have no self-loops, and unordered weights.
    keys, sources, targets = (np.array(column.head, dtype=float) for column in (first, left, right))
    is_ring_or_tree = left.is_key or (sources < keys).all() or (sources > keys).all()
    is_ordered = (sources < targets).all() and len(left.values & right.values) > 1 and not left.is_key
    return bool(first.count_loops(left) or not is_ring_or_tree or is_ordered)


def _is_alternative_pair(left: ColumnProfile, right: ColumnProfile, other: ColumnProfile) -> bool:
    """Return whether two integer columns have one id range that the default endpoint `other` does not fit."""
    if left.integers is None or right.integers is None or len(other.values) < 3:
        return False
    n_ids, similarity = min(len(left.values), len(right.values)), left.compute_similarity(right)
    if other.index < left.index and n_ids >= 4 and similarity >= 0.45:
        low, high = np.sort(np.concatenate([left.integers, right.integers]))[[0, -1]]
        if other.integers is None or np.mean((other.integers < low) | (other.integers > high)) >= 0.3:
            return True
    is_row_number = is_sequential(other.head) and other.index < left.index and not left.is_key
    is_misfit = is_row_number or other.compute_similarity(left) < 0.25
    return is_misfit and n_ids >= 20 and left.shares_ids_with(right)


def _detect_matrix(table: Table, profiles: list[ColumnProfile]) -> bool | None:
    """Return whether `table` is an adjacency or biadjacency matrix, or None if that is uncertain."""
    names, (first, *others) = table.names, profiles
    if len(table) > 1 and names[1:] not in (["0", "1"], ["1", "2"]) and has_symmetric_labels(table):
        return True
    if len(others) < 2 or find_node_types(*names[:2]):
        return False
    has_endpoint_names = table.has_header and column_names.find_endpoint_names(names, range(len(names)))
    has_known_names = table.has_header and any(map(column_names.is_header_word, names[1:3]))
    n_text_columns = sum(bool(column.head) and not column.is_numeric for column in others[:20])
    if has_endpoint_names or has_known_names or n_text_columns > len(others) // 5:
        return False
    is_square = len(table) == len(names) and first.is_numeric
    if is_square and not n_text_columns and is_adjacency_matrix(table.get_matrix(range(len(names)))):
        return True
    has_row_labels = not first.is_numeric and len(table) > 1 and first.is_key
    is_small = len(names) < 4 or len(table) * len(names) < 32
    if (others[0].head and not others[0].is_numeric) or (not has_row_labels and n_text_columns):
        return False
    if is_small and not has_row_labels:
        return None if _may_be_small_matrix(table, profiles) else False
    cells = [column.table.get_texts(column.index, slice(1000)).to_pylist() for column in others[:20]]
    zero_fractions = [sum(cell.strip("0.") == "" for cell in column) / len(column) for column in cells]
    if not has_row_labels:  # endpoint columns rarely have many zeros, or the same range as three more columns
        is_homogeneous = len(others) > 3 and all(map(others[0].shares_ids_with, others[1:4]))
        is_wide = len(names) > (max(MAX_EDGE_COLUMNS, len(table) * first.shares_ids_with(others[0])))
        is_sparse = min(zero_fractions[:2]) >= 0.2 and len(others[0].values) > 1
        return None if is_homogeneous or is_wide or is_sparse else False
    has_counts = len(others) > 3 and all(column.integers is not None for column in others[:20])
    is_count_matrix = np.mean(zero_fractions) >= 0.1 or has_counts
    if table.has_header and is_count_matrix and len(others) > (3 if names[0] else 2):
        return True
    return None if len(others) > 2 or (table.has_header and len(table) >= _MIN_EVIDENCE_ROWS) else False


def _may_be_small_matrix(table: Table, profiles: list[ColumnProfile]) -> bool:
    """Return whether numbers without a header give too many self-loops and zero weights to be edges."""
    columns = [column.head for column in profiles]
    if table.has_header or len(table) < 3 or len(set(map(len, columns))) > 1 or not profiles[0].is_numeric:
        return False
    if any(column.has_time_numbers for column in profiles):
        return False
    n_loops, n_rows = profiles[0].count_loops(profiles[1]), len(columns[0])
    n_dropped = sum(u == v or not w.strip("0.") for u, v, w in zip(*columns[:3], strict=True))
    if len(columns) == 3:  # a third column of 0 and 1 may label pairs, which are then not self-loops
        return n_dropped > n_loops > 0 and 2 * n_dropped >= n_rows > 3
    n_zero_columns = sum(any(not cell.strip("0.") for cell in column) for column in columns)
    return (n_dropped > 0 and n_zero_columns >= 3) or n_zero_columns >= 5


def has_symmetric_labels(table: Table) -> bool:
    """Return whether the first column holds the names of the other columns."""
    return len(table) == len(table.names) - 1 and set(table.names[1:]) == set(table.get_texts(0).to_pylist())


def is_adjacency_matrix(values: np.ndarray) -> bool:
    """Return whether `values` is an adjacency matrix, as opposed to a few edges that form a square table."""
    if values.ndim != 2 or not 3 <= len(values) == values.shape[1] or values.dtype.kind not in "biuf":
        return False
    is_hollow, is_symmetric = not values.diagonal().any(), np.array_equal(values, values.T)
    if len(values) == 3:
        return is_hollow and is_symmetric
    return is_hollow or is_symmetric or len(values) > 4 or bool(np.isin(values, (0, 1)).all())


def list_weight_columns(table: Table, others: list[ColumnProfile], options: ParseOptions) -> list[int]:
    """Return the columns among `others` that could be the weights."""
    if is_unweighted(options):
        return []
    if "weight" in options:
        return [table.resolve_column(options["weight"], "--weight")]
    for name in get_default_weight_names(options):
        if matches := [x.index for x in others if x.name.strip().casefold() == name.casefold()]:
            return matches[:1]
    if named := [column for column in others if is_weight_name(column.name) and column.is_numeric]:
        return [column.index for column in named]
    if [table.names[index] for index in table.data_columns] == ["0", "1", "2"]:  # pandas' default names
        return [column.index for column in others if column.is_numeric]
    if not others or others[0].index != 2 or (table.has_header and not table.has_comment_header):
        return []
    third = others[0]  # without a header row, the third column is the weight unless it is a time
    is_unnamed = not table.has_header or (len(table.names) == 3 and third.stem != "t")
    is_quantity = is_unnamed or third.stem in (*column_names.MEASURES, "w")
    is_time = third.is_time or third.has_time_numbers
    return [2] if is_quantity and third.may_be_weight and not is_time else []
