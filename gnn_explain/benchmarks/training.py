"""Reproducible training of the reference models, without changing the global random state."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Batch, Data

from gnn_explain.methods._common.optimizer import create_adam


@contextmanager
def seed_torch(seed: int) -> Iterator[None]:
    """Seed torch inside this block only."""
    with torch.random.fork_rng([]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        yield


def split_indices(count: int, seed: int, held_out: float = 0.2) -> tuple[np.ndarray, np.ndarray]:
    """Split `range(count)` at random into training indices and a fraction `held_out` of test indices."""
    order = np.random.default_rng(seed).permutation(count)
    test_count = int(count * held_out)
    return order[test_count:], order[:test_count]


def train_on_nodes(
    build: Callable[[], nn.Module],
    data: Data,
    seed: int,
    *,
    epochs: int = 600,
    lr: float = 0.01,
    weight_decay: float = 0.0,
    held_out: float = 0.2,
) -> tuple[nn.Module, float]:
    """Train a node classifier. Return it in evaluation mode, with its accuracy on the held-out nodes."""
    train, test = map(torch.from_numpy, split_indices(len(data.x), seed, held_out))
    with seed_torch(seed):
        model = build()
        take_step = _create_step_function(model, epochs, lr, weight_decay)
        for _ in range(epochs):
            take_step(functional.cross_entropy(model(data.x, data.edge_index)[train], data.y[train]))
    with torch.no_grad():
        return model.eval(), _compute_accuracy(model(data.x, data.edge_index)[test], data.y[test])


def train_on_graphs(
    build: Callable[[], nn.Module],
    graphs: Sequence[Data],
    seed: int,
    *,
    epochs: int = 30,
    lr: float = 0.01,
    weight_decay: float = 0.0,
    batch_size: int = 64,
) -> tuple[nn.Module, float]:
    """Train a graph classifier on 80% of `graphs`. Return it in evaluation mode, with its test accuracy."""
    train, test = split_indices(len(graphs), seed)
    groups = [*np.array_split(train, -(-len(train) // batch_size)), test]
    *batches, test_batch = (Batch.from_data_list([graphs[index] for index in group]) for group in groups)
    with seed_torch(seed):
        model = build()
        take_step = _create_step_function(model, epochs * len(batches), lr, weight_decay)
        for _ in range(epochs):
            for index in torch.randperm(len(batches)).tolist():
                batch = batches[index]
                take_step(
                    functional.cross_entropy(model(batch.x, batch.edge_index, batch=batch.batch), batch.y)
                )
    with torch.no_grad():
        return model.eval(), _compute_accuracy(
            model(test_batch.x, test_batch.edge_index, batch=test_batch.batch), test_batch.y
        )


def _create_step_function(
    model: nn.Module, step_count: int, lr: float, weight_decay: float
) -> Callable[[Tensor], None]:
    """Return a function that takes one Adam step on a loss, with cosine decay over `step_count` steps."""
    optimizer = create_adam(model.parameters(), lr, weight_decay=weight_decay)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, step_count)

    def take_step(loss: Tensor) -> None:
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()

    return take_step


def _compute_accuracy(logits: Tensor, labels: Tensor) -> float:
    return float((logits.argmax(1) == labels).double().mean())
