import numpy as np
import pytest
from scipy import sparse, stats

from embinterp.analysis.enrichment import compute_hypergeometric_tail, find_enriched_attributes
from embinterp.core.attributes import Attributes


def build_attributes(columns):
    return Attributes(list(columns), sparse.csr_array(np.column_stack(list(columns.values())).astype(float)))


def test_planted_attributes_are_enriched_and_noise_is_not(planted):
    run, rng = planted(4, 30), np.random.default_rng(0)
    cliques = run.communities.labels()
    columns = {
        "word": (cliques == 0) & (rng.random(120) < 0.7),
        "year": 1990 + 10 * (cliques == 3) + rng.normal(size=120),
        "constant": np.full(120, 0.1),
    } | {f"noise {index}": rng.random(120) < rng.uniform(0.01, 0.5) for index in range(200)}

    rows = run.inspect(attributes=build_attributes(columns))["dimensions"]

    assert [row["attributes"] for row in rows[2:]] == [["word"], [], [], ["year"], []]
    (year,) = rows[5]["enrichment"]
    assert year["correlation"] == pytest.approx(np.corrcoef(columns["year"], cliques == 3)[0, 1])
    assert year["effect_size"] == pytest.approx(stats.zscore(columns["year"])[cliques == 3].mean())


def test_p_values_and_fdr_agree_with_scipy():
    rng = np.random.default_rng(0)
    is_member = rng.random((300, 5)) < 0.2
    values = rng.random((300, 20)) < 0.1 + 0.3 * np.tile(is_member, 4) * rng.random(20)
    tables = [[stats.contingency.crosstab(m, v).count for v in values.T] for m in is_member.T]
    p_values = np.array(
        [[stats.fisher_exact(t, alternative="greater").pvalue for t in row] for row in tables]
    )
    fdr = stats.false_discovery_control(p_values.ravel()).reshape(p_values.shape)
    attributes = build_attributes({str(index): column for index, column in enumerate(values.T)})

    enrichment = find_enriched_attributes(sparse.csc_array(is_member.astype(float)), attributes, 20)

    rows = {(dim, int(row["attribute"])): row for dim, dim_rows in enumerate(enrichment) for row in dim_rows}
    assert len(rows) > 5
    assert set(rows) == set(map(tuple, np.argwhere(fdr <= 0.05).tolist()))
    for (dim, column), row in rows.items():
        assert (row["p_value"], row["fdr"]) == pytest.approx(
            (p_values[dim, column], fdr[dim, column]), rel=1e-9, abs=0
        )
        expected_fold = values[is_member[:, dim], column].mean() / values[:, column].mean()
        assert row["fold_enrichment"] == pytest.approx(expected_fold)


def test_the_hypergeometric_tail_agrees_with_scipy():
    rng = np.random.default_rng(0)
    marked, draws = rng.integers(1, 1999, size=(2, 300)).astype(float)
    successes = np.minimum(marked * draws // 2000 + rng.integers(1, 40, 300), np.minimum(marked, draws))

    tails = compute_hypergeometric_tail(successes, 2000, marked, draws)

    np.testing.assert_allclose(tails, stats.hypergeom.sf(successes - 1, 2000, marked, draws), rtol=1e-8)


def test_heavy_tailed_noise_is_rarely_enriched():
    rng = np.random.default_rng(0)
    memberships = sparse.csc_array(np.eye(20)[np.arange(200) % 20])
    attribute_sets = [build_attributes(dict(enumerate(rng.pareto(1, (10, 200))))) for _ in range(40)]

    n_discoveries = sum(any(find_enriched_attributes(memberships, noise, 1)) for noise in attribute_sets)

    assert n_discoveries <= 2


def test_nodes_without_attributes_are_not_counted_as_zeros(planted):
    ages = {f"n{node}": {"age": 40 + node % 2} for node in range(30)}  # the first clique only

    with pytest.warns(UserWarning, match="90 nodes"):
        result = planted(4, 30).inspect(dim="d2", attributes=ages)

    assert result["attributes"] == []
