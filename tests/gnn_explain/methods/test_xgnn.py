import networkx as nx
import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.utils import to_networkx, to_undirected

from gnn_explain import explain
from gnn_explain.analysis.generation import generate
from gnn_explain.benchmarks import motifs
from gnn_explain.benchmarks.training import seed_torch
from gnn_explain.benchmarks.trials import build_graph_trial
from gnn_explain.errors import UnsupportedError
from gnn_explain.methods.xgnn import XGNN
from gnn_explain.plots.gallery import plot_generated_graphs


class BondCounter(nn.Module):
    """Predicts class 1 for over `threshold` edges between types 0 and 1, minus endpoints of other types."""

    def __init__(self, threshold):
        super().__init__()
        self.conv, self.threshold = pyg.SimpleConv("sum"), threshold

    def forward(self, x, edge_index, batch=None):
        neighbor_sums = self.conv(x, edge_index)
        count = pyg.global_add_pool(
            x[:, :1] * neighbor_sums[:, 1:2] - neighbor_sums[:, 2:].sum(1, keepdim=True), batch
        )
        return 4 * (count - self.threshold - 0.5) * torch.tensor([-1, 1])


def build_typed_graph(graph, types):
    return Data(torch.eye(6)[types], to_undirected(torch.tensor(list(graph.edges)).T))


@pytest.fixture(scope="module")
def molecules():
    """Type 0 has degree at most 3, and the others at most 2. Type 5 is adjacent only to type 0."""
    chains = [build_typed_graph(nx.path_graph(4), [0, a, b, 0]) for a in range(5) for b in range(5)]
    return [*chains, build_typed_graph(nx.star_graph(3), [0, 5, 5, 1])]


@pytest.fixture(scope="module")
def motif_trial():
    return build_graph_trial(motifs.ba_2motifs(0, 200), [], 0, epochs=25)


def compute_probability(model, graph, label):
    return float(model(graph.x, graph.edge_index).softmax(1)[0, label].detach())


def test_the_model_assigns_generated_graphs_to_their_class(motif_trial, tmp_path):
    results = generate(motif_trial.model, motif_trial.data)
    assert [result.label for result in results] == [0, 1]
    for result in results:
        assert compute_probability(motif_trial.model, result.graph, result.label) == pytest.approx(
            result.probability, abs=1e-4
        )
        assert result.probability >= 0.95 and not result.partial
        assert nx.is_connected(to_networkx(result.graph, to_undirected=True))
    plot_generated_graphs(results).savefig(tmp_path / "graphs.png")


def test_the_trained_policy_outperforms_an_untrained_one(molecules):
    method = {"steps": 12, "epochs": 40}
    (learned,) = generate(BondCounter(9), molecules, label=1, method=XGNN(**method))
    (untrained,) = generate(BondCounter(9), molecules, label=1, method=XGNN(lr=0, **method))
    assert compute_probability(BondCounter(9), learned.graph, 1) >= 0.95 and not learned.partial
    assert untrained.partial and untrained.probability < 0.95
    assert learned.graph.num_edges < 2 * 12


def test_graphs_respect_the_degrees_and_type_pairs_of_the_data(molecules):
    (result,) = generate(BondCounter(0), molecules, label=0, method=XGNN(min_nodes=20, epochs=1))
    types, graph = result.graph.x.argmax(1).tolist(), to_networkx(result.graph, to_undirected=True)
    assert 2 * len(graph.edges) == result.graph.num_edges and not nx.number_of_selfloops(graph)
    assert all(degree <= [3, 2, 2, 2, 2, 1][types[node]] for node, degree in graph.degree)
    assert all(0 in (types[a], types[b]) for a, b in graph.edges if 5 in (types[a], types[b]))


def test_an_exhausted_budget_is_flagged_and_progress_is_reported(molecules):
    stages = set()
    (result,) = explain(
        BondCounter(50),
        molecules,
        "xgnn",
        graphs=[0],
        label=1,
        budget=40,
        progress=lambda stage, _: stages.add(stage),
    )
    assert result.partial and result.details["tried"] == 40
    assert "generating a graph of class 1" in stages


def test_the_generated_graph_does_not_depend_on_the_targets(motif_trial):
    state = torch.get_rng_state()
    (generated,) = generate(motif_trial.model, motif_trial.data, label=1, seed=3, method=XGNN(epochs=3))
    results = explain(motif_trial.model, motif_trial.data, "xgnn", graphs=[0, 1], label=1, seed=3, epochs=3)
    assert all(
        (result.details["graph"]["edge_index"] == generated.graph.edge_index.numpy()).all()
        for result in results
    )
    assert len(results[1].edge_mask) == motif_trial.data[1].num_edges
    assert torch.get_rng_state().equal(state)


def test_integer_features_and_edge_attributes_come_from_the_data(make_graph):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.atoms, self.conv = nn.Embedding(3, 2), pyg.GINEConv(nn.Linear(2, 2))

        def forward(self, x, edge_index, edge_attr, batch=None):
            return pyg.global_add_pool(self.conv(self.atoms(x), edge_index, edge_attr), batch)

    graph = make_graph()
    data = Data(graph.y, graph.edge_index, graph.y[graph.edge_index].sum(0)[:, None].float().repeat(1, 2))
    with seed_torch(0):
        model = Net()
    (result,) = generate(model, [data], label=0, method=XGNN(epochs=2))
    assert result.graph.edge_attr[:, 0].tolist() == result.graph.x[result.graph.edge_index].sum(0).tolist()


def test_node_tasks_and_infeasible_constraints_are_rejected(molecules, make_case):
    case = make_case("gcn")
    with pytest.raises(UnsupportedError, match="does not explain nodes"):
        explain(case.model, case.data, "xgnn", nodes=[0])
    with pytest.raises(UnsupportedError, match="lower min_nodes"):
        generate(BondCounter(0), molecules, method=XGNN(max_degree=1, epochs=1))
