"""The star task of Schlichtkrull et al. (2021), in which the edges that a perfect model needs are known."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Batch, Data
from torch_geometric.nn import MessagePassing

from gnn_explain.benchmarks.training import seed_torch
from gnn_explain.methods._common.optimizer import create_adam

COLOR_COUNT = 6


def generate_star_graphs(count: int, seed: int) -> list[Data]:
    """Generate stars of 6 to 12 colored edges into node 0. `y` is whether one color outnumbers another.

    The leaf features encode the two query colors, and `edge_truth` marks the edges of either.
    """
    rng = np.random.default_rng(seed)
    graphs = []
    for leaf_count in rng.integers(6, 13, count).tolist():
        colors, (first, second) = rng.integers(COLOR_COUNT, size=leaf_count), rng.permutation(COLOR_COUNT)[:2]
        x = np.zeros((leaf_count + 1, 2 * COLOR_COUNT), np.float32)
        x[0], x[1:, first], x[1:, COLOR_COUNT + second] = -1, 1, 1
        arrays = {
            "x": x,
            "edge_index": np.arange(1, leaf_count + 1) * np.array([[1], [0]]),
            "edge_type": colors,
            "edge_truth": (colors == first) | (colors == second),
            "y": np.array([(colors == first).sum() > (colors == second).sum()], np.int64),
        }
        graphs.append(Data(**{name: torch.from_numpy(array) for name, array in arrays.items()}))
    return graphs


class ColorConv(MessagePassing):
    """An R-GCN layer with sum aggregation and one linear map per color, followed by LayerNorm and ReLU."""

    def __init__(self, width: int) -> None:
        super().__init__(aggr="add")
        self.linears = nn.ModuleList(nn.Linear(width, width) for _ in range(COLOR_COUNT))
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, edge_index: Tensor, edge_type: Tensor) -> Tensor:
        return self.propagate(edge_index, x=x, edge_type=edge_type)

    def message(self, x_j: Tensor, edge_type: Tensor) -> Tensor:
        order = edge_type.argsort()
        rows_by_color = x_j.index_select(0, order).split(edge_type.bincount(minlength=COLOR_COUNT).tolist())
        messages = torch.cat([linear(rows) for linear, rows in zip(self.linears, rows_by_color, strict=True)])
        return self.norm(messages.index_select(0, order.argsort())).relu()


class StarRGCN(nn.Module):
    """An input MLP, one `ColorConv`, and an MLP on the center's aggregate and its own state."""

    def __init__(self, width: int = 100) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(2 * COLOR_COUNT, width), nn.LayerNorm(width), nn.ReLU())
        self.conv = ColorConv(width)
        self.head = nn.Sequential(
            nn.Linear(2 * width, width), nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, 2)
        )

    def forward(self, x: Tensor, edge_index: Tensor, edge_type: Tensor, ptr: Tensor) -> Tensor:
        x = self.embed(x)
        return self.head(torch.cat([self.conv(x, edge_index, edge_type)[ptr[:-1]], x[ptr[:-1]]], 1))


def train_star_model(
    train: Sequence[Data], test: Sequence[Data], seed: int, epochs: int = 6
) -> tuple[StarRGCN, float]:
    """Train a `StarRGCN`. Return it in evaluation mode, with its accuracy on `test`."""
    batches = [_collate_graphs(train[start : start + 64]) for start in range(0, len(train), 64)]
    with seed_torch(seed):
        model = StarRGCN()
        optimizer = create_adam(model.parameters(), 1e-3)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, epochs * len(batches))
        for *inputs, y in batches * epochs:
            functional.cross_entropy(model(*inputs), y).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
    *inputs, y = _collate_graphs(test)
    with torch.no_grad():
        return model.eval(), float((model(*inputs).argmax(1) == y).double().mean())


def _collate_graphs(graphs: Sequence[Data]) -> tuple[Tensor, ...]:
    batch = Batch.from_data_list(graphs)
    return batch.x, batch.edge_index, batch.edge_type, batch.ptr, batch.y
