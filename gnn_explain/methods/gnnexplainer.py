"""GNNExplainer: sparse soft masks that preserve the prediction."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from gnn_explain.data.sparse_features import SparseFeatures
from gnn_explain.engine.batch import Batch
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.feature_sampling import draw_noise
from gnn_explain.engine.instance import Instance
from gnn_explain.errors import SettingsError
from gnn_explain.methods._base import Method, declare_setting
from gnn_explain.methods._common.budget import report_hub_progress
from gnn_explain.methods._common.input_masker import InputMasker, get_input_masker
from gnn_explain.methods._common.optimizer import create_adam
from gnn_explain.methods._common.value_function import create_prediction_loss
from gnn_explain.model.gradients import compute_gradients
from gnn_explain.results.scores import Scores


@dataclass(kw_only=True)
class GNNExplainer(Method):
    r"""Learn sigmoid masks `m` on edges and `q` on features, separately for each target.

    .. math:: -\log p + a \sum m + b\,\overline{H(m)} + c\,\overline{q} + d\,\overline{H(q)}

    `H` is the binary entropy, and `a` to `d` are `edge_size`, `edge_entropy`, `feature_size` and
    `feature_entropy`. Regression uses the squared error instead of `-log p`. The defaults are PyG's: the
    first step has no penalties, and a mask value without a gradient in it scores 0. A prediction whose
    probability rounds to 1 is first softened by a temperature.

    Attributes
    ----------
    epochs, lr
        The number of Adam steps, and their learning rate.
    edge_size, edge_entropy, feature_size, feature_entropy
        The weights of the penalties `a`, `b`, `c` and `d`.
    edges
        Whether to learn an edge mask.
    features
        A mask for each of the `entries` of `x`, for `nodes`, for `features`, for `both` of those as a
        product, or None. Integer features and `pos` get a mask for each node.
    edge_features
        Whether to learn a mask for each entry of `edge_attr` too.
    tied
        Whether an edge and its reverse share a mask.
    semantics
        `message`, as in PyG, or `weight`, which renormalizes.
    marginalize
        Whether a masked feature is interpolated toward values drawn from the data, instead of toward zero.
    budget
        The sum of `m` below which the size penalty is not applied.
    center
        The mean of the initial edge logits.
    edge_logits, feature_logits
        Initial values for the whole graph, instead of random ones, in the shapes of PyG's masks.

    References
    ----------
    Ying et al., GNNExplainer, NeurIPS 2019.
    """

    name = "gnnexplainer"
    epochs: int = declare_setting(100, low=1)
    lr: float = declare_setting(0.01, low=0)
    edges: bool = True
    features: str | None = declare_setting("entries", choices=("entries", "nodes", "features", "both", None))
    edge_features: bool = False
    edge_size: float = declare_setting(0.005, low=0)
    edge_entropy: float = declare_setting(1.0, low=0)
    feature_size: float = declare_setting(1.0, low=0)
    feature_entropy: float = declare_setting(0.1, low=0)
    tied: bool = False
    semantics: str = declare_setting("message", choices=("message", "weight"))
    marginalize: bool = False
    budget: float = declare_setting(0.0, low=0)
    center: float = declare_setting(0.0, low=-20, high=20)
    edge_logits: Any = field(default=None, repr=False)
    feature_logits: Any = field(default=None, repr=False)

    @classmethod
    def authors(cls, **settings: Any) -> Self:
        """Return the method with the settings of the paper's reference implementation.

        Parameters
        ----------
        **settings
            Values that override the paper's.

        Returns
        -------
        GNNExplainer
            The method, which `explain` accepts.
        """
        return cls(**{"lr": 0.1, "center": 1.0, "tied": True, "features": "features", **settings})

    def configure_masks(self, edges: bool, nodes: str | None) -> Self:
        return replace(self, edges=edges, features=nodes)

    def attribute(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        for batch in engine.iterate_batches(instances, engine.graph.n_features if self.marginalize else 0):
            masker = get_input_masker(engine, instances[0])
            rngs = [instance.create_rng(seed) for instance in batch.instances]
            names = self._get_mask_names(engine, masker)
            masks = {name: self._create_mask(name, batch, masker, rngs) for name in names}
            self._optimize_masks(engine, batch, masker, masks, rngs)
            yield from self._split_masks(batch, masker, masks)

    def _get_mask_names(self, engine: Engine, masker: InputMasker) -> list[str]:
        names = ["edges"] if self.edges and engine.uses_edges else []
        if self.features is not None and engine.graph.x is not None:
            names += ["nodes", "features"] if self.features == "both" else [self.features]
        if masker.has_node_gates and self.features not in (None, "features") and "nodes" not in names:
            names.append("nodes")
        if not names and not self.edge_features:
            raise SettingsError(
                "gnnexplainer has no input to mask: enable edges or features that the model reads"
            )
        return names + ["edge_features"] * self.edge_features

    def _create_mask(
        self, name: str, batch: Batch, masker: InputMasker, rngs: list[np.random.Generator]
    ) -> _Mask:
        if name == "edge_features" and batch.edge_attr is None:
            raise SettingsError("edge_features=True requires a floating-point edge_attr that the model reads")
        parts = [
            self._initialize_logits(name, instance, masker, rng)
            for instance, rng in zip(batch.instances, rngs, strict=True)
        ]
        counts = [len(part) for part in parts]
        instance_index = batch.to_tensor(np.repeat(np.arange(len(batch)), counts))
        edge_groups = batch.get_edge_groups(True) if name == "edges" and self.tied else None
        return _Mask(batch.to_tensor(np.concatenate(parts)), instance_index, counts, edge_groups)

    def _initialize_logits(
        self, name: str, instance: Instance, masker: InputMasker, rng: np.random.Generator
    ) -> np.ndarray:
        graph = instance.graph
        if name == "edges":
            if self.edge_logits is None:
                logits = rng.normal(self.center, math.sqrt(2 / graph.n_nodes), instance.n_edges)
            else:
                logits = np.asarray(self.edge_logits, float)[instance.edges]
            return logits[np.unique(instance.get_edge_groups(self.tied), return_index=True)[1]]
        if name == "edge_features":
            edge_attr = graph.attributes[next(iter(graph.edge_types))]["edge_attr"]
            return rng.normal(0, 0.1, instance.n_edges * edge_attr.shape[1:].numel())
        if name == "entries":
            entries = self._get_entries(instance, masker)
            if self.feature_logits is None:
                return rng.normal(0, 0.1, len(entries.values))
            rows, columns = entries.rows.cpu().numpy(), entries.cols.cpu().numpy()
            return np.asarray(self.feature_logits, float)[instance.nodes[rows], columns]
        if self.feature_logits is None or self.features == "entries":
            return rng.normal(0, 0.1, instance.n_nodes if name == "nodes" else graph.n_features)
        logits = np.asarray(self.feature_logits, float).ravel()
        return logits[instance.nodes] if name == "nodes" else logits

    def _get_entries(self, instance: Instance, masker: InputMasker) -> SparseFeatures:
        """Return the entries that a mask can change. A zero stays zero, unless noise replaces it."""
        if not self.marginalize:
            return masker.get_entries(instance)
        return SparseFeatures.from_dense(torch.ones_like(instance.x)).with_values(instance.x.flatten())

    def _optimize_masks(
        self,
        engine: Engine,
        batch: Batch,
        masker: InputMasker,
        masks: dict[str, _Mask],
        rngs: list[np.random.Generator],
    ) -> None:
        entry_indices: dict[str, Any] = {}
        if engine.graph.x is not None and masks.keys() & {"entries", "nodes", "features"}:
            entries = SparseFeatures.stack(
                [self._get_entries(instance, masker) for instance in batch.instances]
            )
            columns = batch.node_instance_index[entries.rows] * entries.shape[1] + entries.cols
            entry_indices = {"entries": slice(None), "nodes": entries.rows, "features": columns}
            baseline = masker.get_baseline(entries)
        compute_loss = create_prediction_loss(batch)
        optimizer = create_adam([mask.logits for mask in masks.values()], self.lr)
        for epoch in range(self.epochs):
            report_hub_progress(engine, batch.instances, "optimizing masks", epoch / self.epochs)
            gates = {name: mask.logits.sigmoid().requires_grad_() for name, mask in masks.items()}
            changes: dict[str, Any] = {}
            if "edges" in masks:
                changes = {
                    "edge_mask": masks["edges"].expand_groups(gates["edges"]),
                    "semantics": self.semantics,
                }
            if self.edge_features and batch.edge_attr is not None:
                changes["edge_attr"] = batch.edge_attr * gates["edge_features"].view_as(batch.edge_attr)
            if factors := [gates[name][indices] for name, indices in entry_indices.items() if name in gates]:
                if self.marginalize:
                    pairs = zip(batch.instances, rngs, strict=True)
                    noise = SparseFeatures.stack(
                        [draw_noise(engine, instance, 1, rng) for instance, rng in pairs]
                    )
                    baseline = masker.get_baseline(entries, noise.to_dense().flatten())
                changes["x"] = entries.with_values(baseline.lerp(entries.values, reduce(torch.mul, factors)))
            output = masker.run_batch(batch, gates.get("nodes") if masker.has_node_gates else None, **changes)
            gradients = compute_gradients(compute_loss(output).sum(), list(gates.values()))

            for (name, mask), gate, gradient in zip(masks.items(), gates.values(), gradients, strict=True):
                gate = gate.detach()
                if epoch == 0:
                    self._set_penalty_weights(name, mask, gradient != 0, len(batch))
                else:
                    size_weights = mask.size_weights
                    if name == "edges" and self.budget:
                        totals = gate.new_zeros(len(batch)).index_add_(
                            0, mask.instance_index, gate * size_weights
                        )
                        size_weights = (
                            size_weights * (totals > self.budget * self.edge_size)[mask.instance_index]
                        )
                    # The entropy's derivative in the gate is minus the logit, so no penalty needs autograd.
                    gradient = (gradient + size_weights).addcmul_(mask.entropy_weights, mask.logits, value=-1)
                mask.logits.grad = (1 - gate).mul_(gate).mul_(gradient)
            optimizer.step()

    def _set_penalty_weights(self, name: str, mask: _Mask, is_active: Tensor, instance_count: int) -> None:
        """Average within each instance, so that its result does not depend on the rest of the batch."""
        mask.is_active = is_active
        weights = is_active.to(mask.logits.dtype)
        totals = weights.new_zeros(instance_count).index_add_(0, mask.instance_index, weights)
        mean_weights = weights / totals.clamp(min=1)[mask.instance_index]
        mask.size_weights = self.edge_size * weights if name == "edges" else self.feature_size * mean_weights
        mask.entropy_weights = (self.edge_entropy if name == "edges" else self.feature_entropy) * mean_weights

    def _split_masks(self, batch: Batch, masker: InputMasker, masks: dict[str, _Mask]) -> Iterator[Scores]:
        gates = {name: mask.logits.sigmoid() * mask.is_active for name, mask in masks.items()}
        parts = {name: gates[name].split(mask.counts) for name, mask in masks.items()}
        if "edges" in masks:
            parts["edges"] = batch.split_edges(masks["edges"].expand_groups(gates["edges"]))
        for index, instance in enumerate(batch.instances):
            fields: dict[str, Any] = {name: part[index] for name, part in parts.items()}
            if "entries" in fields:
                fields["entries"] = self._get_entries(instance, masker).with_values(fields["entries"])
            if "edge_features" in fields and batch.edge_attr is not None:
                fields["edge_features"] = fields["edge_features"].view(
                    instance.n_edges, *batch.edge_attr.shape[1:]
                )
            yield Scores(**fields, semantics=self.semantics if "edges" in masks else None, tied=self.tied)


@dataclass
class _Mask:
    """The logits of one mask for a whole batch. `edge_groups` gives each edge's logit, if edges are tied."""

    logits: Tensor
    instance_index: Tensor
    counts: list[int]
    edge_groups: Tensor | None
    is_active: Tensor = field(init=False)
    size_weights: Tensor = field(init=False)
    entropy_weights: Tensor = field(init=False)

    def expand_groups(self, values: Tensor) -> Tensor:
        return values if self.edge_groups is None else values.index_select(0, self.edge_groups)
