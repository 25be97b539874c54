import json

import numpy as np
import pytest

from embinterp.api.compare import compare
from embinterp.errors import InputError, SettingsError


@pytest.fixture(scope="module")
def build_run(build_partition_run):
    """Return a function that builds a run from one range of node numbers per dimension."""

    def build_run(*groups):
        columns = {str(node): column for column, nodes in enumerate(groups) for node in nodes}
        return build_partition_run([list(columns)[:2]], columns)

    return build_run


@pytest.fixture(scope="module")
def runs(build_run):
    before = build_run(range(20), range(20, 50), range(50, 62), range(62, 70), range(70, 80))
    after = build_run(range(100, 110), [0, *range(50, 70)], range(20, 38), range(38, 50), range(1, 20))
    return before, after


def test_each_planted_change_is_reported(runs):
    comparison = compare(*runs)

    assert [(row["event"], row["before"], row["after"], row["jaccard"]) for row in comparison.events] == [
        ("persisted", ["d0"], ["d4"], 19 / 20),
        ("split", ["d1"], ["d2", "d3"], 1),
        ("merged", ["d2", "d3"], ["d1"], 20 / 21),
        ("appeared", [], ["d0"], None),
        ("vanished", ["d4"], [], None),
    ]
    assert comparison.moved == [{"node": "0", "before": "d0", "after": "d1"}]
    assert (comparison.appeared, comparison.vanished) == (["d0"], ["d4"])
    assert comparison.added_nodes == list(map(str, range(100, 110)))
    assert comparison.removed_nodes == list(map(str, range(70, 80)))
    assert json.loads(json.dumps(comparison.to_dict(), allow_nan=False)) == comparison.to_dict()


def test_swapping_the_runs_inverts_the_events(runs):
    inverse = {"split": "merged", "merged": "split", "appeared": "vanished", "vanished": "appeared"}

    forward, backward = compare(*runs), compare(*reversed(runs))

    assert sorted(
        (inverse.get(e["event"], e["event"]), e["after"], e["before"]) for e in forward.events
    ) == sorted((e["event"], e["before"], e["after"]) for e in backward.events)


def test_permuted_columns_and_rows_persist_under_other_names(build_run):
    groups = [range(10), range(10, 25), range(25, 30)]

    comparison = compare(build_run(*groups), build_run(*reversed(groups)))

    assert (comparison.counts["persisted"], comparison.moved, comparison.same_name_fraction) == (3, [], 0.5)


def test_independent_partitions_have_no_match(build_run):
    nodes = np.random.default_rng(0).permutation(600)

    comparison = compare(build_run(*np.split(np.arange(600), 6)), build_run(*np.split(nodes, 6)))

    assert comparison.counts == {"persisted": 0, "split": 0, "merged": 0, "appeared": 6, "vanished": 6}
    assert len(comparison.moved) == 600


def test_another_scale_can_be_compared(run):
    assert [event["before"] for event in compare(run, run, scale="coarse").events] == [["d0"], ["d1"]]
    with pytest.raises(SettingsError, match="'coarse', 'community'"):
        compare(run, run, scale="fine")


def test_runs_without_common_nodes_are_rejected(run, runs):
    with pytest.raises(InputError, match="no node id in common"):
        compare(run, runs[0])


def test_the_plot_has_one_band_per_flow_and_literal_labels(build_run, runs, tmp_path):
    before = build_run(range(20), range(20, 70)).rename({"d0": "$\\nope{$"})
    comparison = compare(before, runs[1])

    (ax,) = comparison.plot(tmp_path / "flows.png").axes

    assert len(ax.collections) == len(comparison.flows) == 5
    assert "$\\nope{$ (20)" in [text.get_text() for text in ax.texts]
    assert (tmp_path / "flows.png").read_bytes().startswith(b"\x89PNG")
