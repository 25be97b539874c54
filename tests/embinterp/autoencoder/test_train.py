import networkx as nx
import numpy as np
import pytest

from embinterp import Embedding, EmbinterpError, embed_nodes, fit


def compute_output_scores(*arguments, **options):
    return fit(*arguments, threads=1, **options).scores["output"]


@pytest.fixture(scope="module")
def cora_base():
    return embed_nodes("cora", walks=20, threads=1)


@pytest.fixture(scope="module")
def wide_run(cora_base):
    return fit("cora", embedding=cora_base, dims=128, threads=1)


@pytest.mark.parametrize("seed", range(10))
def test_each_of_four_cliques_gets_its_own_dimension(seed):
    assignments = (
        fit("ring-of-cliques", dims=4, seed=seed, threads=1).embedding.vectors.argmax(axis=1).reshape(4, 10)
    )
    assert (assignments == assignments[:, :1]).all()
    assert len(set(assignments[:, 0])) == 4


@pytest.mark.parametrize(("cliques", "size"), [(4, 5), (32, 10), (64, 5), (200, 8)])
def test_rings_are_resolved_past_modularitys_limit(cliques, size):
    scores = compute_output_scores(f"ring-of-cliques:{cliques}x{size}")
    assert scores["dims"] == cliques + 1
    assert scores["community_f1"] >= 0.97


@pytest.mark.parametrize("dims", [2, 3, 5, 6, 7, 8, 11, 16])
def test_any_dimension_count_is_met_exactly_with_no_dead_dimension(dims):
    run = fit("ring-of-cliques", dims=dims, threads=1)
    assert run.embedding.n_dims == len(run.dimensions) == dims
    assert run.scores["output"]["dead"] == 0


def test_the_published_objective_gives_a_sigmoid_code():
    run = fit("ring-of-cliques", objective="published", dims=4, base_dims=4, threads=1)
    assert 0 <= run.embedding.vectors.min() < run.embedding.vectors.max() <= 1
    assert run.scores["output"]["community_f1"] > 0.5


def test_the_output_is_a_function_of_the_own_vector_and_the_degree(wide_run):
    encoder, rows = wide_run._analysis.get_encoder(), np.arange(0, 2708, 7)[::-1]
    outputs = encoder.encode(wide_run.base.vectors[rows], wide_run.graph.degrees[rows])
    np.testing.assert_allclose(outputs, wide_run.embedding.vectors[rows], atol=1e-4)


def test_a_wide_output_is_sparse_and_decodes_to_the_input(wide_run):
    inputs = wide_run.base.vectors
    errors = wide_run._analysis.get_encoder().decode(wide_run.embedding.vectors) - inputs
    assert np.square(errors).sum() < 0.35 * np.square(inputs - inputs.mean(axis=0)).sum()
    assert np.count_nonzero(wide_run.embedding.vectors, axis=1).mean() < 25
    assert wide_run.scores["output"]["dead"] == 0


def test_each_nodes_strongest_dimensions_are_nested(wide_run):
    scales = np.array([dimension.scale for dimension in wide_run.dimensions])
    vectors = wide_run.embedding.vectors
    strongest = {scale: np.where(scales == scale, vectors, -1).argmax(axis=1) for scale in set(scales)}
    assert {"coarse", "community", "fine"} <= strongest.keys()
    for column, dimension in enumerate(wide_run.dimensions):
        if dimension.parent is not None:
            members = strongest[dimension.scale] == column
            assert members.any()
            assert (strongest[scales[dimension.parent]][members] == dimension.parent).all()


def test_noise_is_not_reported_as_communities(cora_base):
    noise = Embedding(cora_base.ids, np.random.default_rng(0).normal(size=cora_base.vectors.shape))
    real, control = (fit("cora", embedding=embedding, threads=1).scores for embedding in (cora_base, noise))
    assert control["named_f1"] < 0.25 < 0.45 < real["named_f1"]
    assert (real["input_encodes_communities"], control["input_encodes_communities"]) == (True, False)


def test_a_higher_resolution_gives_more_communities(cora_base):
    runs = [fit("cora", embedding=cora_base, resolution=value, threads=1) for value in (0.25, 1, 4)]
    assert runs[0].embedding.n_dims < runs[1].embedding.n_dims < runs[2].embedding.n_dims


def test_a_rotation_keeps_every_inner_product_and_aligns_its_named_dimensions(cora_base):
    run = fit("cora", embedding=cora_base, objective="rotation", threads=1)
    inputs, outputs = run.base.vectors[:300], run.embedding.vectors[:300]
    np.testing.assert_allclose(outputs @ outputs.T, inputs @ inputs.T, atol=1e-3)
    assert {dimension.scale for dimension in run.dimensions} == {"community", "residual"}
    assert run.scores["named_f1"] > run.scores["input"]["community_f1"] + 0.08
    assert run.scores["named_score_fraction"] > 0.35
    memberships = run._analysis.get_encoder().compute_memberships(run.base.vectors)
    assert (memberships.argmax(axis=1) == run._analysis.assignments).mean() > 0.99


def test_a_rotation_rejects_another_dimension_count():
    with pytest.raises(EmbinterpError, match="dims must be 'auto' or 16"):
        fit("karate", objective="rotation", base_dims=16, dims=8)


def test_output_does_not_depend_on_the_thread_count():
    """The graph has two shards of nodes."""
    graph = nx.relaxed_caveman_graph(600, 8, 0.2, seed=0)
    base = embed_nodes(graph, walks=3, base_dims=16)
    first, second = (fit(graph, embedding=base, dims=96, threads=count).embedding for count in (1, 3))
    np.testing.assert_array_equal(first.vectors, second.vectors)
