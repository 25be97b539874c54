"""Skip-gram training in torch, on any device. On CUDA, a seed determines the result.

A batch is a few batched matrix products: each walk's centers against its contexts, and each set of centers
against its noise nodes. A context is weighted by its probability of being inside a window of random radius.
"""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from embinterp.core.graph import Graph
from embinterp.core.settings import Settings
from embinterp.errors import SettingsError
from embinterp.skipgram import schedule as hyperparameters
from embinterp.skipgram.schedule import Schedule
from embinterp.skipgram.torch_walks import MAX_CANDIDATES, TorchWalker
from embinterp.skipgram.transitions import END, get_transition_matrix
from embinterp.utils.device import get_free_memory, resolve_device
from embinterp.utils.progress import ProgressCallback

_MAX_BATCH_FLOATS = 2**26  # tokens x (dimensions + walk length)
_ROUND_TOKENS = 2**24


def train_vectors(
    graph: Graph,
    settings: Settings,
    schedule: Schedule,
    initial_table: NDArray[np.float32] | None,
    progress: ProgressCallback,
) -> NDArray[np.float32]:
    """Return the center vectors. `initial_table` holds the initial center and context vectors."""
    device = resolve_device(settings.device)
    n_nodes, n_dims, length = graph.n_nodes, settings.base_dims, settings.length
    batch_walks = min(schedule.max_batch_walks, max(1, _MAX_BATCH_FLOATS // (length * (n_dims + length))))
    centers_per_set = min(batch_walks, hyperparameters.CENTERS_PER_NOISE_SET)
    batch_walks -= batch_walks % centers_per_set
    _check_memory(graph, settings, batch_walks, device)

    generator = torch.Generator(device).manual_seed(settings.seed)
    if initial_table is None:
        table = torch.zeros(2 * n_nodes, n_dims, dtype=torch.float32, device=device)
        table[:n_nodes].uniform_(-1 / n_dims, 1 / n_dims, generator=generator)
    else:
        table = torch.tensor(initial_table, device=device)
    walker = TorchWalker(graph, settings.p, settings.q, generator, device)
    noise_cdf = _estimate_noise_cdf(walker, n_nodes, length, device)
    window_weights = compute_window_weights(length, settings.window, device)
    noise_shape = batch_walks * length // centers_per_set, schedule.noise_set_size

    n_trained = 0
    round_walks = batch_walks * max(1, _ROUND_TOKENS // (batch_walks * length))
    for starts in _iterate_starts(n_nodes, schedule.n_walks, round_walks, generator, device):
        padded = torch.nn.functional.pad(starts, (0, -len(starts) % batch_walks), value=END)
        for walks in walker.sample_walks(padded, length).split(batch_walks):
            uniform = torch.rand(noise_shape, generator=generator, device=device, dtype=torch.float64)
            noise = torch.searchsorted(noise_cdf, uniform)
            rate = schedule.compute_rate(float(n_trained))
            train_batch(table, walks, noise, window_weights, rate, schedule)
            n_trained += batch_walks
        progress("Training walks", min(1, n_trained / schedule.n_walks))
    return table[:n_nodes].to("cpu", copy=True).numpy()


def compute_window_weights(length: int, window: int, device: torch.device) -> Tensor:
    """Return each position pair's probability of being within a uniform radius in `1..window`."""
    positions = torch.arange(length, dtype=torch.float32, device=device)
    distances = (positions[:, None] - positions).abs()
    return ((window + 1 - distances) / window).clamp(0, 1) * (distances > 0)


def train_batch(
    table: Tensor, walks: Tensor, noise: Tensor, window_weights: Tensor, rate: float, schedule: Schedule
) -> None:
    """Apply one SGD step. Flattened token `i` uses `noise[i % len(noise)]`."""
    n_nodes, n_dims, n_tokens = len(table) // 2, table.shape[1], walks.numel()
    is_token = walks != END
    # Padding gets zero weight and distinct rows, because CUDA accumulates the updates of one row serially.
    nodes = walks.flatten().where(is_token.flatten(), torch.arange(n_tokens, device=table.device) % n_nodes)
    rows = torch.cat([nodes, nodes + n_nodes, noise.flatten() + n_nodes])

    def split_slots(values: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return views of the centers by walk, the contexts, the centers by noise set, and the noise."""
        centers, contexts, noise_nodes = values.split([n_tokens, n_tokens, noise.numel()])
        return (
            centers.view(*walks.shape, n_dims),
            contexts.view(*walks.shape, n_dims),
            centers.view(-1, len(noise), n_dims).transpose(0, 1),
            noise_nodes.view(*noise.shape, n_dims),
        )

    vectors = table.index_select(0, rows)
    centers, contexts, set_centers, noise_vectors = split_slots(vectors)
    weights = window_weights * (is_token[:, :, None] & is_token[:, None, :])
    errors = torch.bmm(centers, contexts.mT).neg_().sigmoid_().mul_(weights)
    noise_weights = weights.sum(dim=2).view(-1, len(noise)).T * (
        -hyperparameters.NOISE_PER_CONTEXT / noise.shape[1]
    )
    noise_errors = torch.bmm(set_centers, noise_vectors.mT).sigmoid_().mul_(noise_weights[:, :, None])

    gradients = torch.empty_like(vectors)
    center_gradients, context_gradients, set_center_gradients, noise_gradients = split_slots(gradients)
    torch.bmm(errors, contexts, out=center_gradients)
    torch.bmm(errors.mT, centers, out=context_gradients)
    torch.bmm(noise_errors.mT, set_centers, out=noise_gradients)
    set_center_gradients.baddbmm_(noise_errors, noise_vectors)

    occurrences = torch.nn.functional.pad(is_token.flatten().int().repeat(2), (0, noise.numel()), value=1)
    counts = occurrences.new_zeros(len(table)).index_add_(0, rows, occurrences)
    clip_factors = (schedule.max_gradient_norm / torch.linalg.vector_norm(gradients, dim=1)).clamp_(max=1)
    gradients *= (schedule.max_total_rate / counts[rows]).clamp_(max=rate).mul_(clip_factors)[:, None]
    table.index_put_((rows,), gradients, accumulate=True)  # on CUDA this sorts, whereas index_add_ races


def _iterate_starts(
    n_nodes: int, n_walks: int, round_walks: int, generator: torch.Generator, device: torch.device
) -> Iterator[Tensor]:
    """Yield the first `n_walks` nodes of a sequence of random permutations, `round_walks` at a time."""
    queue = torch.empty(0, dtype=torch.int64, device=device)
    for start in range(0, n_walks, round_walks):
        count = min(round_walks, n_walks - start)
        n_permutations = -(-(count - len(queue)) // n_nodes)
        permutations = (
            torch.randperm(n_nodes, generator=generator, device=device) for _ in range(n_permutations)
        )
        queue = torch.cat([queue, *permutations])
        yield queue[:count]
        queue = queue[count:]


def _estimate_noise_cdf(walker: TorchWalker, n_nodes: int, length: int, device: torch.device) -> Tensor:
    """Return the cumulative noise distribution, from a pilot sample of one or more walks per node."""
    n_walks = n_nodes * -(-hyperparameters.PILOT_TOKENS // (n_nodes * length))
    visits = torch.zeros(n_nodes + 1, dtype=torch.int64, device=device)
    for starts in (torch.arange(n_walks, device=device) % n_nodes).split(_ROUND_TOKENS // length):
        visits += torch.bincount(walker.sample_walks(starts, length).flatten() - END, minlength=n_nodes + 1)
    cumulative = np.cumsum(visits[1:].cpu().numpy() ** hyperparameters.NOISE_EXPONENT)
    return torch.tensor(cumulative / cumulative[-1], device=device)


def estimate_memory(graph: Graph, settings: Settings, batch_walks: int) -> int:
    """Return an upper estimate of the peak device memory of a training, in bytes."""
    n_arcs = get_transition_matrix(graph).nnz
    graph_bytes = n_arcs * (12 + 16 * graph.weighted + 24 * settings.biased) + 96 * graph.n_nodes
    table_bytes = 2 * graph.n_nodes * settings.base_dims * 4
    walk_bytes = 32 * _ROUND_TOKENS + 128 * MAX_CANDIDATES * settings.biased
    batch_bytes = batch_walks * settings.length * 4 * (10 * settings.base_dims + 4 * settings.length + 128)
    return graph_bytes + table_bytes + walk_bytes + batch_bytes


def _check_memory(graph: Graph, settings: Settings, batch_walks: int, device: torch.device) -> None:
    required, available = estimate_memory(graph, settings, batch_walks), get_free_memory(device)
    if required > available:
        raise SettingsError(
            f"training {graph.n_nodes:,} nodes with base_dims={settings.base_dims} needs about "
            f"{required / 2**30:.1f} GiB on {device}, which has {available / 2**30:.1f} GiB free; "
            "lower base_dims, or use the device cpu"
        )
