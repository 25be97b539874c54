"""Concepts: clusters of nodes with similar last-layer activations."""

import random
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from scipy import sparse
from torch import nn

from embinterp.utils.progress import ProgressCallback, ignore_progress
from gnn_explain.data.graph import Ids
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.errors import InputError
from gnn_explain.methods._base import Amortized, declare_setting
from gnn_explain.methods._common.activations import (
    NodeActivations,
    collect_activations,
    compute_edge_scores_from_nodes,
    compute_last_layer_states,
    normalize_rows,
)
from gnn_explain.results.explanation import Array
from gnn_explain.results.scores import Scores

_MAX_NODES = 20_000
_MAX_GRAPHS = 1_000


@dataclass(kw_only=True)
class Concepts(Amortized):
    """Cluster the last layer's outputs by k-means, and explain a target by the concepts of nearby nodes.

    A node scores `a / (a + b)`, where `a` is the frequency of its concept near nodes of the target's concept
    (for a graph, in graphs of the explained class) and `b` is its overall frequency. `details` holds the
    target's `concept` or the graph's `counts`, and the `node_concepts` of the `nodes`.
    `gnn_explain.discover_concepts` names, evaluates and plots the concepts.

    Attributes
    ----------
    k
        The maximum number of concepts. There are fewer if there are fewer distinct activations.

    References
    ----------
    Magister et al., GCExplainer, ICML Workshop on Human in the Loop Learning, 2021.
    """

    name = "concepts"
    tasks = ("node", "graph")
    needs = ("classes", "homogeneous")
    k: int = declare_setting(10, low=1, high=200)

    def build_network(self, **shape: Any) -> nn.Module:
        network = nn.Module()
        network.register_buffer("centers", torch.zeros(shape["k"], shape["width"]))
        network.register_buffer("affinity", torch.zeros(shape["contexts"], shape["k"]))
        return network

    def train(
        self, engine: Engine, instances: Sequence[Instance], seed: int, progress: ProgressCallback
    ) -> None:
        self.fit_activations(
            engine,
            collect_activations(engine, np.array([instance.target[0] for instance in instances])),
            seed,
        )

    def prepare_for_engine(
        self, engine: Engine, seed: int, progress: ProgressCallback = ignore_progress
    ) -> Self:
        """Unless fitted, fit on all nodes or on a sample of the graphs, without extracting subgraphs."""
        if self.network_ is not None:
            return super().prepare_for_engine(engine, seed, progress)
        self.check_support(engine)
        progress("clustering", 0)
        target_count = engine.limits[0]
        targets = sample_ids(
            np.arange(target_count), target_count if engine.task == "node" else _MAX_GRAPHS, seed
        )
        return copy(self).fit_activations(engine, collect_activations(engine, targets), seed)

    def fit_activations(self, engine: Engine, activations: NodeActivations, seed: int) -> Self:
        """Fit the cluster centers, largest first, and their affinity to each context. Labels are not used."""
        vectors = normalize_rows(activations.states)
        centers = _fit_cluster_centers(
            vectors[sample_ids(activations.members, _MAX_NODES, seed)], self.k, seed
        )
        affinity = _compute_affinity(
            engine, activations, _find_nearest_centers(vectors, centers), len(centers)
        )
        network = self.initialize_network(
            engine, seed, k=len(centers), width=centers.shape[1], contexts=len(affinity)
        )
        network.centers.copy_(torch.from_numpy(centers))
        network.affinity.copy_(torch.from_numpy(affinity))
        return self

    @property
    def centers(self) -> Array:
        return self.network_.centers.to("cpu", torch.float32).numpy()

    def assign_concepts(self, states: Array) -> Ids:
        """Return the concept index of each row of last-layer outputs."""
        if states.shape[1] != self.shape_["width"]:
            raise InputError(
                f"the concepts were fitted to a last layer of width {self.shape_['width']}, "
                f"but this model's has width {states.shape[1]}"
            )
        return _find_nearest_centers(normalize_rows(states), self.centers)

    def attribute(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        affinity = self.network_.affinity.to("cpu", torch.float32).numpy()
        for instance, states in zip(instances, compute_last_layer_states(engine, instances), strict=True):
            concepts = self.assign_concepts(states)
            details: dict[str, Any] = {"nodes": instance.nodes, "node_concepts": concepts}
            if engine.task == "node":
                context = details["concept"] = int(concepts[instance.centers[0]])
            else:
                context, details["counts"] = instance.label, np.bincount(concepts, None, self.shape_["k"])
            node_scores = affinity[context, concepts]
            yield Scores(
                nodes=node_scores,
                edges=compute_edge_scores_from_nodes(instance, node_scores),
                tied=instance.is_tied(None),
                details=details,
            )


def sample_ids(ids: Ids, size: int, seed: int) -> Ids:
    """Sample at most `size` of `ids`, preserving their order."""
    if len(ids) <= size:
        return ids
    return ids[np.sort(np.random.default_rng(seed).choice(len(ids), size, replace=False))]


def _fit_cluster_centers(vectors: Array, k: int, seed: int) -> Array:
    state = random.getstate()  # the first import of scikit-learn advances the global generator
    from sklearn.cluster import KMeans

    random.setstate(state)
    # Symmetric nodes differ only by rounding. As one weighted point, they cannot be split.
    points, weights = np.unique(vectors.round(4), axis=0, return_counts=True)
    kmeans = KMeans(min(k, len(points)), n_init=4, random_state=seed % 2**32).fit(points, None, weights)
    sizes = np.bincount(kmeans.labels_, weights)
    return kmeans.cluster_centers_[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]


def _find_nearest_centers(vectors: Array, centers: Array) -> Ids:
    return (vectors @ centers.T - (centers**2).sum(axis=1) / 2).argmax(axis=1)


def _compute_affinity(engine: Engine, activations: NodeActivations, concepts: Ids, k: int) -> Array:
    """Return scores of shape (contexts, k). Nearby means within a random walk of the model's depth."""
    members = activations.members
    if engine.task == "graph":
        counts = np.zeros((activations.n_classes, k))
        np.add.at(counts, (activations.predicted[activations.target_indices], concepts), 1)
    else:
        adjacency = activations.in_adjacency
        transition = sparse.diags_array(1 / np.diff(adjacency.indptr).clip(min=1)) @ adjacency
        concept_distribution, counts = np.eye(k, dtype=np.float32)[concepts], np.zeros((k, k))
        member_concepts = concept_distribution[members].T
        for _ in range(engine.n_layers):
            concept_distribution = transition @ concept_distribution
            counts += member_concepts @ concept_distribution[members]
    context_frequency = counts / counts.sum(axis=1, keepdims=True).clip(min=1e-12)
    overall_frequency = np.bincount(concepts[members], minlength=k) / len(members)
    return context_frequency / (context_frequency + overall_frequency).clip(min=1e-12)
