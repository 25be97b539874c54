import networkx as nx
import numpy as np
import pytest
from scipy.stats import special_ortho_group

from embinterp import Embedding, EmbinterpError, fit


@pytest.fixture(scope="module")
def graph():
    return nx.planted_partition_graph(6, 40, 0.3, 0.01, seed=0)


def get_assignments(run, nodes):
    return run.embedding.reindex(nodes).vectors.argmax(axis=1)


@pytest.mark.parametrize("dims", ["auto", 32])
def test_dimensions_keep_their_columns_and_a_new_community_is_appended(graph, dims):
    first = fit(graph, dims=dims, threads=1).rename({"d0": "largest"})
    changed = nx.compose(graph, nx.complete_graph(range(240, 255)))
    changed.add_edges_from([(240, 50), (241, 100)])
    changed.remove_nodes_from(range(40))
    second = fit(changed, warm_start=first, seed=1, threads=1)

    n_dims, kept = first.embedding.n_dims, range(40, 240)
    assert second.dimensions[:n_dims] == first.dimensions
    assert [dimension.name for dimension in second.dimensions[n_dims:]] == [f"d{n_dims}"]
    assert (get_assignments(second, range(240, 255)) == n_dims).all()
    assert (get_assignments(second, kept) == get_assignments(first, kept)).mean() >= 0.95


@pytest.mark.parametrize("objective", ["edge", "rotation"])
def test_vectors_in_other_coordinates_give_the_same_output(graph, objective):
    first = fit(graph, base_dims=32, objective=objective, threads=1)
    rotated = Embedding(first.base.ids, first.base.vectors @ special_ortho_group.rvs(32, random_state=0))
    second = fit(graph, embedding=rotated, warm_start=first, threads=1)
    np.testing.assert_allclose(second.embedding.vectors, first.embedding.vectors, atol=0.1)


def test_incompatible_settings_and_unrelated_graphs_are_rejected(graph):
    first = fit(graph, walks=5, threads=1)
    with pytest.raises(EmbinterpError, match="dims must be 'auto', as in warm_start, got 8"):
        fit(graph, warm_start=first, dims=8)
    with pytest.raises(EmbinterpError, match="shares no node"):
        fit([("a", "b"), ("b", "c")], warm_start=first)


def test_a_vanished_dimension_loses_its_label(graph):
    first = fit(graph, threads=1)
    removed, kept = get_assignments(first, [0, 100]).tolist()
    first.rename({removed: "removed", kept: "kept"})
    second = fit(graph.subgraph(range(40, 240)), warm_start=first, threads=1)
    assert (second.dimensions[removed].label, second.dimensions[kept].label) == (None, "kept")
