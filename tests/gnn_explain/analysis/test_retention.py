"""The analyses of per-layer masks, against brute force."""

from collections import Counter
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
import torch

from gnn_explain import explain
from gnn_explain.analysis.dropping import dropping_curves
from gnn_explain.analysis.layer_masks import LayerMasks
from gnn_explain.analysis.retention import (
    SELF_STEP,
    inverse_agreement,
    path_shares,
    path_types,
    reached,
    retention,
    stability,
)
from gnn_explain.errors import InputError, UnsupportedError
from gnn_explain.plots.retention import PANELS, overview_plot

NAMES = ("a", "b", "$c")


@pytest.fixture
def make_masks(make_graph):
    def create_masks(seed=0, density=0.4):
        data = make_graph(9, 14)
        data.edge_type = torch.arange(data.num_edges) % 3
        kept = np.random.default_rng(seed).random((3, data.num_edges)) < density
        return LayerMasks.of_graph(data, kept, names=NAMES)

    return create_masks


def enumerate_paths(masks, sources):
    """Yield every retained path, as its edge types and its end node."""
    choices = [[None, *np.flatnonzero(kept)] for kept in masks.kept]
    for node, edges in product(sources, product(*choices)):
        for edge in edges:
            if edge is not None:
                node = masks.edge_index[1, edge] if masks.edge_index[0, edge] == node else -1
        if node >= 0:
            yield tuple(SELF_STEP if edge is None else NAMES[masks.types[edge]] for edge in edges), node


def test_retention_counts_each_layer_and_type(make_masks):
    masks = make_masks()
    table = retention(masks)
    assert len(table) == 9
    for row in table.itertuples():
        kept = masks.kept[row.layer, masks.types == NAMES.index(row.type)]
        assert (row.messages, row.kept, row.share) == (len(kept), kept.sum(), kept.mean())


@pytest.mark.parametrize("seed", range(3))
def test_paths_are_those_of_an_enumeration(seed, make_masks):
    masks, sources, end_nodes = make_masks(seed), [0, 4], [1, 2, 3, 4]
    results = list(enumerate_paths(masks, sources))
    table = path_types(masks, sources, end_nodes)
    expected = Counter(path for path, end in results if end in end_nodes and set(path) != {SELF_STEP})
    assert dict(zip(table["path"], table["count"], strict=True)) == expected
    assert set(np.flatnonzero(reached(masks, sources)[-1])) == {end for _, end in results}
    for row in path_shares(masks, sources).itertuples():
        before = {end for path, end in results if set(path[row.layer :]) == {SELF_STEP}}
        assert row.on_path == sum(start in before for start in masks.edge_index[0, masks.kept[row.layer]])


def test_inverse_agreement_compares_each_edge_with_its_opposite(make_masks):
    masks = make_masks()
    for row in inverse_agreement(masks).itertuples():
        kept = dict(zip(map(tuple, masks.edge_index.T), masks.kept[row.layer], strict=True))
        assert row.agreement == pytest.approx(np.mean([kept[u, v] == kept[v, u] for u, v in kept]))
        assert row.chance == pytest.approx(np.mean([a == b for a, b in product(kept.values(), repeat=2)]))


def test_stability_is_fleiss_kappa(make_masks):
    runs = [make_masks(seed) for seed in (0, 0, 0, 1, 2)]
    observed = np.mean([a.kept == b.kept for a, b in combinations(runs, 2)])
    expected_agreement = np.mean([a == b for a, b in product(np.ravel([run.kept for run in runs]), repeat=2)])
    assert stability(runs).kappa.iloc[-1] == pytest.approx(
        (observed - expected_agreement) / (1 - expected_agreement)
    )
    assert (stability(runs[:3]).kappa == 1).all()
    with pytest.raises(InputError, match="two or more"):
        stability(runs[:1])


def test_only_messages_that_can_reach_the_target_are_counted(make_case):
    case = make_case("rgcn")
    results = explain(case.model, case.data, "graphmask", nodes=range(10), steps=0)
    table = retention(LayerMasks.of(results, case.data))
    assert (table.share == 1).all()
    into_targets = case.data.edge_type[case.data.edge_index[1] < 10]
    assert table[table.layer == 1].messages.tolist() == into_targets.bincount().tolist()
    with pytest.raises(UnsupportedError, match="graphmask"):
        LayerMasks.of(explain(case.model, case.data, "random", nodes=[0]))


def test_dropping_starts_at_the_model_and_ends_at_the_mask(make_case):
    case = make_case("gin")
    results = explain(case.model, case.data, "graphmask", nodes=range(20), steps=30, tolerance=0.3)
    curves = dropping_curves(case.model, case.data, results, score=torch.sum)
    assert (
        curves.retained[0] == curves.discarded[0] == pytest.approx(float(case.output()[:20].sum()), abs=1e-4)
    )
    assert curves.discarded[4] == pytest.approx(
        sum(result.details["masked_output"].sum() for result in results), abs=1e-4
    )

    all_retained = [
        replace(result, layer_scores=np.ones_like(result.layer_scores), details={}) for result in results
    ]
    curves = dropping_curves(case.model, case.data, all_retained, score=torch.sum)
    assert curves.retained[4] == pytest.approx(float(case.output(slice(0))[:20].sum()), abs=1e-4)
    assert (dropping_curves(case.model, case.data, all_retained).discarded == 1).all()


@pytest.mark.parametrize("density", [0, 0.4])
def test_every_table_is_drawn(density, make_masks, tmp_path):
    masks = make_masks(density=density)
    tables = {
        "retention": retention(masks),
        "path_types": path_types(masks),
        "path_shares": path_shares(masks, [0]),
        "inverse_agreement": inverse_agreement(masks),
        "stability": stability([masks, masks]),
    }
    figure = overview_plot(tables, "$ stays text $_")
    figure.savefig(tmp_path / "overview.png", dpi=30)
    assert len(figure.axes) == len(tables)
    assert [
        label.get_text() for label in PANELS["retention"](tables["retention"]).axes[0].get_yticklabels()
    ] == [*NAMES]
