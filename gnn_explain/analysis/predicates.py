"""Node predicates, and a search for the short Boolean formula that best matches a node set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse

from gnn_explain.data.graph import Ids
from gnn_explain.data.sparse_features import SparseFeatures
from gnn_explain.errors import InputError
from gnn_explain.methods._common.activations import NodeActivations
from gnn_explain.results.explanation import Array

_BEAM_WIDTH = 8
_MAX_TERMS = 3
_MIN_IOU_GAIN = 0.02
"""The minimum IoU gain that justifies an additional term."""
_MAX_NUMERIC_COLUMNS = 256
"""The maximum number of real-valued feature columns that get a predicate."""


class Formula(NamedTuple):
    """A formula's text, and the intersection over union (IoU) of its nodes with the target set."""

    text: str
    iou: float


@dataclass(frozen=True)
class Predicates:
    """Named predicates. `table` has one row per predicate, with a 1 for each node that satisfies it."""

    names: list[str]
    table: sparse.csr_array

    def find_formula(self, target_mask: Array) -> Formula:
        """Beam search for the highest-IoU formula of at most three terms, with AND, OR and NOT."""
        beam = self._extend_beam([("", np.ones(len(target_mask), bool))], target_mask, ("AND",))
        best = beam[0][0]
        for _ in range(_MAX_TERMS - 1):
            if best.iou + _MIN_IOU_GAIN > 1:
                break
            beam = self._extend_beam(
                [(formula.text, mask) for formula, mask in beam], target_mask, ("AND", "OR")
            )
            if beam[0][0].iou >= best.iou + _MIN_IOU_GAIN:
                best = beam[0][0]
        return best

    def _extend_beam(
        self, beam: list[tuple[str, Array]], target_mask: Array, operators: tuple[str, ...]
    ) -> list[tuple[Formula, Array]]:
        """Return the best formulas with one more term. One sparse product scores all candidates."""
        masks = np.stack([*(mask for _, mask in beam), np.ones_like(target_mask)])
        masks = np.stack([masks, masks & target_mask]).astype(np.float32)  # all nodes, target nodes
        sizes = masks.sum(axis=2)[:, :, None, None]
        intersections = (self.table @ masks.reshape(-1, len(target_mask)).T).T.reshape(
            2, -1, 1, len(self.names)
        )
        intersections = np.concatenate(
            [intersections, sizes - intersections], axis=2
        )  # the predicate, its negation
        counts_by_operator = {
            "AND": intersections[:, :-1],
            "OR": sizes[:, :-1] + intersections[:, -1:] - intersections[:, :-1],
        }
        selected, true_positives = np.stack([counts_by_operator[operator] for operator in operators], axis=1)
        ious = true_positives / (selected + target_mask.sum() - true_positives).clip(min=1)

        extended_beam: list[tuple[Formula, Array]] = []
        flat_ious, seen_masks = ious.ravel(), set()
        top_indices = np.flatnonzero(flat_ious >= np.sort(flat_ious)[-min(8 * _BEAM_WIDTH, len(flat_ious))])
        for index in top_indices[np.argsort(-flat_ious[top_indices], kind="stable")][: 8 * _BEAM_WIDTH]:
            operator_index, parent, negated, predicate_index = np.unravel_index(index, ious.shape)
            (text, mask), term = beam[parent], np.full(len(target_mask), bool(negated))
            term[
                self.table.indices[
                    self.table.indptr[predicate_index] : self.table.indptr[predicate_index + 1]
                ]
            ] = not negated
            mask = mask & term if operators[operator_index] == "AND" else mask | term
            if mask.tobytes() not in seen_masks:
                seen_masks.add(mask.tobytes())
                text = _append_term(
                    text, operators[operator_index], "NOT " * negated + self.names[predicate_index]
                )
                extended_beam.append((Formula(text, float(flat_ious[index])), mask))
            if len(extended_beam) == _BEAM_WIDTH:
                break
        return extended_beam


def build_node_predicates(
    activations: NodeActivations,
    rows: Ids,
    user_predicates: Mapping[str, Any],
    feature_names: Sequence[str] | None,
) -> Predicates:
    """Evaluate the user's, degree, triangle and feature predicates, and adjacency to each, at `rows`."""
    neighbors = activations.neighbors.astype(np.float32)
    degrees = np.diff(neighbors.indptr)
    masks_by_name = {
        str(name): _validate_mask(name, mask, len(degrees)) for name, mask in user_predicates.items()
    }
    degree_thresholds = np.unique([1, 2, 3, 4, 6, *np.quantile(degrees, [0.5, 0.75, 0.9, 0.99]).astype(int)])
    masks_by_name |= {f"degree = {degree}": degrees == degree for degree in range(5)}
    masks_by_name |= {f"degree > {degree}": degrees > degree for degree in degree_thresholds}
    masks_by_name["on a triangle"] = _find_triangle_nodes(neighbors)
    names, columns = _build_feature_predicates(activations, feature_names)
    node_table = sparse.hstack(
        [sparse.csr_array(np.stack(list(masks_by_name.values()), axis=1)), columns], format="csr"
    )
    node_table = node_table.astype(np.float32)
    table = sparse.hstack([node_table[rows], (neighbors[rows] @ node_table).sign()]).T.tocsr()
    names = [*masks_by_name, *names]
    return Predicates([*names, *(f"next to [{name}]" for name in names)], table)


def _append_term(text: str, operator: str, term: str) -> str:
    if not text:
        return term
    needs_parentheses = f" {'OR' if operator == 'AND' else 'AND'} " in text
    return f"({text}) {operator} {term}" if needs_parentheses else f"{text} {operator} {term}"


def _validate_mask(name: str, mask: Any, count: int) -> Array:
    values = torch.as_tensor(mask).cpu().numpy()
    if values.shape != (count,) or not np.isin(values, (0, 1)).all():
        raise InputError(
            f"predicate {name!r} must be a boolean mask of {count:,} nodes, "
            f"got {values.dtype} in shape {list(values.shape)}"
        )
    return values.astype(bool)


def _find_triangle_nodes(neighbors: sparse.csr_array) -> Array:
    """Mark the nodes on a triangle. Edges are oriented by degree, so that a hub's cost is not quadratic."""
    ranks = np.diff(neighbors.indptr).argsort(kind="stable")
    oriented = sparse.triu(neighbors[ranks][:, ranks], format="csr")
    transitive_edges, closing_edges = (oriented @ oriented) * oriented, (oriented.T @ oriented) * oriented
    on_triangle = np.empty(len(ranks), bool)
    on_triangle[ranks] = (
        transitive_edges.sum(axis=0) + transitive_edges.sum(axis=1) + closing_edges.sum(axis=1) > 0
    )
    return on_triangle


def _build_feature_predicates(
    activations: NodeActivations, names: Sequence[str] | None
) -> tuple[list[str], sparse.csr_array]:
    """Binarize the features: sparse nonnegative and binary columns at 0, the others at their median."""
    blocks = [graph.x for graph in activations.graphs if graph.x is not None]
    if not blocks:
        return [], sparse.csr_array((len(activations.states), 0), dtype=bool)
    entries = SparseFeatures.from_dense((blocks[0] if len(blocks) == 1 else torch.cat(blocks)).cpu())
    x = sparse.csc_array((entries.values.float().numpy(), (entries.rows, entries.cols)), entries.shape)
    node_count, width = x.shape
    if names is not None and len(names) != width:
        raise InputError(f"feature_names must have {width:,} entries, got {len(names):,}")
    labels = [f"x{column}" for column in range(width)] if names is None else list(map(str, names))

    nonzero_counts = np.diff(x.indptr)
    is_flag = ((x == 1).sum(axis=0) == nonzero_counts) | (
        ((x > 0).sum(axis=0) == nonzero_counts) & (nonzero_counts < node_count / 2)
    )
    flags, numeric = (
        np.flatnonzero(is_flag & (nonzero_counts < node_count)),
        np.flatnonzero(~is_flag)[:_MAX_NUMERIC_COLUMNS],
    )
    values = x[:, numeric].toarray()
    medians = np.median(values, axis=0)
    texts = [labels[column] for column in flags]
    texts += [f"{labels[column]} > {median:.3g}" for column, median in zip(numeric, medians, strict=True)]
    return texts, sparse.hstack([x[:, flags] > 0, sparse.csc_array(values > medians)], format="csr")
