from hypothesis import given, settings
from hypothesis import strategies as st

from embinterp.autoencoder.levels import plan_level_sizes


@settings(max_examples=300)
@given(st.integers(1, 511), st.integers(2, 4096), st.booleans())
def test_level_sizes_are_distinct_and_sum_to_the_dimension_count(n_communities, n_dims, has_coarse_structure):
    sizes = plan_level_sizes(n_communities, n_dims, has_coarse_structure)
    assert sum(sizes) == n_dims
    assert len(set(sizes)) == len(sizes)
    assert min(sizes[1:], default=2) >= 2
