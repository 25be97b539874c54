"""Architectures from PyG's model zoo and examples, each with a small graph and a direct way to call it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import models
from torch_geometric.utils import degree, scatter, to_dense_adj, to_dense_batch, to_undirected

N_NODES, N_FEATURES, N_HIDDEN, N_CLASSES = 14, 5, 8, 3
RATES, RATED_BY, FOLLOWS = (
    ("user", "rates", "item"),
    ("item", "rated_by", "user"),
    ("user", "follows", "user"),
)


@dataclass
class Architecture:
    """A model and its data. `call(model, data)` returns the target's output row without `gnn_explain`."""

    model: nn.Module
    data: Data | HeteroData
    targets: dict[str, Any]
    call: Callable[[nn.Module, Any], torch.Tensor]
    output: str = "logits"

    def compute_output(self, keep: torch.Tensor) -> torch.Tensor:
        """Return the target's output with only the edges in `keep`, ordered type after type."""
        data = self.data.clone()
        for store, mask in zip(
            data.edge_stores, keep.split([s.num_edges for s in data.edge_stores]), strict=True
        ):
            store.update(
                {
                    name: store[name][mask]
                    for name in ("edge_attr", "edge_type", "edge_weight")
                    if name in store
                }
            )
            store.edge_index = store.edge_index[:, mask]
        with torch.no_grad():
            return self.call(self.model, data).flatten()


class Network(nn.Module):
    """A model of `data` whose forward pass is `function(layers, data)`."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, data):
        return self.function(self.layers, data)


def create_graph(**attributes):
    """Return a ring with chords. Each value of `attributes` maps the edge count to an attribute."""
    nodes = torch.arange(N_NODES)
    chords = torch.tensor([[0, 2, 3], [4, 5, 9]])
    edge_index = to_undirected(torch.cat([torch.stack([nodes, nodes.roll(1)]), chords], 1))
    edge_index = edge_index[:, torch.randperm(edge_index.shape[1])]
    values = {name: create(edge_index.shape[1]) for name, create in attributes.items()}
    return Data(**{"x": torch.randn(N_NODES, N_FEATURES), "edge_index": edge_index, **values})


def create_edge_features(count):
    return torch.randn(count, 2)


def create_relations(count):
    return torch.arange(count) % 3


def create_positions(_):
    return torch.randn(N_NODES, 3)


def create_hetero_graph():
    data = HeteroData()
    data["user"].x, data["item"].x = torch.randn(9, N_FEATURES), torch.randn(7, 4)
    data[RATES].edge_index = torch.tensor(
        [[0, 0, 1, 2, 2, 3, 4, 5, 6, 7, 8], [0, 1, 1, 2, 0, 3, 3, 4, 5, 6, 6]]
    )
    data[RATED_BY].edge_index = data[RATES].edge_index.flip(0)
    data[FOLLOWS].edge_index = torch.tensor([[1, 3, 4, 0, 7], [0, 0, 3, 5, 8]])
    return data


def create_mlp(n_inputs, n_outputs=N_HIDDEN):
    return nn.Sequential(nn.Linear(n_inputs, N_HIDDEN), nn.Tanh(), nn.Linear(N_HIDDEN, n_outputs))


def call_by_name(model, data, names):
    """Call `model` with the attributes `names` of `data`, or with `data` if there are none."""
    if "batch" not in data and isinstance(data, Data):
        data.batch = torch.zeros(data.num_nodes, dtype=torch.long)
    return model(**{name: getattr(data, name) for name in names}) if names else model(data)


def classify_nodes(model, *names, data=None, output="logits"):
    names = () if isinstance(model, Network) else names or ("x", "edge_index")
    return Architecture(
        model, data or create_graph(), {"nodes": [0]}, lambda m, d: call_by_name(m, d, names)[0], output
    )


def classify_graphs(model, *names, data=None, output="logits"):
    return Architecture(
        model, data or create_graph(), {"graphs": [0]}, lambda m, d: call_by_name(m, d, names), output
    )


def stack_layers(create_layer, *names, **attributes):
    """Return a node classifier with two layers `create_layer(in_channels, out_channels)`."""

    def forward(layers, data):
        arguments = (
            [data[name] for name in (*names, "edge_index")]
            if "pos" in names
            else [data.edge_index, *map(data.get, names)]
        )
        return layers[1](layers[0](data.x, *arguments).tanh(), *arguments)

    model = Network(forward, create_layer(N_FEATURES, N_HIDDEN), create_layer(N_HIDDEN, N_CLASSES))
    return classify_nodes(model, data=create_graph(**attributes))


def wrap_layer(layer, call=lambda layer, x, data: layer(x, data.edge_index)):
    """Return a node classifier with one layer of `N_HIDDEN` channels between two linear maps."""

    def forward(layers, data):
        return layers[2](call(layers[1], layers[0](data.x), data))

    return classify_nodes(
        Network(forward, nn.Linear(N_FEATURES, N_HIDDEN), layer, nn.Linear(N_HIDDEN, N_CLASSES))
    )


def create_basic_gnn(model_class, **options):
    return model_class(N_FEATURES, N_HIDDEN, num_layers=2, out_channels=N_CLASSES, **options)


def create_pna():
    options = {"aggregators": ["mean", "min", "max", "std"], "scalers": ["identity", "amplification"]}
    return classify_nodes(create_basic_gnn(pyg.PNA, deg=torch.tensor([0, 0, 8, 6]), **options))


def create_handwritten_gcn():
    def forward(layers, data):
        source, destination = data.edge_index
        scale, x = (degree(destination, len(data.x)) + 1).rsqrt()[:, None], data.x
        for layer in layers:
            x = layer(x) * scale
            x = (x.index_add(0, destination, x[source]) * scale).tanh()
        return x

    return classify_nodes(Network(forward, nn.Linear(N_FEATURES, N_HIDDEN), nn.Linear(N_HIDDEN, N_CLASSES)))


def create_featureless_rgcn():
    def forward(layers, data):
        return layers[1](
            layers[0](None, data.edge_index, data.edge_type).tanh(), data.edge_index, data.edge_type
        )

    layers = (
        pyg.RGCNConv(N_NODES, N_HIDDEN, 3, num_bases=2),
        pyg.RGCNConv(N_HIDDEN, N_CLASSES, 3, num_bases=2),
    )
    data = create_graph(edge_type=create_relations, num_nodes=lambda _: N_NODES, x=lambda _: None)
    return classify_nodes(Network(forward, *layers), data=data)


def create_recurrent_gcn():
    def forward(layers, data):
        state = None
        for step in data.x.unbind(-1):
            state = layers[1](layers[0](step, data.edge_index), state)
        return state

    model = Network(forward, pyg.GCNConv(N_FEATURES, N_HIDDEN), nn.GRUCell(N_HIDDEN, 1))
    return classify_nodes(
        model, data=create_graph(x=lambda _: torch.randn(N_NODES, N_FEATURES, 3)), output="regression"
    )


def create_sign():
    data = create_graph()
    data.x1 = pyg.SimpleConv("mean")(data.x, data.edge_index)
    model = Network(
        lambda layers, data: layers[0](torch.cat([data.x, data.x1], 1)), create_mlp(2 * N_FEATURES, N_CLASSES)
    )
    return classify_nodes(model, data=data)


def predict_links(model, call_model, data=None):
    return Architecture(model, data or create_graph(), {"links": [(0, 6)]}, call_model, "binary_logits")


def create_lightgcn():
    model = pyg.LightGCN(N_NODES, N_HIDDEN, 2)
    data = create_graph(num_nodes=lambda _: N_NODES, x=lambda _: None)
    return predict_links(model, lambda model, data: model(data.edge_index, torch.tensor([[0], [6]])), data)


class TwoTableRecommender(nn.Module):
    """Concatenates a user table and an item table, and returns node embeddings."""

    def __init__(self, n_users=5, n_items=N_NODES - 5):
        super().__init__()
        self.users, self.items = nn.Embedding(n_users, N_HIDDEN), nn.Embedding(n_items, N_HIDDEN)
        self.encoder = pyg.GraphSAGE(N_HIDDEN, N_HIDDEN, 2)

    def forward(self, edge_index):
        return self.encoder(torch.cat([self.users.weight, self.items.weight]), edge_index)


def create_two_table_recommender():
    data = create_graph(num_nodes=lambda _: N_NODES, x=lambda _: None)
    return predict_links(
        TwoTableRecommender(), lambda model, data: model(data.edge_index)[[0, 6]].prod(0).sum(), data
    )


def create_autoencoder():
    def call_model(model, data):
        return model.decode(model.encode(data.x, data.edge_index), torch.tensor([[0], [6]]))

    architecture = predict_links(pyg.GAE(pyg.GCN(N_FEATURES, N_HIDDEN, 2)), call_model)
    architecture.output = "binary_probs"
    return architecture


def create_edge_classifier():
    def forward(layers, data):
        embeddings = layers[0](data.x, data.edge_index)[data.edge_index]
        return layers[1](torch.cat([*embeddings, data.edge_attr], 1))

    def call_model(model, data):
        return model(data)[(torch.tensor([0, 1]) == data.edge_index.T).all(1)]

    model = Network(forward, pyg.GraphSAGE(N_FEATURES, N_HIDDEN, 2), create_mlp(2 * N_HIDDEN + 2, N_CLASSES))
    return Architecture(model, create_graph(edge_attr=create_edge_features), {"links": [(0, 1)]}, call_model)


def classify_users(model):
    return Architecture(
        model, create_hetero_graph(), {"nodes": ("user", [0])}, lambda model, data: model(data)[0]
    )


def stack_hetero_layers(*layers):
    def forward(layers, data):
        x_dict = data.x_dict
        for layer in layers:
            x_dict = layer(x_dict, data.edge_index_dict)
        return x_dict["user"]

    return classify_users(Network(forward, *layers))


def create_hetero_attention(layer_class):
    metadata = create_hetero_graph().metadata()
    first = layer_class({"user": N_FEATURES, "item": 4}, N_HIDDEN, metadata, heads=2)
    return stack_hetero_layers(first, layer_class(N_HIDDEN, N_CLASSES, metadata))


def create_hetero_recommender():
    def forward(layers, data):
        x_dict = layers[1]({"user": layers[0].weight, "item": data["item"].x}, data.edge_index_dict)
        users, items = data[RATES].edge_label_index
        return (x_dict["user"][users] * x_dict["item"][items]).sum(1)

    def call_model(model, data):
        data[RATES].edge_label_index = torch.tensor([[0], [3]])
        return model(data)

    data = create_hetero_graph()
    del data["user"].x
    data["user"].num_nodes = 9
    encoder = pyg.to_hetero(pyg.GraphSAGE(4, N_HIDDEN, 2), data.metadata())
    model = Network(forward, nn.Embedding(9, 4), encoder)
    return Architecture(model, data, {"links": (RATES, [(0, 3)])}, call_model, "binary_logits")


def create_pooled(encode, *layers, **attributes):
    """Return a graph classifier whose node embeddings and graph indices are `encode(layers, data)`."""

    def forward(layers, data):
        return layers[-1](pyg.global_mean_pool(*encode(layers, data)))

    model = Network(forward, *layers, nn.Linear(N_HIDDEN, N_CLASSES))
    return classify_graphs(model, data=create_graph(**attributes))


def create_gine():
    def encode(layers, data):
        return layers[2](
            layers[0](data.x[:, 0]), data.edge_index, layers[1](data.edge_attr)
        ).tanh(), data.batch

    layers = nn.Embedding(6, N_HIDDEN), nn.Embedding(3, N_HIDDEN), pyg.GINEConv(create_mlp(N_HIDDEN))
    return create_pooled(
        encode, *layers, x=lambda _: torch.randint(6, (N_NODES, 1)), edge_attr=create_relations
    )


def create_gps():
    def encode(layers, data):
        return layers[1](layers[0](data.x), data.edge_index, data.batch), data.batch

    return create_pooled(
        encode, nn.Linear(N_FEATURES, N_HIDDEN), pyg.GPSConv(N_HIDDEN, pyg.GINConv(create_mlp(N_HIDDEN)))
    )


def create_node_pooling(pooling):
    def encode(layers, data):
        x, edge_index, _, batch, *_ = layers[1](
            layers[0](data.x, data.edge_index), data.edge_index, batch=data.batch
        )
        return layers[2](x, edge_index), batch

    return create_pooled(
        encode, pyg.GraphConv(N_FEATURES, N_HIDDEN), pooling, pyg.GraphConv(N_HIDDEN, N_HIDDEN)
    )


def create_meta_layer():
    class EdgeModel(nn.Linear):
        def forward(self, source, destination, edge_attr, u, batch):
            return super().forward(torch.cat([source, destination, edge_attr], 1)).tanh()

    class NodeModel(nn.Linear):
        def forward(self, x, edge_index, edge_attr, u, batch):
            return super().forward(torch.cat([x, scatter(edge_attr, edge_index[1], 0, len(x), "mean")], 1))

    layer = pyg.MetaLayer(EdgeModel(2 * N_FEATURES + 2, 4), NodeModel(N_FEATURES + 4, N_HIDDEN))
    return create_pooled(
        lambda layers, data: (layers[0](data.x, data.edge_index, data.edge_attr)[0], data.batch),
        layer,
        edge_attr=create_edge_features,
    )


def create_mincut_pool():
    def forward(layers, data):
        x, mask = to_dense_batch(layers[0](data.x, data.edge_index).tanh(), data.batch)
        x, adjacency, *_ = pyg.dense_mincut_pool(
            x, to_dense_adj(data.edge_index, data.batch), layers[1](x), mask
        )
        return layers[2](x, adjacency).tanh().mean(1)

    layers = (
        pyg.GCNConv(N_FEATURES, N_HIDDEN),
        nn.Linear(N_HIDDEN, 3),
        pyg.DenseGraphConv(N_HIDDEN, N_CLASSES),
    )
    return classify_graphs(Network(forward, *layers))


class DiffPool(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.assignment = (
            pyg.DenseSAGEConv(N_FEATURES, N_HIDDEN),
            pyg.DenseSAGEConv(N_FEATURES, 3),
        )
        self.head = pyg.DenseGraphConv(N_HIDDEN, N_CLASSES)

    def forward(self, x, adj):
        x, adj, *_ = pyg.dense_diff_pool(self.encoder(x, adj).tanh(), adj, self.assignment(x, adj))
        return 0.1 * self.head(x, adj).mean(1)


def create_diffpool():
    data = create_graph()
    data.adj = to_dense_adj(data.edge_index)[0]
    return Architecture(
        DiffPool(),
        data,
        {"graphs": [0]},
        lambda m, d: m(d.x, to_dense_adj(d.edge_index, max_num_nodes=N_NODES)),
    )


def create_schnet():
    def build_radius_graph(pos, batch):
        distances = torch.cdist(pos, pos, compute_mode="donot_use_mm_for_euclid_dist")
        is_edge = ((distances < 2) & (batch[:, None] == batch)).fill_diagonal_(False)
        return is_edge.nonzero().T, distances[is_edge]

    model = pyg.SchNet(N_HIDDEN, N_HIDDEN, 1, 5, 2.0, interaction_graph=build_radius_graph)
    data = create_graph(pos=create_positions, z=lambda _: torch.randint(1, 9, (N_NODES,)), x=lambda _: None)
    return classify_graphs(model, "z", "pos", "batch", data=data, output="regression")


ARCHITECTURES = {
    "GCN": lambda: classify_nodes(create_basic_gnn(pyg.GCN)),
    "GCN, weighted edges": lambda: stack_layers(pyg.GCNConv, "edge_weight", edge_weight=torch.rand),
    "GraphSAGE": lambda: classify_nodes(create_basic_gnn(pyg.GraphSAGE)),
    "GraphSAGE, max": lambda: classify_nodes(create_basic_gnn(pyg.GraphSAGE, aggr="max")),
    "GraphSAGE, LSTM": lambda: classify_nodes(
        create_basic_gnn(pyg.GraphSAGE, aggr="lstm"), data=create_graph().sort(sort_by_row=False)
    ),
    "GIN, jumping knowledge": lambda: classify_nodes(create_basic_gnn(pyg.GIN, jk="cat", norm="batch_norm")),
    "GAT": lambda: classify_nodes(create_basic_gnn(pyg.GAT, heads=2)),
    "GATv2, edge features": lambda: stack_layers(
        lambda i, o: pyg.GATv2Conv(i, o, edge_dim=2), "edge_attr", edge_attr=create_edge_features
    ),
    "TransformerConv": lambda: stack_layers(pyg.TransformerConv),
    "AGNN": lambda: wrap_layer(pyg.AGNNConv()),
    "PNA": create_pna,
    "EdgeCNN": lambda: classify_nodes(create_basic_gnn(pyg.EdgeCNN)),
    "ChebNet": lambda: stack_layers(lambda i, o: pyg.ChebConv(i, o, 2)),
    "SGC": lambda: wrap_layer(pyg.SGConv(N_HIDDEN, N_HIDDEN, 2)),
    "APPNP": lambda: wrap_layer(pyg.APPNP(2, 0.1)),
    "ARMA": lambda: stack_layers(lambda i, o: pyg.ARMAConv(i, o, num_stacks=2, act=nn.Tanh())),
    "GCNII": lambda: wrap_layer(
        pyg.GCN2Conv(N_HIDDEN, 0.1), lambda layer, x, data: layer(x, x, data.edge_index)
    ),
    "MixHop": lambda: wrap_layer(pyg.MixHopConv(N_HIDDEN, N_HIDDEN // 2, [1, 2])),
    "GGNN": lambda: wrap_layer(pyg.GatedGraphConv(N_HIDDEN, 2)),
    "DeeperGCN": lambda: wrap_layer(
        pyg.DeepGCNLayer(pyg.GENConv(N_HIDDEN, N_HIDDEN, learn_t=True), nn.LayerNorm(N_HIDDEN), nn.ReLU())
    ),
    "FiLM": lambda: stack_layers(pyg.FiLMConv),
    "Dir-GNN": lambda: stack_layers(lambda i, o: pyg.DirGNNConv(pyg.SAGEConv(i, o))),
    "Graph U-Net": lambda: classify_nodes(pyg.GraphUNet(N_FEATURES, N_HIDDEN, N_CLASSES, 1)),
    "LINKX": lambda: classify_nodes(pyg.LINKX(N_NODES, N_FEATURES, N_HIDDEN, N_CLASSES, 1)),
    "PMLP": lambda: classify_nodes(models.PMLP(N_FEATURES, N_HIDDEN, N_CLASSES, 2)),
    "SGFormer": lambda: classify_nodes(
        models.SGFormer(N_FEATURES, N_HIDDEN, N_CLASSES, 1, gnn_num_layers=2),
        "x",
        "edge_index",
        "batch",
        output="log_probs",
    ),
    "PointNet": lambda: stack_layers(
        lambda i, o: pyg.PointNetConv(create_mlp(i + 3, o)), "pos", pos=create_positions
    ),
    "R-GCN": lambda: stack_layers(
        lambda i, o: pyg.RGCNConv(i, o, 3), "edge_type", edge_type=create_relations
    ),
    "R-GCN, featureless": create_featureless_rgcn,
    "R-GAT": lambda: stack_layers(
        lambda i, o: pyg.RGATConv(i, o, 3), "edge_type", edge_type=create_relations
    ),
    "GCN without MessagePassing": create_handwritten_gcn,
    "GCN + GRU, time series": create_recurrent_gcn,
    "SIGN": create_sign,
    "HeteroConv": lambda: stack_hetero_layers(
        pyg.HeteroConv(
            {RATED_BY: pyg.GraphConv((4, N_FEATURES), N_CLASSES), FOLLOWS: pyg.GCNConv(N_FEATURES, N_CLASSES)}
        )
    ),
    "HAN": lambda: create_hetero_attention(pyg.HANConv),
    "HGT": lambda: create_hetero_attention(pyg.HGTConv),
    "GAE": create_autoencoder,
    "LightGCN": create_lightgcn,
    "GraphSAGE on user and item tables": create_two_table_recommender,
    "to_hetero recommender": create_hetero_recommender,
    "Edge classifier": create_edge_classifier,
    "GINE, integer features": create_gine,
    "MPNN": lambda: create_pooled(
        lambda layers, data: (layers[0](data.x, data.edge_index, data.edge_attr).tanh(), data.batch),
        pyg.NNConv(N_FEATURES, N_HIDDEN, create_mlp(2, N_FEATURES * N_HIDDEN), aggr="mean"),
        edge_attr=create_edge_features,
    ),
    "AttentiveFP": lambda: classify_graphs(
        pyg.AttentiveFP(N_FEATURES, N_HIDDEN, N_CLASSES, 2, num_layers=2, num_timesteps=2),
        *("x", "edge_index", "edge_attr", "batch"),
        data=create_graph(edge_attr=create_edge_features),
    ),
    "Neural fingerprint": lambda: classify_graphs(
        models.NeuralFingerprint(N_FEATURES, N_HIDDEN, N_CLASSES, 2), "x", "edge_index", "batch"
    ),
    "GraphGPS": create_gps,
    "MetaLayer": create_meta_layer,
    "TopKPooling": lambda: create_node_pooling(pyg.TopKPooling(N_HIDDEN)),
    "SAGPooling": lambda: create_node_pooling(pyg.SAGPooling(N_HIDDEN)),
    "MinCutPool": create_mincut_pool,
    "DiffPool, dense adj": create_diffpool,
    "SchNet": create_schnet,
}


def create_architecture(name):
    """Return the architecture `name` with fixed random weights, in evaluation mode."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        architecture = ARCHITECTURES[name]()
    architecture.model.eval()
    return architecture
