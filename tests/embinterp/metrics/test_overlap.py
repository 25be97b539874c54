import numpy as np
import pytest

from embinterp.metrics.overlap import count_cooccurrences


@pytest.mark.parametrize("density", [0.005, 0.5])
def test_shared_counts_are_the_same_for_sparse_and_dense_masks(density):
    masks = np.random.default_rng(0).random((2000, 30)) < density
    np.testing.assert_array_equal(count_cooccurrences(masks), masks.T.astype(int) @ masks)
