import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from embinterp.core.prototypes import find_top_prototypes


@given(st.integers(0, 1000), st.integers(1, 30), st.integers(1, 10))
def test_top_prototypes_equal_a_full_sort(seed, n_prototypes, top_k):
    rng = np.random.default_rng(seed)
    inputs, prototypes = (rng.normal(size=(size, 4)).astype(np.float32) for size in (5, n_prototypes))
    labels = np.sort(rng.integers(12, size=n_prototypes))
    indices, logits = find_top_prototypes(inputs, prototypes, labels, top_k)
    for row, row_logits in enumerate(inputs @ prototypes.T):
        expected = sorted((row_logits[labels == label].max() for label in set(labels)), reverse=True)[:top_k]
        assert logits[row].tolist() == row_logits[indices[row]].tolist() == expected
