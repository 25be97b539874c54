"""Fitted maps between input vectors and output vectors. They require neither the graph nor torch."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from embinterp.errors import InputError

type Matrix = NDArray[np.float32]

_BLOCK_ENTRIES = 2**20  # intermediate matrices of this size stay in the CPU cache
_STRICT_MAXIMUM = 1.01


def normalize_rows(matrix: Matrix) -> Matrix:
    """Scale each nonzero row of `matrix` to unit length in place, and return `matrix`."""
    norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    matrix /= np.where(norms > 1e-12, norms, np.inf)[:, None]
    return matrix


def center_and_normalize(vectors: NDArray[np.floating], mean: NDArray[np.floating], scale: float) -> Matrix:
    """Return the unit direction of each vector from `mean`. Dividing by `scale` first prevents overflow."""
    centered = np.divide(
        vectors, np.float64(scale), out=np.empty(vectors.shape, np.float32), casting="unsafe"
    )
    centered -= (mean / scale).astype(np.float32)
    return normalize_rows(centered)


def select_top_k_positive(values: Matrix, top_k: int) -> NDArray[np.bool_]:
    """Return a mask of the `top_k` largest positive entries of each row."""
    index = max(values.shape[1] - top_k, 0)
    return values >= np.partition(values, index, axis=1)[:, index, None].clip(min=np.finfo(np.float32).tiny)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Encoder(ABC):
    """A function from one node's input vector to its output vector, with a linear decoder.

    Attributes
    ----------
    decoder, decoder_bias
        `outputs @ decoder + decoder_bias` estimates the input vectors.
    """

    decoder: NDArray[np.floating]
    decoder_bias: NDArray[np.floating]

    @property
    def n_dims(self) -> int:
        return self.decoder.shape[0]

    @property
    def n_input_dims(self) -> int:
        return self.decoder.shape[1]

    @property
    def block_size(self) -> int:
        """The number of rows that are encoded at once."""
        return max(_BLOCK_ENTRIES // max(self.n_dims, self.n_input_dims), 1)

    @cached_property
    def directions(self) -> Matrix:
        """Each output dimension's unit direction in the input space; shape (n_dims, n_input_dims)."""
        return normalize_rows((self.decoder / (np.abs(self.decoder).max() or 1)).astype(np.float32))

    def encode(self, vectors: ArrayLike, degrees: ArrayLike | None = None) -> Matrix:
        """Return the output vectors of `vectors`. `degrees` are neighbor counts for the degree factor."""
        vectors = _validate_matrix(vectors, self.n_input_dims, "vectors")
        outputs = np.empty((len(vectors), self.n_dims), np.float32)
        for start in range(0, len(vectors), self.block_size):
            rows = slice(start, start + self.block_size)
            outputs[rows] = self._encode_block(vectors[rows])
        if degrees is not None:
            self._apply_degrees(outputs, np.asarray(degrees))
        return outputs

    def decode(self, outputs: ArrayLike) -> NDArray[np.floating]:
        """Return the linear estimate of the input vectors of `outputs`."""
        return _validate_matrix(outputs, self.n_dims, "outputs") @ self.decoder + self.decoder_bias

    @abstractmethod
    def compute_memberships(self, vectors: ArrayLike) -> Matrix:
        """Return each vector's weight in each dimension, from 0 to 1. A scale's weights sum to at most 1."""

    @abstractmethod
    def _encode_block(self, vectors: NDArray[np.floating]) -> NDArray[np.floating]: ...

    def _apply_degrees(self, outputs: Matrix, degrees: NDArray) -> None:
        """Apply the degree factor in place. By default there is none."""
        return


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RotationEncoder(Encoder):
    """An orthogonal map, whose transpose is `decoder`. The first `n_named` columns are communities.

    The columns differ in `output_mean` and `output_std`, so memberships compare their z-scores.
    """

    n_named: int
    output_mean: NDArray[np.float64]
    output_std: NDArray[np.float64]

    def compute_memberships(self, vectors: ArrayLike) -> Matrix:
        z_scores = (self.encode(vectors) - self.output_mean) / self.output_std
        weights = np.square(z_scores.clip(min=0), dtype=np.float32)
        weights[:, self.n_named :] = 0
        return _normalize_sums(weights)

    def _encode_block(self, vectors: NDArray[np.floating]) -> NDArray[np.floating]:
        return vectors @ self.decoder.T


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SigmoidEncoder(Encoder):
    """`sigmoid(vectors @ weights + bias)`, the encoder of the DINE paper."""

    weights: Matrix
    bias: Matrix

    def compute_memberships(self, vectors: ArrayLike) -> Matrix:
        return _normalize_sums(self.encode(vectors))

    def _encode_block(self, vectors: NDArray[np.floating]) -> NDArray[np.floating]:
        return np.exp(-np.logaddexp(0, -(vectors @ self.weights + self.bias)))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CommunityEncoder(Encoder):
    """The encoder of the default objective, which `docs/embinterp/method.md` defines.

    Attributes
    ----------
    mean, scale
        The arguments of `center_and_normalize`.
    prototypes, prototype_columns
        A community's logit is the maximum of `x @ prototypes.T` over its prototypes. They
        are sorted by `prototype_columns`, the output column of each.
    top_k, temperature, cutoff
        Memberships are the softmax of the `top_k` largest logits divided by `temperature`, less `cutoff`
        times the largest membership.
    relu_input_columns, relu_weights, relu_bias, relu_top_k, relu_cutoff
        The columns of the other scales, in order, are ReLU units on `x` and on `relu_input_columns`.
        The `relu_top_k` largest are kept, and values under `relu_cutoff` times the row's maximum become 0.
    amplitudes
        Each column's factor. The background column is constant.
    levels, parents
        Each column's level (0 for communities and the background, negative for coarser scales, positive for
        finer ones), and its parent column or -1.
    background_column
        The background's column, or -1.
    min_activation
        The lowest value of a node's strongest community.
    degree_intercept, degree_slope, degree_exponent
        Rows are multiplied by `(degree_intercept + degree_slope * degree) ** degree_exponent`.
    """

    mean: NDArray[np.float64]
    scale: float
    prototypes: Matrix
    prototype_columns: NDArray[np.intp]
    top_k: int
    temperature: float
    cutoff: float
    relu_input_columns: NDArray[np.intp]
    relu_weights: Matrix
    relu_bias: Matrix
    relu_top_k: int
    relu_cutoff: float
    amplitudes: Matrix
    levels: NDArray[np.intp]
    parents: NDArray[np.intp]
    background_column: int
    min_activation: float
    degree_intercept: float
    degree_slope: float
    degree_exponent: float

    @property
    def block_size(self) -> int:
        return min(super().block_size, max(_BLOCK_ENTRIES // len(self.prototypes), 256))

    def compute_memberships(self, vectors: ArrayLike) -> Matrix:
        memberships = self.encode(vectors)
        if self.background_column >= 0:
            background = memberships[:, self.background_column].copy()
            memberships[:, self.background_column] = 0
            memberships[memberships[:, self.levels == 0].max(axis=1) < background] = 0
        memberships /= self.amplitudes
        for level in np.unique(self.levels):
            memberships[:, self.levels == level] = _normalize_sums(memberships[:, self.levels == level])
        return memberships

    def _encode_communities(self, logits: Matrix, columns: NDArray[np.intp]) -> Matrix:
        """Return the output with only the community and background columns, from the sorted top logits."""
        weights = np.exp((logits - logits[:, :1]) / np.float32(self.temperature)) - np.float32(self.cutoff)
        values = _normalize_sums(weights.clip(min=0)) * self.amplitudes[columns]
        runner_up = values[:, 1:].max(axis=1, initial=0)
        values[:, 0] = np.maximum(values[:, 0], np.maximum(_STRICT_MAXIMUM * runner_up, self.min_activation))
        outputs = np.zeros((len(logits), self.n_dims), np.float32)
        np.put_along_axis(outputs, columns, values, axis=1)
        if self.background_column >= 0:
            outputs[:, self.background_column] = self.amplitudes[self.background_column]
        return outputs

    def compute_degree_factors(self, degrees: NDArray) -> Matrix:
        """Return the factor on the output vector of a node with each of `degrees` neighbors."""
        factors = (self.degree_intercept + self.degree_slope * degrees.clip(min=1)) ** self.degree_exponent
        return factors.astype(np.float32)

    def _encode_block(self, vectors: NDArray[np.floating]) -> Matrix:
        from embinterp.core.prototypes import find_top_prototypes

        inputs = center_and_normalize(vectors, self.mean, self.scale)
        indices, logits = find_top_prototypes(inputs, self.prototypes, self.prototype_columns, self.top_k)
        columns = self.prototype_columns[indices]
        outputs = self._encode_communities(logits, columns)
        if len(self.relu_bias):
            values = (
                np.hstack([inputs, outputs[:, self.relu_input_columns]]) @ self.relu_weights + self.relu_bias
            ) * self.amplitudes[self.levels != 0]
            threshold = self.relu_cutoff * np.maximum(outputs.max(axis=1), values.max(axis=1))[:, None]
            outputs[:, self.levels != 0] = np.where(select_top_k_positive(values, self.relu_top_k), values, 0)
            outputs *= (outputs >= threshold) | (np.arange(self.n_dims) == self.background_column)
            self._enforce_nesting(outputs, columns[:, 0], threshold[:, 0])
        return outputs

    def _enforce_nesting(self, outputs: Matrix, communities: NDArray[np.intp], minimum: Matrix) -> None:
        """Make each row's largest entry at each level an ancestor or a descendant of its community."""
        for step in (-1, 1):
            path, level = communities, step
            while len(columns := np.flatnonzero(self.levels == level)):
                values = outputs[:, columns]
                if step < 0:
                    allowed = columns == np.where(path < 0, -1, self.parents[path])[:, None]
                else:
                    allowed = self.parents[columns] == np.where(path < 0, -2, path)[:, None]
                best = np.where(allowed, values, -1).argmax(axis=1)
                path = np.where(allowed.any(axis=1), columns[best], -1)
                rows = np.flatnonzero(path >= 0)
                selected = np.maximum(values[rows, best[rows]], _STRICT_MAXIMUM * minimum[rows])
                values[rows, best[rows]] = 0
                selected = np.maximum(selected, _STRICT_MAXIMUM * values[rows].max(axis=1))
                outputs[rows, path[rows]] = selected
                level += step

    def _apply_degrees(self, outputs: Matrix, degrees: NDArray) -> None:
        if self.background_column >= 0:
            outputs[degrees == 0] *= np.arange(self.n_dims) == self.background_column
        outputs *= self.compute_degree_factors(degrees)[:, None]


def _normalize_sums(weights: Matrix) -> Matrix:
    sums = weights.sum(axis=1, keepdims=True)
    return np.divide(weights, sums, out=np.zeros_like(weights), where=sums > 0)


def _validate_matrix(values: ArrayLike, n_columns: int, name: str) -> NDArray[np.floating]:
    matrix = np.asarray(values)
    if matrix.ndim != 2 or matrix.shape[1] != n_columns or matrix.dtype.kind not in "fiub":
        raise InputError(
            f"{name} must be a numeric matrix with {n_columns} columns, "
            f"got shape {matrix.shape} and dtype {matrix.dtype}"
        )
    if not np.isfinite(matrix).all():
        row = int(np.isfinite(matrix).all(axis=1).argmin())
        raise InputError(f"{name} must be finite, but row {row} contains NaN or infinity")
    return matrix
