"""One trial of `evaluate`: hold out edges, fit on the remaining ones, and score every method."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.analysis.link_ranking import LinkRanker
from embinterp.api.reference import DETECTORS, resolve_reference_communities
from embinterp.core.communities import Communities
from embinterp.core.dimension import Dimension
from embinterp.core.graph import Graph
from embinterp.core.settings import Settings
from embinterp.metrics.alignment import compute_alignment
from embinterp.metrics.baselines import (
    build_baselines,
    factorize_resource_allocation,
    factorize_truncated_svd,
)
from embinterp.metrics.edge_groups import build_edge_groups
from embinterp.metrics.edge_importance import EdgeMasks
from embinterp.metrics.fidelity import compute_fidelity
from embinterp.metrics.link_prediction import (
    compute_agreement,
    compute_auc_and_ap,
    compute_link_metrics,
    compute_pair_scores,
)
from embinterp.metrics.node_classification import compute_label_accuracy
from embinterp.metrics.retrieval import compute_retrieval_metrics, make_inner_product_scorer
from embinterp.metrics.sparsity import Matrix, compress_if_sparse
from embinterp.metrics.stability import compute_stability
from embinterp.metrics.summary import compute_named_scores
from embinterp.model_selection.edge_split import Split, hold_out_edges

RATIOS = ("community_f1", "dimension_f1", "auc", "auc_cosine", "ap", "ap_cosine", "accuracy")

type Scores = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Experiment:
    """The inputs that all trials share.

    Attributes
    ----------
    reference
        The true labels, or the name of a detector to run on each training graph.
    base_dims
        The dimension count of the autoencoder's input, or None to use that of the output.
    top
        The k of recall@k.
    """

    graph: Graph
    reference: Communities | str
    settings: Settings
    fraction: float
    base_dims: int | None
    top: int


@dataclass(frozen=True)
class TrialParameters:
    """One repeat at one dimension count. If `dims` is None, the trial scores that repeat's baselines."""

    repeat: int
    dims: int | Literal["auto"] | None


class Trial:
    """A split, with the scoring of methods that were trained on it."""

    def __init__(self, split: Split, reference: Communities, seed: int, threads: int, top: int = 10) -> None:
        self.split, self.seed, self.threads, self.top = split, seed, threads, top
        self.groups = build_edge_groups(split.train, reference)
        self.labels = None if reference.source in DETECTORS else reference

    def score_embedding(
        self, vectors: NDArray, base: NDArray | None = None, dimensions: list[Dimension] | None = None
    ) -> Scores:
        """Score `vectors`, and their fidelity to the `base` that they were derived from."""
        train, pairs, n_edges = self.split.train, self.split.pairs, len(self.split.held_out)
        matrix = compress_if_sparse(vectors)
        if vectors.shape[1] == 1:  # one column has neither cosines nor edge masks
            return self.score_factors(matrix, matrix)
        scores, matches = compute_alignment(EdgeMasks(matrix, train.edges, self.threads), self.groups)
        scores["width"] = scores.pop("dims")
        scores |= compute_link_metrics(matrix, pairs, n_edges)
        scores |= compute_retrieval_metrics(
            make_inner_product_scorer(matrix), self.split, self.top, self.seed
        )
        if base is not None:
            scores |= compute_agreement(matrix, base, pairs, n_edges)
            scores |= compute_fidelity(train.ids, matrix, base, self.threads)
        if dimensions is not None:
            scores |= compute_named_scores(train, matrix, matches, dimensions)
        if self.labels:
            scores["accuracy"] = compute_label_accuracy(vectors, self.labels, self.seed, self.threads)
        return scores

    def score_factors(self, left: Matrix, right: Matrix) -> Scores:
        """Score the link predictor `left[u] @ right[v]`."""
        stacked = (
            sparse.vstack([left, right], format="csr") if sparse.issparse(left) else np.vstack([left, right])
        )
        pair_scores = compute_pair_scores(stacked, self.split.pairs + np.array([0, left.shape[0]]))
        return {
            "width": left.shape[1],
            **compute_auc_and_ap(pair_scores, len(self.split.held_out)),
            **compute_retrieval_metrics(
                make_inner_product_scorer(left, right), self.split, self.top, self.seed
            ),
        }

    def score_suggestions(self, vectors: NDArray) -> Scores:
        """Score the ranking of `Run.suggest`, calibrated on the training graph."""
        ranker = LinkRanker.fit(self.split.train, compress_if_sparse(vectors), self.seed)
        return {
            "width": vectors.shape[1],
            **compute_auc_and_ap(ranker.score_pairs(self.split.pairs), len(self.split.held_out)),
            **compute_retrieval_metrics(ranker.score_rows, self.split, self.top, self.seed),
        }


def run_trial(experiment: Experiment, parameters: TrialParameters) -> list[Scores]:
    """Return one row of scores per method."""
    seed, reference = (experiment.settings.seed + parameters.repeat) % 2**63, experiment.reference
    split = hold_out_edges(experiment.graph, experiment.fraction, seed)
    if isinstance(reference, str):
        reference = resolve_reference_communities(None, split.train, reference, seed=seed)
    trial = Trial(split, reference, seed, experiment.settings.n_threads, experiment.top)
    if (dims := parameters.dims) is None:
        rows = _score_baselines(trial)
    else:
        base_dims = experiment.base_dims or (Settings.base_dims if dims == "auto" else dims)
        rows = _train_and_score(
            trial, replace(experiment.settings, dims=dims, base_dims=base_dims, seed=seed)
        )
    return [{"dims": dims, "repeat": parameters.repeat, "method": name, **row} for name, row in rows.items()]


def add_ratios(scores: Scores, input_scores: Scores) -> Scores:
    """Return `scores` with the ratio to each nonzero score of the input."""
    return scores | {
        f"{name}_ratio": scores[name] / input_scores[name] for name in RATIOS if input_scores.get(name)
    }


def _score_baselines(trial: Trial) -> dict[str, Scores]:
    train = trial.split.train
    # With the reference's seed, the Leiden baseline would be scored against itself.
    baselines = build_baselines(train, trial.seed + 1)
    rows = {method: trial.score_embedding(vectors) for method, vectors in baselines.items()}
    labels = baselines["louvain one-hot"].argmax(axis=1)
    refit_labels = build_baselines(train, trial.seed + 2)["louvain one-hot"].argmax(axis=1)
    rows["louvain one-hot"]["stability"] = compute_stability(labels, refit_labels)
    rows["resource allocation"] = trial.score_factors(*factorize_resource_allocation(train))
    rows["truncated svd"] = trial.score_factors(*factorize_truncated_svd(train, trial.seed))
    return rows


def _train_and_score(trial: Trial, settings: Settings) -> dict[str, Scores]:
    from embinterp.api.validation import check_dimension_count, check_memory
    from embinterp.autoencoder.train import train_autoencoder
    from embinterp.skipgram.train import embed_graph

    train = trial.split.train
    check_dimension_count(train, settings)
    check_memory(train, settings.base_dims, settings.dims)
    base = embed_graph(train, settings)
    default = train_autoencoder(train, base, settings)
    n_dims = default.embedding.n_dims
    published = train_autoencoder(
        train, base, replace(settings, objective="published", dims=n_dims, resolution=1.0)
    )

    refit_settings = replace(settings, seed=settings.seed ^ (1 << 31))  # far from the seeds of other repeats
    refit_base = embed_graph(train, refit_settings)
    refit = train_autoencoder(train, refit_base, refit_settings)

    rows = {"input": trial.score_embedding(base.vectors)}
    rows["input"]["stability"] = compute_stability(
        base.vectors.argmax(axis=1), refit_base.vectors.argmax(axis=1)
    )
    if base.n_dims != n_dims:
        same_size_base = embed_graph(train, replace(settings, base_dims=n_dims))
        rows = {"input": trial.score_embedding(same_size_base.vectors), "input as read": rows["input"]}
    for method, result in {"published": published, "default": default}.items():
        scores = trial.score_embedding(result.embedding.vectors, base.vectors, result.dimensions)
        rows[method] = add_ratios(scores, rows["input"])
    rows["default"]["stability"] = compute_stability(
        *(_assign_dimensions(result.embedding.vectors, result.dimensions) for result in (default, refit))
    )
    rows["suggest"] = trial.score_suggestions(default.embedding.vectors)
    return rows


def _assign_dimensions(vectors: NDArray, dimensions: list[Dimension]) -> NDArray[np.intp]:
    """Return each node's strongest dimension at the scale `community`, or at any scale if there is none."""
    is_community = np.array([dimension.scale == "community" for dimension in dimensions])
    return (vectors[:, is_community] if is_community.any() else vectors).argmax(axis=1)
