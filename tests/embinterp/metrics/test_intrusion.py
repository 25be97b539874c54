import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from embinterp.metrics.intrusion import compute_dist_ratio
from tests.embinterp.factories import make_planted_partition


def test_dist_ratio_where_every_intruder_is_alike():
    rng = np.random.default_rng(0)
    top = np.column_stack([2 + rng.random(5), rng.random(5) / 2 - 1])
    outlier = np.array([-1.0, 9.0])
    vectors = np.vstack([top, np.tile(outlier, (5, 1)), np.zeros((10, 2))])
    first = cdist([outlier], top, "cosine").mean() / pdist(top, "cosine").mean()
    assert compute_dist_ratio(vectors[:, :1]) is None  # no other dimension can supply an intruder
    # The second dimension's top five are identical, so their distance is taken to be 1e-6.
    seconds = cdist([outlier], top, "cosine")[0] / 1e-6
    assert np.isclose(2 * compute_dist_ratio(vectors) - first, seconds, rtol=1e-9).any()


def test_dist_ratio_is_near_one_by_chance_and_far_above_it_for_communities():
    assert compute_dist_ratio(np.random.default_rng(0).normal(size=(300, 128))) == pytest.approx(1, abs=0.1)
    assert compute_dist_ratio(make_planted_partition()[1].vectors[:, :4]) > 3
