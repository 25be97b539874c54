"""Inference of the node types that a heterogeneous model predicts, which PyG's `Explainer` does not pass."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from gnn_explain.errors import InputError
from gnn_explain.model.tracked_index import IndexTrace, TrackedIndex


@torch.no_grad()
def infer_target_type(
    model: nn.Module, x_dict: dict[str, Tensor], edge_index_dict: dict[Any, Tensor], kwargs: Mapping[str, Any]
) -> str | tuple[str, str, str]:
    """Return the node type of the output rows, or the edge type of `kwargs["edge_label_index"]`.

    Types are recognized by their node counts. Equal counts are made distinct by appending isolated nodes.
    """
    padded_dict: dict[str, Tensor] = {}
    for node_type, x in x_dict.items():
        while len(x) in map(len, padded_dict.values()):
            x = torch.cat([x, x[:1]])
        padded_dict[node_type] = x
    for features in (x_dict, padded_dict):
        try:
            sizes = _observe_sizes(model, features, edge_index_dict, kwargs)
        except RuntimeError, IndexError:  # The model has a fixed number of nodes.
            break
        matches = [[name for name, x in features.items() if len(x) in side] for side in sizes]
        if all(len(names) == 1 for names in matches):
            source, destination = matches[0][0], matches[-1][0]
            edge_types = (key for key in edge_index_dict if key[::2] == (source, destination))
            return source if len(sizes) == 1 else next(edge_types, (source, "to", destination))
    raise InputError(
        "the type of the targets cannot be inferred from the model: pass PyGAlgorithm(target_type=)"
    )


def _observe_sizes(
    model: nn.Module, x_dict: dict[str, Tensor], edge_index_dict: dict[Any, Tensor], kwargs: Mapping[str, Any]
) -> list[set[int]]:
    """Return the output length, or for each row of `edge_label_index` the lengths of what it indexes."""
    links = kwargs.get("edge_label_index")
    if links is None:
        return [{len(model(x_dict, edge_index_dict, **kwargs))}]
    trace = IndexTrace()
    tracked_links = TrackedIndex.from_tensor(links, links.new_tensor([[1], [2]]), trace)
    model(x_dict, edge_index_dict, **{**kwargs, "edge_label_index": tracked_links})
    return [{size for ids, size in trace.lookups if (ids == side).any()} for side in (1, 2)]
