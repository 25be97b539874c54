"""Small reference models."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import GCNConv, GraphConv, global_add_pool, global_max_pool


class MotifNet(nn.Module):
    """Three graph convolutions of width 20. Nodes are classified from the concatenated layer outputs.

    Parameters
    ----------
    n_features, n_classes
        The input and output dimensions.
    pooled
        Whether to classify graphs, from the max-pooled and sum-pooled output of the last layer.
    conv
        `sum` for `GraphConv` with sum aggregation, or `gcn` for `GCNConv`.

    Examples
    --------
    >>> tuple(MotifNet(1, 4)(torch.ones(2, 1), torch.tensor([[0], [1]])).shape)
    (2, 4)
    """

    def __init__(self, n_features: int, n_classes: int, *, pooled: bool = False, conv: str = "sum") -> None:
        super().__init__()
        layer = {"sum": GraphConv, "gcn": GCNConv}[conv]
        self.pooled = pooled
        self.convs = nn.ModuleList(layer(width, 20) for width in (n_features, 20, 20))
        self.norms = nn.ModuleList(nn.BatchNorm1d(20) for _ in self.convs)
        self.head = nn.Linear(40 if pooled else 60, n_classes)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor | None = None) -> Tensor:
        outputs = []
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = norm(functional.normalize(conv(x, edge_index))).relu()
            outputs.append(x)
        if self.pooled:
            outputs = [global_max_pool(x, batch), global_add_pool(x, batch) / 25]
        return self.head(torch.cat(outputs, 1))


class GCN(nn.Module):
    """The two-layer network of Kipf and Welling (2017)."""

    def __init__(self, n_features: int, n_classes: int, width: int = 16) -> None:
        super().__init__()
        self.first, self.second = GCNConv(n_features, width), GCNConv(width, n_classes)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        x = functional.dropout(self.first(x, edge_index, edge_weight).relu(), 0.5, self.training)
        return self.second(x, edge_index, edge_weight)
