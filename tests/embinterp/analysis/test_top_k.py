import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embinterp.analysis import top_k


@given(st.integers(1, 80), st.integers(1, 4), st.integers(1, 9), st.integers(0, 99))
def test_top_rows_equal_a_full_sort_across_blocks_and_ties(n_rows, n_columns, count, seed):
    vectors = np.random.default_rng(seed).integers(6, size=(n_rows, n_columns)).astype(np.float32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            top_k, "iterate_batch_slices", lambda n, _: [slice(row, row + 25) for row in range(0, n, 25)]
        )
        top_rows = top_k.find_top_rows(vectors, count, ties := np.arange(n_rows) % 3)

    for rows, values in zip(top_rows, vectors.T, strict=True):
        expected = sorted(np.flatnonzero(values), key=lambda row, values=values: (-values[row], -ties[row]))
        assert rows.tolist() == expected[:count]


@pytest.mark.parametrize("is_signed", [False, True])
def test_top_edges_equal_those_of_deleting_the_column(is_signed):
    rng = np.random.default_rng(0)
    vectors, edges = rng.normal(size=(60, 5)), rng.permutation(np.argwhere(np.tri(60, k=-1)))[:400]
    vectors = vectors if is_signed else np.abs(vectors)
    products = vectors[edges[:, 0]] * vectors[edges[:, 1]]
    losses = products.mean(axis=1) - np.delete(products, 2, axis=1).mean(axis=1)

    top_edges, importance = top_k.find_top_edges(vectors, edges, 2, 40, is_signed=is_signed)

    np.testing.assert_array_equal(top_edges, edges[np.argsort(-losses)[:40]])
    np.testing.assert_allclose(importance, np.sort(losses)[::-1][:40])
