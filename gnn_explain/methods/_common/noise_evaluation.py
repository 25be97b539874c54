"""Evaluation of many node and feature selections against the same noise samples."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnn_explain.data.sparse_features import LazyFeatures, SparseFeatures
from gnn_explain.engine.batch import Batch
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.feature_sampling import draw_noise
from gnn_explain.engine.instance import Instance
from gnn_explain.model.gradients import compute_gradients

_MAX_CACHED_VALUES = 1 << 22
"""The number of cached noise values. The rest is resampled from the seed at each use."""


@dataclass(eq=False)
class NoiseChunk:
    """The noise samples `Z` of one batch, and `X - Z`, which is dense if `Z` is."""

    draws: int
    noise: SparseFeatures
    difference: SparseFeatures | Tensor
    products: dict[int, Tensor] = field(default_factory=dict)


class NoiseEvaluator:
    """Fixed noise samples `Z`. A selection's mask `M` is the outer product of its nodes and features."""

    def __init__(self, engine: Engine, instance: Instance, draws: int, seed: int, stream: int) -> None:
        self.engine, self.instance, self.draws = engine, instance, draws
        self._seed = int(instance.create_rng(seed, stream).integers(2**63))
        self._chunk_cache: dict[int, NoiseChunk] = {}
        is_sparse = engine.runner.lazy_features and len(instance.entries.values) < instance.x.numel() / 20
        self._width = 0 if is_sparse else instance.x.shape[1]
        self._batch_capacity = next(engine.iterate_copy_batches(instance, 20 * draws, self._width))[0].stop

    @torch.no_grad()
    def compute_fidelity(self, nodes: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each selection's RDT-fidelity and mean class probability."""
        masks = [
            torch.from_numpy(mask).to(self.engine.device, self.engine.dtype) for mask in (nodes, features)
        ]
        totals = np.zeros((2, len(nodes)))
        for span, batch, output in self._iterate_outputs(*masks):
            metrics = torch.stack([batch.keeps_class(output), batch.compute_score(output)])
            totals[:, span] += metrics.view(2, span.stop - span.start, -1).sum(2).cpu().numpy()
        return totals[0] / self.draws, totals[1] / self.draws

    def compute_mask_gradients(self, nodes: np.ndarray, features: np.ndarray) -> list[np.ndarray]:
        """Return the log-probability's gradient for the node and feature masks, at a combined mask of 0.5."""
        masks = [torch.from_numpy(mask[None] * 0.5**0.5) for mask in (nodes, features)]
        masks = [mask.to(self.engine.device, self.engine.dtype).requires_grad_() for mask in masks]
        batch_gradients = [
            compute_gradients(-batch.compute_loss(output).sum(), masks)
            for _, batch, output in self._iterate_outputs(*masks)
        ]
        return [torch.cat(gradients).sum(0).cpu().numpy() for gradients in zip(*batch_gradients, strict=True)]

    def _iterate_outputs(self, nodes: Tensor, features: Tensor) -> Iterator[tuple[slice, Batch, Tensor]]:
        for chunk in self.iterate_chunks():
            difference = chunk.difference
            if isinstance(difference, SparseFeatures):
                used = nodes.any(0).repeat(chunk.draws).index_select(0, difference.rows)
                indices = (used & features.any(0).index_select(0, difference.cols)).nonzero()[:, 0]
                difference = SparseFeatures(
                    difference.rows[indices],
                    difference.cols[indices],
                    difference.values[indices],
                    difference.shape,
                )
            step = self._batch_capacity // chunk.draws
            for start in range(0, len(nodes), step):
                span = slice(start, min(start + step, len(nodes)))
                batch = self._create_batch((span.stop - start) * chunk.draws)
                yield (
                    span,
                    batch,
                    batch.run(x=self._blend_features(chunk, difference, nodes[span], features[span])),
                )

    def _blend_features(
        self, chunk: NoiseChunk, difference: SparseFeatures | Tensor, nodes: Tensor, features: Tensor
    ) -> Tensor:
        """Return `Z + M ⊙ (X - Z)` for each selection, concatenated."""
        rows = nodes.repeat(1, chunk.draws)
        if isinstance(difference, Tensor):
            return (
                (difference * rows[:, :, None])
                .mul(features[:, None])
                .add_(chunk.noise.to_dense())
                .flatten(0, 1)
            )
        values = (
            rows.index_select(1, difference.rows)
            * features.index_select(1, difference.cols)
            * difference.values
        )
        selection_indices, entry_indices = values.nonzero().T
        shape = rows.numel(), difference.shape[1]
        entry_rows, cols = (
            difference.rows.index_select(0, entry_indices),
            difference.cols.index_select(0, entry_indices),
        )
        perturbation = SparseFeatures(
            selection_indices * difference.shape[0] + entry_rows,
            cols,
            values[selection_indices, entry_indices],
            shape,
        )
        x = _PerturbedNoise.from_chunk(chunk, perturbation)
        return (
            x
            if self.engine.runner.lazy_features and self.instance.crop != "whole"
            else x._build_dense_matrix()
        )

    def iterate_chunks(self) -> Iterator[NoiseChunk]:
        for start in range(0, self.draws, self._batch_capacity):
            if self._batch_capacity < self.draws:  # on a hub, one evaluation takes many batches
                self.engine.progress("sampling noise", start / self.draws)
            chunk = self._chunk_cache.get(start)
            if chunk is None:
                draws = min(self._batch_capacity, self.draws - start)
                rng = np.random.default_rng([self._seed, start])
                noise = draw_noise(self.engine, self.instance, draws, rng)
                features = self.instance.entries.tile(draws)
                chunk = NoiseChunk(draws, noise, features.add_matrix(noise.with_values(-noise.values)))
                if len(noise.values) * (start + draws) <= _MAX_CACHED_VALUES * draws:
                    self._chunk_cache[start] = chunk
            yield chunk

    def _create_batch(self, count: int) -> Batch:
        return next(self.engine.iterate_copy_batches(self.instance, count, self._width))[1]


class _PerturbedNoise(LazyFeatures):
    """Copies of the noise plus a sparse perturbation. The first layer multiplies the noise only once."""

    noise_chunk: NoiseChunk

    @classmethod
    def from_chunk(cls, chunk: NoiseChunk, perturbation: SparseFeatures) -> LazyFeatures:
        lazy = cls.from_entries(perturbation)
        lazy.noise_chunk = chunk  # type: ignore[attr-defined]
        return lazy

    def clone(self, **_: Any) -> Tensor:
        """Return `self`: it serves one forward pass, so an in-place operation cannot corrupt it."""
        return self

    def _apply_linear(self, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        products = self.noise_chunk.products
        if id(weight) not in products:
            products[id(weight)] = self.noise_chunk.noise.matmul(weight.T)
        return _add_to_copies(super()._apply_linear(weight, bias), products[id(weight)])

    def _build_dense_matrix(self) -> Tensor:
        if self.matrix is None:
            self.matrix = _add_to_copies(self.entries.to_dense(), self.noise_chunk.noise.to_dense())
        return self.matrix


def _add_to_copies(copies: Tensor, shared: Tensor) -> Tensor:
    return copies.view(-1, *shared.shape).add_(shared).flatten(0, 1)
