"""Small graphs and a zoo of models. Tests that use `case` run on every model."""

from dataclasses import dataclass, field

import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.utils import add_self_loops, degree, scatter, to_undirected

from gnn_explain.benchmarks.training import seed_torch


def create_random_graph(
    n_nodes=40, n_edges=50, width=6, *, directed=False, loops=False, binary=False, seed=0
):
    """Return a graph whose last node is isolated and whose edges are shuffled."""
    with seed_torch(seed):
        edge_index = torch.randint(n_nodes - 1, (2, n_edges))
        edge_index = edge_index[:, edge_index[0] != edge_index[1]]
        if loops:
            edge_index = torch.cat([edge_index, torch.arange(0, n_nodes - 1, 3).expand(2, -1)], 1)
        edge_index = edge_index.unique(dim=1) if directed else to_undirected(edge_index)
        edge_index = edge_index[:, torch.randperm(edge_index.shape[1])]
        x = (torch.rand(n_nodes, width) < 0.06).float() if binary else torch.randn(n_nodes, width)
        return Data(x=x, edge_index=edge_index, y=torch.randint(3, (n_nodes,)))


class Stack(nn.Module):
    """Layers with a ReLU between them."""

    def __init__(self, *layers):
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(self, x, edge_index, edge_weight=None, edge_attr=None, edge_type=None):
        extra = [value for value in (edge_weight, edge_attr, edge_type) if value is not None]
        for index, layer in enumerate(self.layers):
            x = x.relu() if index else x
            x = layer(x, edge_index, *extra) if isinstance(layer, pyg.MessagePassing) else layer(x)
        return x


class DegreeNormalizedConv(pyg.MessagePassing):
    """A custom layer, normalized by the degree in row `side` of `edge_index`."""

    def __init__(self, n_in, n_out, side):
        super().__init__(aggr="add")
        self.linear, self.side = nn.Linear(n_in, n_out), side

    def forward(self, x, edge_index):
        edge_index, _ = add_self_loops(edge_index, num_nodes=len(x))
        scale = degree(edge_index[self.side], len(x), x.dtype).rsqrt()
        return self.propagate(edge_index, x=self.linear(x), norm=scale[edge_index].prod(0))

    def message(self, x_j, norm):
        return norm[:, None] * x_j


class FunctionModel(nn.Module):
    """A model whose forward is `function(parts, x, edge_index)`."""

    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x, edge_index):
        return self.function(self.parts, x, edge_index)


@dataclass
class Case:
    """A model and its data. `maskable` is whether it has messages that can be masked per layer."""

    model: nn.Module
    data: Data
    maskable: bool = True
    extra: tuple = field(default=())

    def output(self, keep=slice(None)):
        """Return the model's output with only the edges in `keep`."""
        extra = {name: self.data[name][keep] for name in self.extra}
        with torch.no_grad():
            return self.model(self.data.x, self.data.edge_index[:, keep], **extra)


def _create_edge_attribute_case(model, name, create_values, **graph):
    data = create_random_graph(**graph)
    data[name] = create_values(data.num_edges)
    return Case(model, data, extra=(name,))


def _create_relational_case(layer):
    data = create_random_graph(directed=True, n_edges=70)
    data.edge_index = torch.cat([data.edge_index, data.edge_index[:, :25]], 1)  # Parallel edges.
    data.edge_type = torch.cat([torch.randint(2, (data.num_edges - 25,)), torch.full((25,), 2)])
    return Case(Stack(layer(6, 8, 4), layer(8, 3, 4)), data, extra=("edge_type",))


def _create_gcn(n_in=6, **options):
    return Stack(pyg.GCNConv(n_in, 8, **options), pyg.GCNConv(8, 3, **options))


def _apply_shared_layer(parts, x, edge_index):
    for _ in range(3):
        x = parts[0](x, edge_index).tanh()
    return parts[1](x)


def _apply_with_centering(parts, x, edge_index):
    x = parts[0](x, edge_index)
    return parts[1]((x - x.mean(0)).relu(), edge_index)


def _create_double_case():
    data = create_random_graph()
    data.x = data.x.double()
    return Case(_create_gcn().double(), data)


ZOO = {
    "gcn": lambda: Case(pyg.GCN(6, 8, 2, 3, dropout=0.5), create_random_graph()),
    "sage": lambda: Case(pyg.GraphSAGE(6, 8, 2, 3), create_random_graph()),
    "gat": lambda: Case(pyg.GAT(6, 8, 2, 3, heads=2, dropout=0.3), create_random_graph()),
    "gin": lambda: Case(pyg.GIN(6, 8, 2, 3), create_random_graph()),
    "gcn-norm-jk": lambda: Case(pyg.GCN(6, 8, 3, 3, norm="batch_norm", jk="cat"), create_random_graph()),
    "gcn-words": lambda: Case(_create_gcn(80), create_random_graph(width=80, binary=True)),
    "sage-words": lambda: Case(pyg.GraphSAGE(80, 8, 2, 3), create_random_graph(width=80, binary=True)),
    "gcn-directed": lambda: Case(_create_gcn(), create_random_graph(directed=True, n_edges=90)),
    "gcn-reversed": lambda: Case(
        _create_gcn(flow="target_to_source"), create_random_graph(directed=True, n_edges=70)
    ),
    "gcn-improved-loops": lambda: Case(_create_gcn(improved=True), create_random_graph(loops=True)),
    "gcn-weighted": lambda: _create_edge_attribute_case(
        _create_gcn(), "edge_weight", lambda count: torch.rand(count) + 0.5
    ),
    "gcn-double": _create_double_case,
    "gatv2-loops": lambda: Case(pyg.GAT(6, 8, 2, 3, v2=True, heads=2), create_random_graph(loops=True)),
    "sage-loops": lambda: Case(pyg.GraphSAGE(6, 8, 2, 3), create_random_graph(loops=True)),
    "gine": lambda: _create_edge_attribute_case(
        Stack(pyg.GINEConv(nn.Linear(6, 6)), pyg.GINEConv(nn.Linear(6, 3))),
        "edge_attr",
        lambda count: torch.randn(count, 6),
    ),
    "transformer": lambda: Case(
        Stack(pyg.TransformerConv(6, 4, 2), pyg.TransformerConv(8, 3)), create_random_graph()
    ),
    "rgcn": lambda: _create_relational_case(pyg.RGCNConv),
    "fast-rgcn": lambda: _create_relational_case(pyg.FastRGCNConv),
    "appnp": lambda: Case(Stack(nn.Linear(6, 3), pyg.APPNP(3, 0.1)), create_random_graph()),
    "tag": lambda: Case(Stack(pyg.TAGConv(6, 3, 2)), create_random_graph()),
    "cheb": lambda: Case(Stack(pyg.ChebConv(6, 3, 3)), create_random_graph()),
    "in-degree": lambda: Case(
        Stack(DegreeNormalizedConv(6, 8, 1), DegreeNormalizedConv(8, 3, 1)), create_random_graph()
    ),
    "out-degree": lambda: Case(
        Stack(DegreeNormalizedConv(6, 8, 0), DegreeNormalizedConv(8, 3, 0)),
        create_random_graph(directed=True),
    ),
    "reused": lambda: Case(
        FunctionModel(_apply_shared_layer, pyg.GCNConv(6, 6), nn.Linear(6, 3)), create_random_graph()
    ),
    "global": lambda: Case(
        FunctionModel(_apply_with_centering, pyg.GCNConv(6, 8), pyg.GCNConv(8, 3)),
        create_random_graph(15, 15),
    ),
    "scatter": lambda: Case(
        FunctionModel(
            lambda parts, x, edges: parts[0](x + scatter(x[edges[0]], edges[1], 0, len(x))), nn.Linear(6, 3)
        ),
        create_random_graph(),
        maskable=False,
    ),
}


@pytest.fixture
def fixed_torch_seed():
    with seed_torch(0):
        yield


@pytest.fixture(scope="session")
def make_graph():
    return create_random_graph


@pytest.fixture(scope="session")
def make_case():
    """Build one of the zoo's models, in evaluation mode, with its data."""

    def create_case(name):
        with seed_torch(1):
            case = ZOO[name]()
        case.model.eval()
        return case

    return create_case


@pytest.fixture(params=ZOO)
def case(request, make_case):
    return make_case(request.param)


@pytest.fixture(scope="session")
def cora_gcn():
    """A GCN trained on Cora, and Cora."""
    from gnn_explain.benchmarks.cora import load_cora, train_gcn

    data = load_cora()
    return train_gcn(data, epochs=50)[0], data
