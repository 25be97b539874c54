"""One SGD step of each trainer, against autograd on the skip-gram objective."""

import numba
import numpy as np
import pytest
import torch
from torch.nn.functional import logsigmoid

from embinterp.skipgram.intrinsics import allocate_aligned_zeros
from embinterp.skipgram.kernel import SLOT_BITS, GroupLayout
from embinterp.skipgram.sampling import generate_bits, sample_integer
from embinterp.skipgram.schedule import Schedule
from embinterp.skipgram.task_queue import Round, allocate_counters, process_round
from embinterp.skipgram.torch_trainer import compute_window_weights, train_batch

N_NODES, RATE, MAX_TOTAL_RATE = 9, 0.1, 0.25
SCHEDULE = Schedule(2, 2, RATE, MAX_TOTAL_RATE, max_gradient_norm=np.inf, noise_set_size=3)
WALKS = np.array([[0, 1, 0, 2, 3, 4, 0], [5, 6, 7, -1, -1, -1, -1]])
NOISE = np.array([8, 3, 3])


def make_table(n_dims):
    return (np.random.default_rng(0).normal(size=(2 * N_NODES, n_dims)) * 1.7 / n_dims**0.25).astype(
        np.float32
    )


def compute_expected_table(table, get_pair_weight):
    """Take one step on the likelihood, in which 5 noise nodes per context are estimated from `NOISE`."""
    vectors = torch.tensor(table, dtype=torch.float64, requires_grad=True)
    centers, contexts = vectors.split(N_NODES)
    likelihood = 0
    for walk_index, walk in enumerate(WALKS):
        nodes = walk[walk >= 0]
        for i, j in np.argwhere(~np.eye(len(nodes), dtype=bool)):
            center = centers[nodes[i]]
            term = logsigmoid(center @ contexts[nodes[j]]) + 5 * logsigmoid(-contexts[NOISE] @ center).mean()
            likelihood += get_pair_weight(walk_index, i, abs(i - j)) * term
    likelihood.backward()
    tokens = WALKS[WALKS >= 0]
    counts = np.bincount(np.concatenate([tokens, tokens + N_NODES, NOISE + N_NODES]), minlength=len(table))
    return table + np.minimum(RATE, MAX_TOTAL_RATE / np.maximum(counts, 1))[:, None] * vectors.grad.numpy()


@numba.njit
def sample_radius(key, slot, window):
    return 1 + sample_integer(generate_bits(generate_bits(key, 0), slot), window)


@pytest.mark.parametrize("window", [1, 3, 9])
@pytest.mark.parametrize("n_dims", [5, 100])
def test_numba_step_equals_autograd(n_dims, window):
    initial, key = make_table(n_dims), np.uint64(5)
    table = allocate_aligned_zeros(*initial.shape)
    table[:, :n_dims] = initial
    tokens = WALKS.ravel()
    rows = np.concatenate([tokens, np.where(tokens < 0, -1, tokens + N_NODES), NOISE + N_NODES])
    sorted_slots = np.sort(rows << SLOT_BITS | np.arange(len(rows)))
    gradients = allocate_aligned_zeros(len(rows), n_dims) + np.float32("nan")
    round_ = Round(
        rows.astype(np.int32)[None, None],
        sorted_slots[None],
        np.array([RATE]),
        SCHEDULE,
        key,
        allocate_counters(),
    )

    process_round(table, gradients, GroupLayout(*WALKS.shape, window, len(NOISE), 16), round_)

    def is_in_window(walk_index, position, distance):
        return distance <= sample_radius(key, int(walk_index * WALKS.shape[1] + position // 4 * 4), window)

    np.testing.assert_allclose(table[:, :n_dims], compute_expected_table(initial, is_in_window), atol=5e-3)
    assert not table[:, n_dims:].any()


@pytest.mark.parametrize("window", [1, 3, 9])
def test_torch_step_equals_autograd(window):
    initial = make_table(5)
    table, weights = (
        torch.tensor(initial),
        compute_window_weights(WALKS.shape[1], window, torch.device("cpu")),
    )

    train_batch(table, torch.tensor(WALKS), torch.tensor(NOISE)[None], weights, RATE, SCHEDULE)

    expected = compute_expected_table(
        initial, lambda _, __, distance: np.mean(distance <= np.arange(1, window + 1))
    )
    np.testing.assert_allclose(table, expected, atol=1e-5)
