"""Saliency: the gradient of the prediction at the input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.methods._common.input_gradients import GradientMethod
from gnn_explain.methods._common.input_masker import CATEGORY_OFFSET, get_input_masker
from gnn_explain.model.gradients import compute_gradients
from gnn_explain.results.scores import Scores


@dataclass(kw_only=True)
class Saliency(GradientMethod):
    """`∂p/∂input`, in one backward pass.

    The gradient at one value of a binary input says little about the other: `ReLU(x - 0.5)` is flat at 0,
    yet gains 0.5 at 1. Integrated gradients do not have this limitation.

    Attributes
    ----------
    times_input
        Whether to multiply the gradient by the input, so that zero features score 0.
    """

    name = "saliency"
    times_input: bool = False

    def compute_scores(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        masker = get_input_masker(engine, instances[0])
        names = self.get_input_names(engine, masker)
        is_dense = "entries" in names and not self.times_input
        if is_dense:
            names.remove("entries")
        for batch in engine.iterate_batches(instances, engine.graph.n_features if is_dense else 0):
            values = self.get_inputs(batch, masker, names) | ({"x": batch.x} if is_dense else {})
            inputs = {name: value.detach().requires_grad_() for name, value in values.items()}
            total = self.evaluate_inputs(batch, masker, inputs).sum()
            gradients = dict(zip(inputs, compute_gradients(total, list(inputs.values())), strict=True))
            if self.times_input:
                baselines = self.get_baselines(batch, masker, values)
                gradients = {name: gradients[name] * (values[name] - baselines[name]) for name in gradients}
            elif is_dense and len(masker.category_columns):
                gradients["x"] = gradients["x"].clone()
                gradients["x"][:, masker.category_columns] *= CATEGORY_OFFSET
            yield from self.split_attributions(batch, masker, gradients)
