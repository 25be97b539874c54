"""A run with cached values derived from it."""

from dataclasses import fields, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.analysis.dimension_sets import DimensionSets, select_best_dimensions, select_dimension_sets
from embinterp.analysis.membership import compute_memberships
from embinterp.analysis.top_k import find_top_rows, iterate_row_blocks
from embinterp.core.communities import Communities
from embinterp.core.embedding import Embedding
from embinterp.core.node_ids import build_unknown_name_error, normalize_id
from embinterp.errors import SettingsError, UnknownNameError
from embinterp.metrics.alignment import Matches, match_communities
from embinterp.storage.run_record import RunRecord

Side = Literal["input", "output"]
SIDES: tuple[Side, Side] = ("input", "output")
_SET_KEYS = {field.name: f"set_{field.name}" for field in fields(DimensionSets)}


class RunAnalysis(RunRecord):
    """A `RunRecord` with name lookups, node assignments and matches between dimensions and communities."""

    @classmethod
    def from_record(cls, record: RunRecord) -> Self:
        """Return `record` as an instance of this class, sharing its arrays."""
        if isinstance(record, cls):
            return record
        return cls(**_get_field_values(record))

    def with_communities(self, communities: Communities) -> RunAnalysis:
        """Return a copy with other reference communities. Of `scores`, only the input test is updated."""
        from embinterp.metrics.community_encoding import assess_community_encoding

        scores = self.scores | assess_community_encoding(self.base.vectors, communities, self.settings.seed)
        return replace(self, communities=communities, scores=scores, stored_matches={}, derived_arrays={})

    def with_derived_arrays(self) -> RunRecord:
        """Return a copy that stores the dimension sets, so that a loaded run needs no pass over the edges."""
        arrays = {key: getattr(self._output_dimension_sets, name) for name, key in _SET_KEYS.items()}
        return replace(self, derived_arrays=self.derived_arrays | arrays)

    def get_embedding(self, side: Side) -> Embedding:
        """Return the input or the output vectors."""
        if side not in SIDES:
            raise SettingsError(f"side must be 'input' or 'output', got {side!r}")
        return self.base if side == "input" else self.embedding

    def get_dimension_names(self, side: Side = "output") -> list[str]:
        """Return the display name of each column."""
        if side == "output":
            return [dimension.display_name for dimension in self.dimensions]
        return [f"x{column}" for column in range(self.get_embedding(side).n_dims)]

    def get_column(self, dim: int | str, side: Side = "output") -> int:
        """Return the column of the dimension whose name, label or column index is `dim`."""
        names, text = self.get_dimension_names(side), normalize_id(str(dim))
        columns = {normalize_id(name): column for column, name in enumerate(names)}
        if side == "output":
            columns |= {dimension.name: column for column, dimension in enumerate(self.dimensions)}
        if text in columns:
            return columns[text]
        if text in map(str, range(len(names))):
            return int(text)
        error = build_unknown_name_error("dimension", text, list(columns))
        raise UnknownNameError(f"{error} ({side} columns range from 0 to {len(names) - 1})")

    def find_dimension(self, dim: int | str) -> tuple[Side, int]:
        """Return the side and the column of `dim`. Names such as `x0` denote input dimensions."""
        side: Side = "input" if is_input_name(str(dim)) else "output"
        return side, self.get_column(dim, side)

    def get_community_index(self, name: object) -> int:
        """Return the index of the reference community called `name`."""
        names, text = list(map(normalize_id, self.communities.names)), normalize_id(str(name))
        if text not in names:
            raise build_unknown_name_error("community", text, names)
        return names.index(text)

    def get_matches(self, side: Side = "output") -> Matches:
        """Return the precision, recall and F1 of each dimension's edges against each community's."""
        if side not in self._matches:
            self._matches[side] = match_communities(
                self.graph, self.get_embedding(side), self.communities, threads=self.settings.n_threads
            )
        return self._matches[side]

    def get_foreground_f1(self, side: Side = "output") -> NDArray[np.float64]:
        """Return the F1 of `get_matches`, with 0 for background and residual dimensions."""
        f1 = self.get_matches(side).f1
        return f1 * self.is_named if side == "output" else f1

    def get_dimension_sets(self, side: Side = "output") -> DimensionSets:
        """Return the set of dimensions that covers each community. On the input side each set has size 1."""
        if side == "output":
            return self._output_dimension_sets
        return select_best_dimensions(self.get_matches(side), np.ones(self.base.n_dims, dtype=bool))

    def get_top_nodes(self, columns: list[int], count: int, side: Side = "output") -> list[NDArray[np.intp]]:
        """Return the rows of the `count` largest positive values of each column. Degree breaks ties."""
        vectors, cache = self.get_embedding(side).vectors, self._top_nodes
        if missing := sorted({column for column in columns if (side, column, count) not in cache}):
            block = vectors if len(missing) == vectors.shape[1] else vectors[:, missing]
            for column, rows in zip(missing, find_top_rows(block, count, self.graph.degrees), strict=True):
                cache[side, column, count] = rows
        return [cache[side, column, count] for column in columns]

    def standardize_outputs(self, vectors: NDArray[np.floating]) -> NDArray[np.floating]:
        """Return output `vectors` in a form whose columns are comparable: as z-scores if they are signed.

        A rotation's columns differ in offset and variance, so that a few would be the largest in most rows.
        """
        if not self.is_signed:
            return vectors
        means, deviations = self._column_moments
        return (vectors - means) / deviations

    @property
    def is_structureless(self) -> bool:
        """Whether the graph's modularity is not significantly above that of the configuration model."""
        return (self.scores.get("structure") or {}).get("significant") is False

    @property
    def is_reference_insignificant(self) -> bool:
        """Whether the reference communities were detected in a graph without significant communities."""
        return self.is_structureless and self.communities.source in ("leiden", "louvain")

    @property
    def is_input_uninformative(self) -> bool:
        """Whether the fit found that the input vectors do not encode the graph's communities."""
        return self.scores.get("input_encodes_communities") is False

    @property
    def is_signed(self) -> bool:
        """Whether the output vectors can have negative entries."""
        return self.settings.objective == "rotation"

    @cached_property
    def is_named(self) -> NDArray[np.bool_]:
        """For each column, whether it can represent a community."""
        return np.array([dimension.is_named for dimension in self.dimensions])

    @cached_property
    def scales(self) -> dict[str, NDArray[np.intp]]:
        """The columns of each scale. The background counts as `community`; residual columns are omitted."""
        scales = np.array(["community" if d.scale == "background" else d.scale for d in self.dimensions])
        names = [scale for scale in dict.fromkeys(scales.tolist()) if scale != "residual"] or ["residual"]
        return {scale: np.flatnonzero(scales == scale) for scale in names}

    @cached_property
    def assignments_by_scale(self) -> dict[str, NDArray[np.intp]]:
        """For each scale, the column in which each node has its largest value of `standardize_outputs`.

        At scales other than the primary one, the entry is -1 for a node without a positive value.
        """
        assignments = {scale: np.empty(self.graph.n_nodes, dtype=np.intp) for scale in self.scales}
        for rows, block in iterate_row_blocks(self.embedding.vectors):
            block = self.standardize_outputs(block)
            for scale, columns in self.scales.items():
                values = block if len(columns) == block.shape[1] else block.take(columns, axis=1)
                best = values.argmax(axis=1)
                is_assigned = (values[np.arange(len(best)), best] > 0) | (scale == self.primary_scale)
                assignments[scale][rows] = np.where(is_assigned, columns[best], -1)
        return assignments

    @property
    def primary_scale(self) -> str:
        """`community`, or the first scale of a run without that scale."""
        return "community" if "community" in self.scales else next(iter(self.scales))

    @property
    def assignments(self) -> NDArray[np.intp]:
        """Each node's strongest dimension at the primary scale."""
        return self.assignments_by_scale[self.primary_scale]

    @cached_property
    def dimension_sizes(self) -> NDArray[np.intp]:
        """For each dimension, the number of nodes whose strongest dimension it is at its scale."""
        assignments = np.concatenate(list(self.assignments_by_scale.values()))
        return np.bincount(assignments[assignments >= 0], minlength=self.embedding.n_dims)

    @cached_property
    def memberships(self) -> sparse.csc_array:
        """The result of `compute_memberships` at the default threshold."""
        return compute_memberships(self.graph.adjacency, self.dimensions, self.assignments_by_scale.values())

    @cached_property
    def norms(self) -> NDArray[np.floating]:
        """The Euclidean norm of each output vector, with 1 for a zero vector."""
        vectors = np.asarray(self.embedding.vectors)
        norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        return np.where(norms > 0, norms, 1)

    @cached_property
    def _column_moments(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Each output column's mean and standard deviation, with 1 for a constant column."""
        vectors = self.embedding.vectors
        means = np.asarray(vectors).mean(axis=0, dtype=np.float64)
        squares = np.sum([np.square(x - means).sum(axis=0) for _, x in iterate_row_blocks(vectors)], axis=0)
        return means, np.where(squares > 0, np.sqrt(squares / len(vectors)), 1)

    @cached_property
    def _output_dimension_sets(self) -> DimensionSets:
        if _SET_KEYS["columns"] in self.derived_arrays:
            return DimensionSets(**{name: self.derived_arrays[key] for name, key in _SET_KEYS.items()})
        return select_dimension_sets(
            self.graph,
            self.embedding.vectors,
            self.communities,
            self.get_matches(),
            self.is_named,
            self.settings.n_threads,
        )

    @cached_property
    def _top_nodes(self) -> dict[tuple[Side, int, int], NDArray[np.intp]]:
        return {}

    @cached_property
    def _matches(self) -> dict[str, Matches]:
        return dict(self.stored_matches)


def is_input_name(name: str) -> bool:
    """Return whether `name` has the form of an input dimension's name, such as `x0`."""
    return name.startswith("x") and name[1:].isdecimal()


def _get_field_values(record: RunRecord) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}
