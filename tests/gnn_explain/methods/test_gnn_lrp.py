from itertools import product

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch_geometric import nn as pyg
from torch_geometric.utils import to_dense_adj

from gnn_explain import Engine, UnsupportedError, explain
from gnn_explain.benchmarks.training import seed_torch
from gnn_explain.errors import SettingsError

UNLIMITED = 10**6


class Net(nn.Module):
    """Three layers without biases, with skip connections and concatenated outputs."""

    def __init__(self, layer, act, output_activation, pool):
        super().__init__()
        self.layers = nn.ModuleList(layer() for _ in range(3))
        self.head, self.act, self.output_activation, self.pool = (
            nn.Linear(24, 3),
            act,
            output_activation,
            pool,
        )
        for name, weight in self.named_parameters():
            weight.data *= not name.endswith("bias")

    def compute_logits(self, x, edge_index, batch=None):
        states = [x]
        for layer in self.layers:
            states.append(self.act(layer(states[-1], edge_index)) + states[-1])
        concatenated = torch.cat(states, 1)
        return self.head(concatenated if self.pool is None else self.pool(concatenated, batch))

    def forward(self, x, edge_index, batch=None):
        return self.output_activation(self.compute_logits(x, edge_index, batch))


LAYERS = {
    "gcn": lambda: pyg.GCNConv(6, 6),
    "gin": lambda: pyg.GINConv(pyg.MLP([6, 8, 6]), eps=0.3),
    "graph": lambda: pyg.GraphConv(6, 6),
    "sage": lambda: pyg.SAGEConv(6, 6),
}
ARCHITECTURES = {
    "relu": (torch.relu, lambda out: out, None),
    "elu, log_softmax": (functional.elu, lambda out: functional.log_softmax(out, 1), None),
    "layer norm, mean pool": (nn.LayerNorm(6), lambda out: out.softmax(1), pyg.global_mean_pool),
    "graph norm, sum pool": (pyg.GraphNorm(6), lambda out: out, pyg.global_add_pool),
    "tanh, max pool": (torch.tanh, lambda out: out, pyg.global_max_pool),
}


@pytest.mark.parametrize(("layer", "architecture"), list(product(LAYERS, ARCHITECTURES)))
def test_without_biases_relevance_is_conserved(make_graph, layer, architecture):
    data = make_graph(9, 9)
    data.x = data.x.double()
    with seed_torch(0):
        model = Net(LAYERS[layer], *ARCHITECTURES[architecture]).double().eval()
    targets = {"graphs": [0]} if model.pool else {"nodes": [0]}
    (result,) = explain(model, data, "gnn_lrp", walks=UNLIMITED, **targets)
    logit = model.compute_logits(data.x, data.edge_index)[0, result.prediction.label].item()
    walks, scores = result.details["walks"], result.details["walk_scores"]

    assert scores.sum() == pytest.approx(logit) and result.details["absorbed"] == pytest.approx(0, abs=1e-9)
    np.testing.assert_allclose(np.bincount(walks[:, 0], scores, 9), result.node_mask, atol=1e-9)
    for depth, mask in enumerate(result.layer_masks):
        edge_relevances = [
            scores[(walks[:, depth : depth + 2] == edge).all(1)].sum() for edge in data.edge_index.T.numpy()
        ]
        np.testing.assert_allclose(edge_relevances, mask, atol=1e-9)


def test_walks_equal_a_direct_implementation_of_the_published_rule(make_graph):
    data = make_graph(7, 8)
    data.x = data.x.abs().double()
    with seed_torch(0):
        model = pyg.GCN(6, 5, 3, 4, bias=False).double().requires_grad_(False)
    (result,) = explain(model, data, "gnn_lrp", nodes=[0], walks=UNLIMITED, gamma=(2, 1, 0.5))

    adjacency = to_dense_adj(data.edge_index, max_num_nodes=7)[0].double() + torch.eye(7)
    adjacency /= adjacency.sum(0).outer(adjacency.sum(0)).sqrt()
    weights, states = [conv.lin.weight.T for conv in model.convs], [data.x]
    for weight in weights:
        states.append((adjacency @ states[-1] @ weight).relu())

    def compute_reference_relevance(walk):
        relevance = states[3][0] * (torch.arange(4) == result.prediction.label)
        for depth, gamma in zip((2, 1, 0), (0.5, 1, 2), strict=True):
            gamma_weights = weights[depth] + gamma * weights[depth].relu()
            sender, receiver = walk[depth : depth + 2]
            total = adjacency[receiver] @ states[depth] @ gamma_weights
            fractions = (
                adjacency[receiver, sender] * states[depth][sender][:, None] * gamma_weights / (total + 1e-30)
            )
            relevance = fractions @ relevance
        return float(relevance.sum())

    scores_by_walk = dict(
        zip(map(tuple, result.details["walks"].tolist()), result.details["walk_scores"], strict=True)
    )
    assert result.details["logit"] > 0 and len(scores_by_walk) > 10
    for walk in product(range(7), range(7), range(7), [0]):
        assert scores_by_walk.get(walk, 0) == pytest.approx(compute_reference_relevance(walk), abs=1e-9)


def test_an_exhausted_budget_drops_walks_but_keeps_the_masks_complete(make_case):
    case = make_case("gcn-norm-jk")
    engine = Engine(case.model, case.data)
    (full,), (truncated,) = (
        explain(engine, method="gnn_lrp", nodes=[3], walks=UNLIMITED, budget=n) for n in (UNLIMITED, 6)
    )
    assert (
        truncated.partial
        and not full.partial
        and 0 < len(truncated.details["walks"]) < len(full.details["walks"])
    )
    assert truncated.edge_mask.equal(full.edge_mask)
    assert full.details["walk_scores"].sum() + full.details["absorbed"] == pytest.approx(
        full.details["logit"], 1e-4
    )
    torch.testing.assert_close(engine.create_batch(engine.create_instances([3])).run()[0], case.output()[3])


def test_unsupported_layers_and_invalid_settings_are_rejected(make_case):
    case = make_case("gat")
    with pytest.raises(UnsupportedError, match=r"GATConv.*integrated_gradients"):
        explain(case.model, case.data, "gnn_lrp", nodes=[0])
    with pytest.raises(SettingsError, match="gamma"):
        explain(case.model, case.data, "gnn_lrp", nodes=[0], gamma=[1, -1])
