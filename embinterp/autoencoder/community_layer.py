"""Training of the community layer, which maximizes the soft modularity of its memberships."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np
from numpy.typing import NDArray

from embinterp.autoencoder.adam import Adam
from embinterp.autoencoder.config import AutoencoderConfig
from embinterp.autoencoder.preprocessing import Labels, TrainingData
from embinterp.core.encoder import Matrix
from embinterp.core.prototypes import find_top_prototypes
from embinterp.utils.jit import compile_kernel
from embinterp.utils.threads import map_threads

_BLOCK_SIZE = 512
_SHARD_SIZE = 4096  # fixed, so that sums do not depend on the thread count


@dataclass(frozen=True)
class CommunityLayer:
    """Prototypes sorted by community. A community's logit is the maximum over its prototypes."""

    weights: Matrix
    labels: Labels

    def find_candidates(self, inputs: Matrix, top_k: int, threads: int) -> tuple[NDArray[np.int32], Matrix]:
        """Return `find_top_prototypes` for all rows of `inputs`."""

        def process_block(start: int) -> tuple[NDArray[np.int32], Matrix]:
            block = inputs[start : start + _BLOCK_SIZE]
            return find_top_prototypes(block, self.weights, self.labels, top_k)

        indices, logits = zip(
            *map_threads(process_block, range(0, len(inputs), _BLOCK_SIZE), threads), strict=True
        )
        return np.concatenate(indices), np.concatenate(logits)

    def relabel(self, mapping: Labels) -> CommunityLayer:
        """Return the layer with community `k` renamed to `mapping[k]`, or removed where that is -1."""
        labels = mapping[self.labels]
        order = np.argsort(labels, kind="stable")[np.count_nonzero(labels < 0) :]
        return CommunityLayer(self.weights[order], labels[order])


def train_community_layer(
    data: TrainingData,
    layer: CommunityLayer,
    resolutions: NDArray[np.float64],
    config: AutoencoderConfig,
    rng: np.random.Generator,
    threads: int,
    report_progress: Callable[[float], None],
) -> tuple[CommunityLayer, Labels]:
    """Train `layer`, and return it with each node's strongest community.

    Each node keeps its `config.top_k` candidate prototypes from the start, so the cost of a step depends on
    neither the number of communities nor that of prototypes. `resolutions` has one value per community.
    """
    adjacency, n_nodes = data.graph.adjacency, len(data.inputs)
    candidates, logits = layer.find_candidates(data.inputs, config.top_k, threads)
    candidate_labels = layer.labels[candidates].astype(np.int32)
    memberships = np.exp(logits - logits[:, :1])
    memberships /= memberships.sum(axis=1, keepdims=True)
    volumes = np.bincount(
        candidate_labels.ravel(), (memberships * data.volumes[:, None]).ravel(), len(resolutions)
    )

    batch_size = min(config.community_batch_size, n_nodes)
    min_steps, max_steps = config.community_steps
    n_steps = int(np.clip(min_steps * n_nodes // batch_size, min_steps, max_steps))
    parameters = layer.weights.copy()
    optimizer = Adam(parameters, config.community_step_budget * config.logit_scale / n_steps, n_steps)
    arrays = adjacency.indptr, adjacency.indices, adjacency.data

    def update_shard(nodes: NDArray[np.intp]) -> NDArray[np.float64]:
        changes = np.zeros_like(volumes)
        update_memberships(
            nodes, data.inputs, parameters, candidates, candidate_labels, data.volumes, memberships, changes
        )
        return changes

    def compute_gradient(nodes: NDArray[np.intp]) -> Matrix:
        gradient, state = np.zeros_like(parameters), (candidates, candidate_labels, memberships)
        accumulate_modularity_gradient(nodes, data.inputs, arrays, state, resolutions * volumes, gradient)
        return gradient

    def sum_shards(function: Callable[[NDArray[np.intp]], NDArray], nodes: NDArray[np.intp]) -> NDArray:
        shards = np.array_split(nodes, -(-len(nodes) // _SHARD_SIZE))
        return reduce(iadd, map_threads(function, shards, threads))

    for step in range(n_steps):
        batch = np.sort(rng.choice(n_nodes, batch_size, replace=False))
        volumes += sum_shards(update_shard, batch)
        optimizer.step(sum_shards(compute_gradient, batch))
        report_progress((step + 1) / n_steps)
    sum_shards(update_shard, np.arange(n_nodes))
    labels = candidate_labels[np.arange(n_nodes), memberships.argmax(axis=1)]
    return CommunityLayer(parameters, layer.labels), labels.astype(np.intp)


@compile_kernel(fastmath=True)
def update_memberships(
    batch: NDArray,
    inputs: NDArray,
    parameters: NDArray,
    candidates: NDArray,
    candidate_labels: NDArray,
    node_volumes: NDArray,
    memberships: NDArray,
    volumes: NDArray,
) -> None:
    """Recompute the softmax `memberships` of the nodes in `batch`, and add the changes to `volumes`."""
    top_k, n_features = candidates.shape[1], inputs.shape[1]
    values = np.empty(top_k, np.float32)
    for node in batch:
        vector, maximum, total = inputs[node], np.float32(-1e30), np.float32(0)
        for slot in range(top_k):
            prototype = parameters[candidates[node, slot]]
            logit = np.float32(0)
            for column in range(n_features):
                logit += prototype[column] * vector[column]
            values[slot], maximum = logit, max(maximum, logit)
        for slot in range(top_k):
            values[slot] = np.exp(max(values[slot] - maximum, np.float32(-30)))
            total += values[slot]
        for slot in range(top_k):
            membership = values[slot] / total
            volumes[candidate_labels[node, slot]] += node_volumes[node] * (
                membership - memberships[node, slot]
            )
            memberships[node, slot] = membership


@compile_kernel(fastmath=True)
def accumulate_modularity_gradient(
    batch: NDArray,
    inputs: NDArray,
    adjacency: tuple[NDArray, NDArray, NDArray],
    state: tuple[NDArray, NDArray, NDArray],
    penalties: NDArray,
    gradient: NDArray,
) -> None:
    """Add half the gradient of `sum_k (resolution_k volume_k^2 - sum_uv A_uv q_uk q_vk)` through `batch`.

    `A` is `adjacency` divided by its sum, and the result is multiplied by that sum. `penalties` is
    `resolution * volume`.
    """
    indptr, indices, weights = adjacency
    candidates, candidate_labels, memberships = state
    top_k, n_features = candidates.shape[1], inputs.shape[1]
    neighbor_sums, slopes = np.zeros(len(penalties)), np.empty(top_k)
    for node in batch:
        for slot in range(top_k):
            neighbor_sums[candidate_labels[node, slot]] = 0
        degree, mean_slope = 0.0, 0.0
        for entry in range(indptr[node], indptr[node + 1]):
            neighbor, weight = indices[entry], weights[entry]
            degree += weight
            for slot in range(top_k):
                neighbor_sums[candidate_labels[neighbor, slot]] += weight * memberships[neighbor, slot]
        for slot in range(top_k):
            label = candidate_labels[node, slot]
            slopes[slot] = degree * penalties[label] - neighbor_sums[label]
            mean_slope += memberships[node, slot] * slopes[slot]
        for slot in range(top_k):
            factor = np.float32(memberships[node, slot] * (slopes[slot] - mean_slope))
            row, vector = gradient[candidates[node, slot]], inputs[node]
            for column in range(n_features):
                row[column] += factor * vector[column]
