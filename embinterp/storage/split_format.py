"""The edge lists that `split` writes."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from embinterp.core.graph import Graph
from embinterp.model_selection.edge_split import Split
from embinterp.read.cells import from_numpy, from_strings, take_cells
from embinterp.read.column_names import is_known_name

_FILE_COLUMNS = {"source": "source_id", "target": "target_id"}  # nodes may be named source and target
_UNQUOTED_ID = re.compile(r"[A-Za-z][A-Za-z0-9_.-]*")


def get_split_path(directory: Path, name: str) -> Path:
    """Return the file of `train`, `held_out` or `non_edges`."""
    return directory / f"{name}.edgelist"


def build_split_tables(split: Split) -> dict[str, pa.Table]:
    """Return the tables `train`, `held_out` and `non_edges`, with node ids."""
    ids = from_strings(split.train.ids)
    return {
        "train": _build_graph_table(ids, split.train),
        "held_out": _build_pair_table(ids, split.held_out),
        "non_edges": _build_pair_table(ids, split.non_edges),
    }


def write_split_tables(tables: dict[str, pa.Table], ids: list[str], directory: Path) -> None:
    """Write plain `u v` lines, which every tool reads, or quoted CSV if one of `ids` could be misread."""
    options = csv.WriteOptions()
    if all(map(str.isdecimal, ids)) or all(
        _UNQUOTED_ID.fullmatch(node) and not is_known_name(node) for node in ids
    ):
        options = csv.WriteOptions(include_header=False, delimiter=" ", quoting_style="none")
    for name, table in tables.items():
        csv.write_csv(table.rename_columns(_FILE_COLUMNS), get_split_path(directory, name), options)


def _build_pair_table(ids: pa.Array, pairs: NDArray[np.integer]) -> pa.Table:
    return pa.Table.from_arrays([take_cells(ids, endpoints) for endpoints in pairs.T], list(_FILE_COLUMNS))


def _build_graph_table(ids: pa.Array, graph: Graph) -> pa.Table:
    """Return the edges or arcs of `graph` with any weights, and a self-loop for each isolated node."""
    pairs, weights = graph.edges, graph.edge_weights
    if graph.arcs is not None:
        pairs, weights = np.column_stack(graph.arcs.tocoo().coords), graph.arcs.data
    isolated = np.flatnonzero(graph.degrees == 0)
    table = _build_pair_table(ids, np.vstack([pairs, np.column_stack([isolated, isolated])]))
    if not graph.weighted:
        return table
    return table.append_column("weight", from_numpy(np.append(weights, np.ones(len(isolated)))))
