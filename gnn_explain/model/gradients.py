"""Autograd helpers that never write `.grad` and do not depend on the caller's gradient mode."""

from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from graphlib import TopologicalSorter

import torch
from torch import Tensor
from torch.autograd.graph import Node

from gnn_explain.errors import UnsupportedError


@contextmanager
def enable_full_precision_grad() -> Iterator[None]:
    """Enable gradients, and disable inference mode and autocast."""
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
        torch.autocast("cuda", enabled=False),
    ):
        yield


def compute_gradients(total: Tensor, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """Return the gradient of the scalar `total` for each of `inputs`, with zeros for unused inputs."""
    if not total.requires_grad:
        raise UnsupportedError(
            "no gradient reaches the model's output (does it detach, or use no_grad?); "
            "use shapley or occlusion"
        )
    return torch.autograd.grad(total, list(inputs), allow_unused=True, materialize_grads=True)


def count_marked_ancestors(root: Node, marked: Container[Node]) -> dict[Node, int]:
    """Return, for each node of the autograd graph of `root`, the most `marked` nodes on a path to it."""
    predecessors: dict[Node, list[Node]] = {}
    stack = [root]
    while stack:
        if (node := stack.pop()) not in predecessors:
            predecessors[node] = [parent for parent, _ in node.next_functions if parent is not None]
            stack += predecessors[node]
    counts: dict[Node, int] = {}
    for node in TopologicalSorter(predecessors).static_order():
        counts[node] = (node in marked) + max((counts[parent] for parent in predecessors[node]), default=0)
    return counts
