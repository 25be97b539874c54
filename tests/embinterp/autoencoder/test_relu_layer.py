"""The ReLU layer's sparse gradients, against autograd on dense matrices."""

import numpy as np
import pytest
import torch
from scipy import sparse

from embinterp import read_graph
from embinterp.autoencoder.config import AutoencoderConfig
from embinterp.autoencoder.preprocessing import TrainingData
from embinterp.autoencoder.relu_layer import ReluObjective

CONFIG = AutoencoderConfig(max_active_units=3, relu_cutoff=0)
NODES = np.arange(34)


@pytest.fixture
def objective():
    rng = np.random.default_rng(0)
    return ReluObjective(
        TrainingData(read_graph("karate"), rng.normal(size=(34, 5)), CONFIG),
        units=np.column_stack([NODES % 2, 2 + NODES % 6]),
        is_fine=np.arange(8) >= 2,
        amplitudes=rng.uniform(0.5, 2, 8).astype(np.float32),
        community_outputs=sparse.csr_array(rng.random((34, 3), np.float32)),
        degree_factors=rng.uniform(0.5, 2, 34).astype(np.float32),
        config=CONFIG,
    )


def run_forward(objective):
    """Return the parameters, the logits, the output vectors and each node's clusters."""
    parameters = torch.tensor(np.random.default_rng(1).normal(size=(9, 8)), requires_grad=True)
    logits = torch.tensor(objective.build_features(NODES)).double() @ parameters
    values, indices = (logits * torch.tensor(objective.amplitudes)).relu().topk(CONFIG.max_active_units)
    activations = torch.zeros_like(logits).scatter(1, indices, values)
    outputs = torch.hstack([activations, torch.tensor(objective.community_outputs.toarray())])
    return parameters, logits, outputs, torch.zeros_like(logits).scatter(1, torch.tensor(objective.units), 1)


def test_edge_gradient_equals_autograd(objective):
    parameters, _, outputs, is_member = run_forward(objective)
    first, second = objective.data.graph.edges.T
    products, is_own = outputs[first] * outputs[second], is_member[first] * is_member[second]
    masks = (products**2 / (products**2 + products.mean(1, keepdim=True).detach() ** 2))[:, :8]
    hits, errors = (masks * is_own).sum(0) + 0.5, (masks - is_own).abs().sum(0) / 2
    weights = torch.tensor(np.where(objective.is_fine, 1, CONFIG.coarse_edge_weight))
    (weights * errors / (hits + errors)).mean().backward()

    actual = objective.compute_edge_gradient(parameters.detach().float().numpy(), objective.data.graph.edges)
    np.testing.assert_allclose(actual, parameters.grad, atol=1e-5)


def test_node_gradient_equals_autograd(objective):
    parameters, logits, outputs, is_member = run_forward(objective)
    code, inputs = outputs * torch.tensor(objective.degree_factors[:, None]), objective.data.inputs
    inputs, ridge = torch.tensor(inputs).double(), CONFIG.decoder_ridge * np.median(objective.amplitudes) ** 2
    decoder = torch.linalg.solve(code.T @ code + 34 * ridge * torch.eye(11), code.T @ inputs)
    input_loss = (code @ decoder - inputs).square().sum() / 34 + ridge * decoder.square().sum()
    hinge = ((CONFIG.min_member_logit - logits).relu() ** 2 * is_member).sum(0) / is_member.sum(0) / 2
    sparsity = outputs[:, :8].mean(0).square().sum()
    loss = CONFIG.input_weight * input_loss + CONFIG.sparsity_weight * sparsity
    (loss + CONFIG.hinge_weight * hinge.mean()).backward()

    actual = objective.compute_node_gradient(parameters.detach().float().numpy(), NODES)
    np.testing.assert_allclose(actual, parameters.grad, atol=1e-4)
