"""Evaluation of many variants with `torch.vmap`, for models that mix the graphs of a disjoint union."""

from typing import Any, Unpack

import numpy as np
import torch
from torch import Tensor

from gnn_explain.data.sparse_features import SparseFeatures
from gnn_explain.engine.batch import Batch, InputChanges
from gnn_explain.engine.instance import Instance
from gnn_explain.engine.model_runner import ModelRunner

_TOLERANCE_FACTOR = 10  # Renormalization rounds more than a repeated forward pass does.


class VectorizedBatch(Batch):
    """Copies of one instance that run independently, even under global normalization or pooling.

    `vmap` requires equal shapes, so a deleted edge gets weight 0, which `can_vectorize` verifies. `run`
    accepts only `edge_mask`, `semantics` and `x`.
    """

    def run_unchecked(self, **changes: Unpack[InputChanges]) -> Tensor:
        assert changes.keys() <= {"edge_mask", "semantics", "x"}
        mask, x, semantics = changes.get("edge_mask"), changes.get("x"), changes.get("semantics", "message")
        instance = self.instances[0]
        inputs = {}
        if mask is not None:
            inputs["edge_mask"] = (
                mask.to(self.runner.dtype).unflatten(-1, (len(self), instance.n_edges)).movedim(-2, 0)
            )
        if x is not None:
            inputs["x"] = (x.to_dense() if isinstance(x, SparseFeatures) else x).unflatten(0, (len(self), -1))
        batch = Batch(self.runner, [instance])

        def run_variant(variant: dict[str, Any]) -> Tensor:
            return batch.run(**variant, semantics="weight" if semantics == "delete" else semantics)[0]

        return torch.vmap(run_variant)(inputs) if inputs else batch.run().expand(len(self), -1)


@torch.no_grad()
def can_vectorize(runner: ModelRunner, instance: Instance) -> bool:
    """Return whether `VectorizedBatch` reproduces separate passes with deleted edges and scaled features."""
    rng, batch, single = (
        np.random.default_rng(0),
        VectorizedBatch(runner, [instance], 2),
        Batch(runner, [instance]),
    )
    masks = (
        batch.to_tensor(rng.random((2, instance.n_edges)) < 0.5) if runner.edge_behavior.uses_edges else None
    )
    features = None if instance.graph.x is None else batch.x * batch.to_tensor(rng.random((batch.n_nodes, 1)))
    try:
        expected = torch.cat([
            single.run(
                edge_mask=None if masks is None else masks[index],
                semantics="delete",
                x=None if features is None else features.chunk(2)[index],
            )
            for index in range(2)
        ])  # fmt: skip
        mask = None if masks is None else masks.flatten()
        actual = batch.run(edge_mask=mask, semantics="delete", x=features)
        if mask is not None and features is not None:  # In-place operations can fail with one batched input.
            batch.run(edge_mask=mask, semantics="delete")
            batch.run(x=features)
    except Exception:  # The model has data-dependent control flow, or an operation without a batching rule.
        return False
    return bool(runner.output_interpreter.are_close(actual, expected, _TOLERANCE_FACTOR).all())
