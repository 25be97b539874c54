from itertools import combinations

import networkx as nx
import numpy as np
import pytest

from embinterp.core.dimension import Dimension
from embinterp.errors import SettingsError


def get_member_sets(run, **options):
    return {name: set(nodes) for name, nodes in run.members(**options).groupby("dimension")["node"]}


@pytest.mark.parametrize("n_cliques", [2, 3, 5])
def test_a_node_linked_equally_to_several_cliques_has_equal_memberships(build_partition_run, n_cliques):
    cliques = [[f"{clique}.{index}" for index in range(6)] for clique in range(n_cliques)]
    edges = {pair: 1 for nodes in cliques for pair in combinations(nodes, 2)}
    for clique, nodes in enumerate(cliques):  # the sum of these weights depends on their order
        edges |= {("hub", node): w for node, w in zip(nodes, np.roll([0.1, 0.2, 0.3], clique), strict=False)}
    columns = {node: clique for clique, nodes in enumerate(cliques) for node in nodes} | {"hub": 0}

    table = build_partition_run(edges, columns, list(edges.values())).members()

    values = table.loc[table["node"] == "hub", "membership"].tolist()
    assert values == [values[0]] * n_cliques
    assert values[0] == pytest.approx(1 / n_cliques)
    assert len(table) == 7 * n_cliques


@pytest.mark.parametrize("min_membership", [0, 0.4, 1])
def test_memberships_are_edge_fractions_and_nest(build_partition_run, min_membership):
    graph, rng = nx.relabel_nodes(nx.gnm_random_graph(150, 500, seed=0), str), np.random.default_rng(0)
    dimensions = [Dimension(f"d{c}", "coarse") for c in range(2)]
    dimensions += [Dimension(f"d{c + 2}", "community", c // 2) for c in range(4)]
    dimensions += [Dimension(f"d{c + 6}", "fine", 2 + c // 3) for c in range(12)]
    columns = {n: [c // 6, 2 + c // 3, 6 + c] for n, c in zip(graph, rng.integers(12, size=150), strict=True)}
    run = build_partition_run(graph.edges, columns, dimensions=dimensions)

    table = run.members(min_membership=min_membership)
    members = get_member_sets(run, min_membership=min_membership)

    for node, name, membership in table.itertuples(index=False):
        assert membership == pytest.approx(
            np.mean([int(name[1:]) in columns[other] for other in graph[node]])
        )
    for dimension in dimensions[2:]:
        assert members[dimension.name] <= members[dimensions[dimension.parent].name]
    assert set().union(*(members[d.name] for d in dimensions[6:])) == set(graph) - set(nx.isolates(graph))


def test_members_of_cliques_are_the_cliques_and_match_inspect(run):
    members = get_member_sets(run)

    assert members["d3"] == {f"n{node}" for node in range(10, 20)}
    assert members["d1"] == members["d4"] | members["d5"]
    assert {row["dimension"]: row["n_members"] for row in run.inspect()["dimensions"]} == {
        "background": 0
    } | {name: len(nodes) for name, nodes in members.items()}
    assert {row["dimension"] for row in run.inspect(node="n12")["memberships"]} == {"d0", "d3"}


def test_a_node_that_is_zero_at_a_scale_is_not_assigned_to_its_first_dimension(build_partition_run):
    dimensions = [Dimension("d0", "fine", 1), Dimension("d1", "community"), Dimension("d2", "community")]
    columns = {"a": [1, 0], "b": [1, 0], "c": [2, 2], "d": [2, 2]}

    run = build_partition_run(["ab", "cd"], columns, dimensions=dimensions)

    assert get_member_sets(run)["d0"] == {"a", "b"}
    assert run.inspect(dim="d0")["size"] == 2


@pytest.mark.parametrize("value", [-0.1, 1.5, float("nan"), "0.5"])
def test_an_invalid_threshold_is_rejected(run, value):
    with pytest.raises(SettingsError, match="min_membership"):
        run.members(min_membership=value)
