"""`read_communities`: the user's own node labels."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from embinterp.core.communities import Communities
from embinterp.core.graph import Graph
from embinterp.errors import InputError
from embinterp.read import node_table, node_tokens
from embinterp.read.cells import encode_cells, from_strings, list_distinct, match_pattern, take_cells
from embinterp.read.column_names import LABELS, find_column, get_stem
from embinterp.read.delimited.dialect import WHITESPACE
from embinterp.read.delimited.framing import has_unnamed_index
from embinterp.read.delimited.numbers import is_number
from embinterp.read.delimited.rows import Rows
from embinterp.read.input_file import InputFile, is_path, quote_value
from embinterp.read.matrices import NpzArchive
from embinterp.read.node_tokens import NodeTokens, format_value, is_collection, split_list_cells
from embinterp.read.table import Table
from embinterp.utils.formatting import format_names

_SAMPLE_SIZE = 500
_TRUE = r"1|1\.0|(?i:true)"
_FALSE = r"|0|0\.0|(?i:false)"


def read_communities(labels: object, graph: Graph, *, encoding: str = "utf-8") -> Communities:
    """Read reference communities, and match them to a graph's nodes by id.

    Parameters
    ----------
    labels
        A file, a mapping or pandas Series from nodes to labels, a data frame, a NetworkX graph with node
        attributes, a collection of node sets, or a `Communities`.
    graph
        The graph whose nodes are labeled.
    encoding
        The encoding of a text file.

    Returns
    -------
    Communities
        With names in sorted order. Its `notes` name the nodes that either input lacks.

    Raises
    ------
    InputError
        If the input is invalid, or labels no node of `graph`.

    Examples
    --------
    >>> from embinterp.read import read_graph
    >>> communities = read_communities({"a": "x", "b": ["x", "y"]}, read_graph([("a", "b"), ("b", "c")]))
    >>> communities.names, communities.notes
    (['x', 'y'], ("1 node without a label ('c')",))
    """
    if isinstance(labels, Communities):
        if (n_rows := labels.membership.shape[0]) != graph.n_nodes:
            raise InputError(f"the communities have {n_rows:,} rows, but the graph has {graph.n_nodes:,}")
        return labels
    file, content = node_table.load_node_data(labels, "the labels", graph, encoding)
    data = _extract_labels(file, content, graph)
    rows = node_table.match_nodes(file, graph, data.nodes)[data.node_indices]
    names, codes = encode_cells(data.tokens)
    names = node_tokens.clear_missing_labels(file, names)
    names, membership = node_tokens.build_indicators(graph.n_nodes, rows, codes, names)
    if not names:
        raise file.build_error("gives no label to any node of the graph")
    file.add_similarity_note(names, "labels")
    node_table.add_absence_note(file, graph, is_labeled := np.diff(membership.indptr) > 0, "a label")
    if not is_labeled.all() and not (graph.adjacency @ is_labeled)[is_labeled].any():
        file.add_note("no edge joins two labeled nodes, so nothing can be scored; try inspect --attributes")
    del content, data
    pa.default_memory_pool().release_unused()
    origin = Path(file.name).name if is_path(labels) else "labels"
    return Communities(names, membership, origin, tuple(file.notes))


def _extract_labels(file: InputFile, content: Any, graph: Graph) -> NodeTokens:
    match content:
        case NodeTokens():
            return content
        case Table():
            return _extract_from_table(content, graph)
        case Rows() if not node_table.has_node_header(content, graph):
            return _extract_from_rows(content, graph)
        case Rows() if content.max_width > content.widths[0] + has_unnamed_index(content.head):
            return _extract_from_rows(content[1:], graph)
        case Rows():
            return _extract_from_table(Table.from_rows_with_header(content), graph)
        case NpzArchive():
            if (labels := content.get_array("labels", "y")) is None or labels.ndim != 1 or not len(labels):
                raise file.build_error("has no array `labels` with one label for each node")
            if "class_names" in content and labels.dtype.kind in "iu" and labels.min() >= 0:
                labels = np.array(content.get_names(int(labels.max()) + 1, ("class_names",)))[labels]
            ids = content.get_names(len(labels))
            return NodeTokens.from_mapping(dict(zip(ids, labels.tolist(), strict=True)))
    if hasattr(content, "items"):
        data = NodeTokens.from_mapping(content)
        if not all(is_collection(value) for _, value in content.items()):
            return data
        keys, values = list_distinct(data.nodes), list_distinct(data.tokens)
        are_keys_groups = not _compute_node_fraction(graph, keys) or len(values) > 2 * len(keys)
        return data.transpose() if are_keys_groups and _compute_node_fraction(graph, values) > 0.5 else data
    groups = node_tokens.to_list(content)
    if not all(is_collection(group) and not isinstance(group, Mapping) for group in groups):
        raise file.build_error("must be a mapping or a list of node sets; rows are never matched by position")
    if groups and all(isinstance(group, tuple | list) and len(group) == 2 for group in groups):
        nodes, names = (list(map(format_value, column)) for column in zip(*groups, strict=True))
        if len(set(names)) < len(names) or not _compute_node_fraction(graph, names):  # (node, label) pairs
            return NodeTokens(from_strings(nodes), np.arange(len(nodes)), from_strings(names))
    return NodeTokens.from_mapping(dict(enumerate(groups))).transpose()


def _compute_node_fraction(graph: Graph, ids: list[str]) -> float:
    return np.count_nonzero(graph.find(ids) >= 0) / max(1, len(ids))


def _extract_from_table(table: Table, graph: Graph) -> NodeTokens:
    """Read one label column, several numbered ones, or an indicator column for each label."""
    node_column = node_table.find_node_column(table, graph)
    if not (others := [column for column in table.data_columns if column != node_column]):
        raise table.file.build_error("needs a column of nodes and a column of labels")
    nodes = node_table.get_node_ids(table, node_column, graph)
    if len(others) > 1 and all(match_pattern(table.get_texts(i), f"{_TRUE}|{_FALSE}").all() for i in others):
        rows = [np.flatnonzero(match_pattern(table.get_texts(column), _TRUE)) for column in others]
        names = take_cells(from_strings(table.names), np.repeat(others, list(map(len, rows))))
        return NodeTokens(nodes, np.concatenate(rows), names)
    columns = _find_label_columns(table, others)
    if len(others) > len(columns):
        table.file.add_note(f"labels from {quote_value(table.names[columns[0]])}")
    tokens = pa.concat_arrays([table.get_texts(column) for column in columns])
    return split_list_cells(NodeTokens(nodes, np.tile(np.arange(len(table)), len(columns)), tokens))


def _find_label_columns(table: Table, columns: list[int]) -> list[int]:
    if [table.names[column] for column in columns] == ["dimension", "membership"]:  # as `members` writes them
        return columns[:1]
    columns = [column for column in columns if not table.has_fractions(column)] or columns  # probabilities
    # Gephi's `Label` holds node names, so columns with repeated values have priority.
    repeating = [column for column in columns if len(list_distinct(table.get_texts(column))) < len(table)]
    for candidates in (repeating, columns):
        if len(candidates) == 1:
            return candidates
        if (named := find_column(table.names, LABELS, candidates)) is not None:
            return [i for i in candidates if get_stem(table.names[i]) == get_stem(table.names[named])]
    names = format_names([table.names[column] for column in columns], 10)
    raise table.file.build_error(f"any of the columns {names} could hold the labels; name one `label`")


def _extract_from_rows(rows: Rows, graph: Graph) -> NodeTokens:
    """Read rows without a header: a node and its labels, or the members of a community."""
    file, width = rows.file, rows.max_width
    if width < 2:
        raise file.build_error("needs a node and its label in each row; rows are never matched by position")
    if width > 2 and rows.widths.min() == width:
        _, *columns = zip(*rows.head, strict=True)
        is_numeric = [all(map(is_number, column)) for column in columns]
        has_probability = width == 3 and is_numeric[1] and any("." in cell for cell in columns[1])
        if has_probability or (width > 3 and all(is_numeric[:-1]) and not is_numeric[-1]):
            column = 1 if has_probability else width - 1
            file.add_note(f"labels from column {column + 1}")
            return NodeTokens(rows.get_column(0), np.arange(len(rows)), rows.get_column(column))
        if width > 3 and set().union(*columns) <= {"0", "1"}:
            return _extract_from_table(Table.from_rows(rows), graph)

    data = NodeTokens(rows.get_column(0), *rows.flatten(1))
    keys, values = list_distinct(data.nodes), list_distinct(data.tokens)
    key_fraction, value_fraction = _compute_node_fraction(graph, keys), _compute_node_fraction(graph, values)
    # Integer labels are often node ids too, but they are fewer than the rows, and members are more.
    are_members = len(values) > len(rows) or len(keys) < len(rows) or not all(map(is_number, values[:100]))
    is_partition = len({*keys, *values}) == len(rows) + len(data.tokens)
    lists_members = width > 2 and (are_members or is_partition) and value_fraction > 0.5 * key_fraction > 0
    if lists_members or "cmty" in Path(file.name).name:
        return NodeTokens(from_strings(list(map(str, range(len(rows))))), *rows.flatten()).transpose()
    is_label_first = width == 2 and len(values) == len(rows) > len(keys) and value_fraction >= key_fraction
    if is_label_first if key_fraction else value_fraction > 0.5 and len(values) >= len(keys):
        file.add_note("each row read as a community's name, then its nodes")
        return data.transpose()
    if rows.dialect.separator == WHITESPACE and width > 2 and _are_multiword_labels(rows[:_SAMPLE_SIZE]):
        file.add_note("labels read as names with spaces")
        names = [" ".join(rows.get_row(index)[1:]) for index in range(len(rows))]
        return NodeTokens(data.nodes, np.arange(len(rows)), from_strings(names))
    return split_list_cells(data)


def _are_multiword_labels(rows: Rows) -> bool:
    """Return whether the words after each node form one fixed name, such as `Machine Learning`."""
    names = {tuple(rows.get_row(index)[1:]) for index in range(len(rows))}
    phrases = [name for name in names if len(name) > 1]
    words = {word for phrase in phrases for word in phrase}
    if all(any(map(str.isdigit, word)) for word in words) or any((word,) in names for word in words):
        return False
    return len(phrases) < len(words) and not {x[0] for x in phrases} & {x[-1] for x in phrases}
