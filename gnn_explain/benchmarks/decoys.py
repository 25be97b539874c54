"""The decoy benchmark: inject evidence into a real graph, and test whether explanations find it."""

from collections.abc import Callable
from copy import copy

import numpy as np
import torch
from torch import nn
from torch_geometric.data import Data

from gnn_explain.benchmarks.benchmark import Trial
from gnn_explain.errors import InputError


def decoy_trial(
    data: Data,
    train: Callable[[Data], tuple[nn.Module, float]],
    seed: int = 0,
    *,
    targets: int = 50,
    decoys: int = 10,
) -> Trial:
    """Link misclassified nodes to decoys of their true class, retrain, and target the corrected nodes.

    A decoy is a node that the first model classifies correctly. It serves one target, and was not adjacent to
    it.

    Parameters
    ----------
    data
        A graph with node labels `y`.
    train
        Trains a new model on a graph, and returns it with its accuracy.
    seed
        The seed for sampling targets and decoys.
    targets, decoys
        The maximum number of misclassified nodes that get decoys, and the number of decoys for each.

    Returns
    -------
    Trial
        Its graph has `decoy_of`: for each node, the target whose decoy it is, or -1.

    Raises
    ------
    InputError
        If the retrained model corrects none of the targets.

    References
    ----------
    Rathee et al., BAGEL, 2022.

    Examples
    --------
    >>> from gnn_explain.benchmarks.cora import load_cora, train_gcn
    >>> trial = decoy_trial(load_cora(), lambda data: train_gcn(data, epochs=10), targets=5)
    >>> trial.data.num_edges > load_cora().num_edges
    True
    """
    rng, y, endpoints = np.random.default_rng(seed), data.y.numpy(), data.edge_index.numpy()
    is_correct = _predict_classes(train(data)[0], data) == y
    decoy_of = np.full(len(y), -1)
    for node in rng.permutation(np.flatnonzero(~is_correct & (y >= 0)))[:targets]:
        is_candidate = is_correct & (y == y[node]) & (decoy_of < 0)
        is_candidate[endpoints[0, endpoints[1] == node]] = False
        if is_candidate.sum() >= decoys:
            decoy_of[rng.choice(np.flatnonzero(is_candidate), decoys, replace=False)] = node
    added_edges = torch.from_numpy(np.stack([np.flatnonzero(decoy_of >= 0), decoy_of[decoy_of >= 0]]))
    augmented_data = copy(data)
    augmented_data.edge_index = torch.cat([data.edge_index, added_edges, added_edges.flip(0)], 1)
    augmented_data.decoy_of = torch.from_numpy(decoy_of)

    model, accuracy = train(augmented_data)
    candidate_targets = added_edges[1].unique().numpy()
    corrected_targets = candidate_targets[
        _predict_classes(model, augmented_data)[candidate_targets] == y[candidate_targets]
    ].tolist()
    if not corrected_targets:
        raise InputError(
            "no misclassified node is classified correctly after adding decoys, so there is no target"
        )
    return Trial(model=model, data=augmented_data, task="node", accuracy=accuracy, targets=corrected_targets)


@torch.no_grad()
def _predict_classes(model: nn.Module, data: Data) -> np.ndarray:
    return model(data.x, data.edge_index).argmax(1).numpy()
