import networkx as nx
import numpy as np
import torch

from embinterp.autoencoder.community_layer import accumulate_modularity_gradient, update_memberships


def test_the_kernels_give_the_gradient_of_soft_modularity():
    rng, adjacency = np.random.default_rng(0), nx.to_scipy_sparse_array(nx.karate_club_graph(), dtype=float)
    adjacency /= adjacency.sum()
    inputs, parameters = (
        rng.normal(size=(34, 5)).astype(np.float32),
        rng.normal(size=(3, 5)).astype(np.float32),
    )
    weights, resolutions = torch.tensor(parameters, dtype=float, requires_grad=True), np.array([1, 2, 0.5])
    q, dense = (torch.tensor(inputs, dtype=float) @ weights.T).softmax(1), torch.tensor(adjacency.toarray())
    (torch.tensor(resolutions) @ (dense.sum(0) @ q).square() - (q * (dense @ q)).sum()).backward()

    nodes, candidates = np.arange(34), rng.permuted(np.tile(np.arange(3, dtype=np.int32), (34, 1)), axis=1)
    memberships, volumes, gradient = np.zeros((34, 3), np.float32), np.zeros(3), np.zeros_like(parameters)
    update_memberships(
        nodes, inputs, parameters, candidates, candidates, adjacency.sum(1), memberships, volumes
    )
    csr, state = (adjacency.indptr, adjacency.indices, adjacency.data), (candidates, candidates, memberships)
    accumulate_modularity_gradient(nodes, inputs, csr, state, resolutions * volumes, gradient)
    np.testing.assert_allclose(2 * gradient, weights.grad, atol=1e-6)
