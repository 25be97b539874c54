import numpy as np
import pytest

from embinterp.present.layout import compute_disc_layout, compute_node_layout, pack_discs_in_rings


@pytest.mark.parametrize(("n_groups", "density"), [(1, 0), (2, 1), (3, 0), (30, 0.05), (150, 1)])
def test_discs_are_disjoint_inside_the_square_and_contain_their_nodes(n_groups, density):
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 8, n_groups) ** 2
    links = np.triu(rng.random((n_groups, n_groups)) < density, 1).astype(float)
    groups = np.repeat(np.arange(n_groups), sizes)

    centers, radii = compute_disc_layout(sizes, links + links.T)
    points = compute_node_layout(groups, rng.integers(len(groups), size=(len(groups), 2)), centers, radii)

    distances = np.abs(centers[:, None] - centers) + 9 * np.eye(n_groups)
    assert (distances > radii[:, None] + radii).all()
    assert (np.maximum(abs(centers.real), abs(centers.imag)) + radii < 1.001).all()
    assert (np.abs(points - centers[groups]) < radii[groups]).all()
    assert len(np.unique(points.round(5))) == len(points)


def test_packed_discs_are_disjoint_inside_the_unit_circle():
    centers, radii = pack_discs_in_rings(np.random.default_rng(0).zipf(2, 600))

    assert (np.abs(centers[:, None] - centers) + 9 * np.eye(600) > radii[:, None] + radii).all()
    assert (np.abs(centers) + radii < 1).all() and (radii**2).sum() > 0.3


def test_ring_is_laid_out_as_a_ring():
    links = np.roll(np.eye(12), 1, axis=1)
    centers, _ = compute_disc_layout(np.full(12, 5), links + links.T)

    nearest = np.argsort(np.abs(centers[:, None] - centers), axis=1)[:, 1:3]
    assert [set(pair) for pair in nearest] == [{(disc - 1) % 12, (disc + 1) % 12} for disc in range(12)]
