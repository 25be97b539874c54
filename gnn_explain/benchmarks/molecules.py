"""A reader for graph data sets in the TU format."""

from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

from gnn_explain.errors import InputError


def read_tu(directory: str | Path, name: str) -> list[Data]:
    """Read the graphs in `NAME_A.txt` and its companion files, each of which may be gzipped.

    Node labels become one-hot features, and graph labels are renumbered from 0. The optional
    `NAME_edge_gt.txt` becomes `edge_truth`.
    """

    def find_file(part: str) -> Path | None:
        paths = (
            Path(directory, subdirectory, f"{name}_{part}.txt{suffix}")
            for subdirectory in ("", "raw")
            for suffix in ("", ".gz")
        )
        return next((path for path in paths if path.is_file()), None)

    def read_integers(part: str) -> np.ndarray:
        if (path := find_file(part)) is None:
            raise InputError(f"{directory} has no {name}_{part}.txt")
        try:
            return np.loadtxt(path, np.int64, delimiter=",")
        except ValueError as error:
            raise InputError(f"{path} cannot be read: {error}") from None

    edges, graph_indices, node_labels = (
        read_integers("A").T - 1,
        read_integers("graph_indicator") - 1,
        read_integers("node_labels"),
    )
    classes = np.unique(read_integers("graph_labels"), return_inverse=True)[1]
    truth = read_integers("edge_gt").astype(bool) if find_file("edge_gt") else None
    sizes_agree = (
        len(node_labels) == len(graph_indices) > edges.max() and len(classes) == graph_indices.max() + 1
    )
    if not sizes_agree or (truth is not None and len(truth) != edges.shape[1]):
        raise InputError(
            f"the files of {name} in {directory} disagree on the number of nodes, edges or graphs"
        )

    order = graph_indices[edges[0]].argsort(kind="stable")
    node_offsets = graph_indices.searchsorted(np.arange(len(classes) + 1))
    edge_offsets = graph_indices[edges[0, order]].searchsorted(np.arange(len(classes) + 1))
    x = torch.eye(int(node_labels.max()) + 1)[node_labels]
    graphs = []
    for index, label in enumerate(classes):
        edge_ids, node_offset = order[edge_offsets[index] : edge_offsets[index + 1]], node_offsets[index]
        edge_index = torch.from_numpy(np.ascontiguousarray(edges[:, edge_ids] - node_offset))
        graphs.append(Data(x[node_offset : node_offsets[index + 1]], edge_index, y=torch.tensor([label])))
        if truth is not None:
            graphs[-1].edge_truth = torch.from_numpy(truth[edge_ids])
    return graphs
