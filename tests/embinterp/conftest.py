"""Runs with planted vectors, whose expected results are known without fitting."""

import numpy as np
import pytest

from embinterp.api.run import Run
from embinterp.core.communities import Communities
from embinterp.core.dimension import Dimension
from embinterp.core.embedding import Embedding
from embinterp.core.encoder import RotationEncoder
from embinterp.core.graph import Graph
from embinterp.core.settings import Settings
from embinterp.metrics.summary import compute_fit_scores
from embinterp.read.datasets import build_ring_of_cliques
from embinterp.storage.run_record import RunRecord


def _build_planted_run(
    n_cliques=4, size=10, names=(), community_names=(), significant=True, source="labels", noise=False
):
    """Return a run without an encoder on a ring of cliques.

    d0 and d1 are the halves of the ring, each later dimension is a clique, and the last is the background.
    `names` and `community_names` replace the first ids and labels. With `noise`, the input is Gaussian noise.
    """
    ring, cliques = build_ring_of_cliques(n_cliques, size)
    graph = Graph([*names, *(f"n{node}" for node in ring.ids[len(names) :])], ring.adjacency)
    labels = cliques.labels()
    cliques = cliques.from_labels(labels, [*community_names, *cliques.names[len(community_names) :]], source)

    rng = np.random.default_rng(0)
    halves = 2 * np.arange(n_cliques) // n_cliques
    codes = np.column_stack([0.8 * np.eye(2)[halves[labels]], np.eye(n_cliques)[labels], 0 * labels + 0.15])
    vectors = codes * rng.uniform(0.9, 1.1, codes.shape) + rng.uniform(0, 0.002, codes.shape)
    output = Embedding(graph.ids, vectors.astype(np.float32))
    inputs = rng.normal(size=(graph.n_nodes, 6))
    if not noise:
        inputs += 4 * rng.normal(size=(n_cliques, 6))[labels]
    base = Embedding(graph.ids, inputs.astype(np.float32))
    dimensions = [
        *(Dimension(f"d{half}", "coarse") for half in range(2)),
        *(Dimension(f"d{clique + 2}", "community", int(half)) for clique, half in enumerate(halves)),
        Dimension("background", "background"),
    ]
    scores, _ = compute_fit_scores(graph, base, output, cliques, dimensions=dimensions)
    if not significant:
        scores["structure"] = {"modularity": 0.31, "null_modularity": 0.3, "significant": False}
    return Run(RunRecord(graph, base, output, dimensions, cliques, Settings(threads=1), scores))


def _build_partition_run(edges, columns, weights=None, dimensions=None):
    """Return an unscored run in which each node is one-hot in the columns `columns[node_id]`."""
    ids = list(columns)
    rows = {node: row for row, node in enumerate(ids)}
    graph = Graph.from_edges(ids, [(rows[u], rows[v]) for u, v in edges], weights)
    node_columns = np.array(list(columns.values())).reshape(len(ids), -1)
    dimensions = dimensions or [Dimension(f"d{c}", "community") for c in range(node_columns.max() + 1)]
    vectors = np.zeros((len(ids), len(dimensions)), dtype=np.float32)
    np.put_along_axis(vectors, node_columns, 1, axis=1)
    embedding, communities = Embedding(ids, vectors), Communities.from_labels(node_columns[:, 0])
    return Run(RunRecord(graph, embedding, embedding, dimensions, communities, Settings(threads=1), {}))


@pytest.fixture(scope="session")
def planted():
    return _build_planted_run


@pytest.fixture(scope="session")
def build_partition_run():
    return _build_partition_run


@pytest.fixture(scope="session")
def run():
    return _build_planted_run()


@pytest.fixture(scope="session")
def hostile():
    """A run whose names contain markup, formulas and terminal escape sequences."""
    names = ["</script><b>x", "<!--<script>", "[red]y[/red]", "$\\nope$", "\x1b[31mz", "${data}"]
    community_names = ["<img src=x onerror=alert(1)>", "$\\nope{$", "\x1b[2J[b]"]
    return _build_planted_run(names=names, community_names=community_names)


@pytest.fixture(scope="session")
def rotated():
    """A rotation run on four cliques: d0 to d3 are the cliques, and d4 and d5 are residual."""
    graph, cliques = build_ring_of_cliques(4, 10)
    rng = np.random.default_rng(0)
    vectors = 3 * np.eye(6)[cliques.labels()] + rng.normal(-0.2, 0.4, (graph.n_nodes, 6))
    rotation = np.linalg.qr(rng.normal(size=(6, 6)))[0]
    output = Embedding(graph.ids, vectors.astype(np.float32))
    base = Embedding(graph.ids, (vectors @ rotation).astype(np.float32))
    dimensions = [Dimension(f"d{column}", "community" if column < 4 else "residual") for column in range(6)]
    scores, _ = compute_fit_scores(graph, base, output, cliques, dimensions=dimensions)
    encoder = RotationEncoder(
        decoder=rotation,
        decoder_bias=np.zeros(6),
        n_named=4,
        output_mean=vectors.mean(axis=0),
        output_std=vectors.std(axis=0),
    )
    settings = Settings(objective="rotation", threads=1)
    return Run(RunRecord(graph, base, output, dimensions, cliques, settings, scores, encoder=encoder))
