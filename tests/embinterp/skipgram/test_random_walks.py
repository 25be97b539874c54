import networkx as nx
import numpy as np
import pytest
import torch
from scipy import stats

from embinterp import read_graph
from embinterp.skipgram.random_walks import Walker
from embinterp.skipgram.sampling import build_alias_table
from embinterp.skipgram.torch_walks import TorchWalker
from embinterp.skipgram.transitions import END


@pytest.fixture(params=["numba", "torch"])
def sample_walks(request):
    def sample_with_backend(graph, p, q, walks_per_node, length):
        starts = np.tile(np.arange(graph.n_nodes), walks_per_node)
        if request.param == "numba":
            return Walker(graph, p, q).sample_walks(starts, length, np.uint64(7))
        walker = TorchWalker(graph, p, q, torch.Generator().manual_seed(7), torch.device("cpu"))
        return walker.sample_walks(torch.tensor(starts), length).numpy()

    return sample_with_backend


def build_wheel_with_tail(weighted, directed):
    """A hub, triangles, a leaf and a square: every type of second step occurs."""
    graph = nx.wheel_graph(8)
    graph.add_edges_from([(0, 8), (0, 9), (0, 10), (1, 11), (11, 12), (12, 2), (9, 10)])
    rng = np.random.default_rng(0)
    if directed:
        graph = nx.DiGraph(graph)
        graph.remove_edges_from([(0, 3), (2, 1), (12, 11), (5, 6)])
    for *_, data in graph.edges(data=True):
        data["weight"] = float(rng.uniform(0.2, 5)) if weighted else 1.0
    return graph


def compute_step_probabilities(graph, previous, current, p, q):
    bias = {
        node: 1 / p if node == previous else 1 if graph.has_edge(previous, node) else 1 / q
        for node in graph[current]
    }
    weights = np.array([graph[current][node]["weight"] * bias[node] for node in graph[current]])
    return weights / weights.sum()


def is_within_binomial_interval(counts, probabilities):
    low, high = stats.binom.interval(1 - 1e-7, int(counts.sum()), probabilities.round(12))
    return ((low <= counts) & (counts <= high)).all()


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("p", "q"),
    [(1, 1), (1, 0.5), (0.25, 4), (4, 0.25), (30, 30), (1e-9, 1), (1e9, 1e9), (1e9, 1e-9), (1e-300, 1e300)],
)
def test_steps_follow_the_exact_transition_probabilities(sample_walks, p, q, weighted, directed):
    source = build_wheel_with_tail(weighted, directed)
    graph = read_graph(source, directed=directed)
    walks = np.array(graph.ids, dtype=int)[sample_walks(graph, p, q, 5_000, 3)]
    counts = np.zeros((len(source),) * 3)
    np.add.at(counts, tuple(walks.T), 1)

    for previous in source:
        first = np.array([data["weight"] for data in source[previous].values()])
        assert is_within_binomial_interval(
            counts[previous].sum(axis=1)[list(source[previous])], first / first.sum()
        )
        for current in source[previous]:
            observed = counts[previous, current, list(source[current])]
            assert observed.sum() == counts[previous, current].sum()
            assert is_within_binomial_interval(
                observed, compute_step_probabilities(source, previous, current, p, q)
            )


@pytest.mark.parametrize("p", [1, 0.5, 2])
def test_directed_walks_stop_at_a_sink_and_never_return_to_a_source(sample_walks, p):
    graph = read_graph([("start", "mid"), ("mid", "fork"), ("fork", "mid"), ("fork", "end")], directed=True)
    start, end = graph.rows(["start", "end"])
    walks = sample_walks(graph, p, 1, 200, 12)
    assert (walks[:, 1:][walks[:, :-1] == end] == END).all()
    assert (walks[:, 1:][walks[:, :-1] == END] == END).all()
    assert start not in walks[:, 1:]


def test_alias_tables_give_each_entry_its_probability_over_24_orders_of_magnitude():
    weights = np.concatenate([10.0 ** np.linspace(-12, 12, 40), [3.0], np.random.default_rng(0).random(25)])
    bounds = np.array([0, 40, 40, 41, 66])
    thresholds, aliases = build_alias_table(bounds, weights)
    mass = thresholds + np.bincount(aliases, 1 - thresholds.astype(float), len(weights))
    for segment in (slice(0, 40), slice(40, 41), slice(41, 66)):
        np.testing.assert_allclose(mass[segment], weights[segment] / weights[segment].mean(), rtol=1e-5)
