"""Grad-CAM: a layer's activations, weighted by their channels' gradients."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from torch import Tensor

from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.errors import SettingsError, UnsupportedError
from gnn_explain.methods._base import Method, declare_setting
from gnn_explain.model.gradients import compute_gradients
from gnn_explain.results.scores import Scores


@dataclass(kw_only=True)
class GradCAM(Method):
    """A node scores `ReLU(Σₖ wₖ hₖ)`, where `wₖ` is the mean gradient of the class's output in channel `k`.

    `h` is a layer's output. The mean is over the nodes of the computation graph, and only those are scored.

    Attributes
    ----------
    layer
        Counted from 0, or from the end if negative. By default the last for graphs, and otherwise the one
        before, since in the last only the target itself has a gradient.

    References
    ----------
    Pope et al., Explainability Methods for Graph Convolutional Neural Networks, CVPR 2019.
    """

    name = "gradcam"
    needs = ("homogeneous",)
    layer: int | None = declare_setting(None, low=-1_000, high=1_000)

    def attribute(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        for batch in engine.iterate_batches(instances):
            states: list[Tensor] = []
            output = batch.run(states=states)
            layer = self._resolve_layer(engine, len(states))
            [gradients] = compute_gradients(batch.compute_raw_score(output).sum(), [states[layer]])
            if engine.task == "graph":
                activations = list(batch.split_nodes(states[layer].detach()))
            else:  # the outermost nodes of a subgraph lack their neighbors
                activations = [layers[layer] for layers in engine.compute_layer_states(batch.instances)]
            for gradient, activation in zip(batch.split_nodes(gradients), activations, strict=True):
                yield Scores(nodes=(activation @ gradient.mean(0)).relu(), details={"layer": layer})

    def _resolve_layer(self, engine: Engine, layer_count: int) -> int:
        if not layer_count:
            raise UnsupportedError("gradcam needs a MessagePassing layer with a row per node; use saliency")
        if self.layer is None:
            return layer_count - 1 if engine.task == "graph" else max(layer_count - 2, 0)
        if not -layer_count <= self.layer < layer_count:
            raise SettingsError(
                f"gradcam: there is no layer {self.layer} in a model with {layer_count} layers"
            )
        return self.layer % layer_count
