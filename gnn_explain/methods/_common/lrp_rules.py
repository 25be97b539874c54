"""Layer-wise relevance propagation (LRP) by the γ-rule, as `input · gradient` of a modified model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch_geometric import nn as pyg

from gnn_explain.engine.batch import Batch
from gnn_explain.engine.engine import Engine
from gnn_explain.errors import UnsupportedError
from gnn_explain.torch_compat import tree_map_only

_ACTIVATIONS = {"tanh", "sigmoid", "elu", "selu", "celu", "gelu", "silu", "mish", "softplus"}
_NORMS = {"normalize", "batch_norm", "layer_norm"}
_GRAPH_NORMS = (pyg.LayerNorm, pyg.GraphNorm, pyg.InstanceNorm, pyg.PairNorm, pyg.MeanSubtractionNorm)
_OUTPUT_ACTIVATIONS = {"log_probs": {"log_softmax"}, "probs": {"softmax"}, "binary_probs": {"sigmoid"}}


def is_supported(layer: nn.Module) -> bool:
    """Return whether `layer` is a GIN layer or is linear in its input."""
    is_linear_sage = type(layer) is pyg.SAGEConv and not (layer.normalize or layer.project)
    is_supported_type = is_linear_sage or type(layer) in (pyg.GCNConv, pyg.GraphConv, pyg.GINConv)
    return is_supported_type and layer.aggr in ("add", "sum", "mean")


class RelevancePropagator:
    """Runs the engine's model with the γ-rule in each layer.

    A linear map `y = Σc` distributes its relevance over the contributions `c` in proportion to
    `c + γ·max(c, 0)`, or `c + γ·min(c, 0)` if `y` is negative. Between ReLUs this equals the published
    `h·(w + γ·max(w, 0))`, and it is stable for signed inputs. It requires `Σ|c|`, so each map runs at double
    width, on `[h, |h|]` with weights `[w, |w|]`. Edge masks apply to both halves.

    Parameters
    ----------
    gammas
        γ for each layer, starting at the input. The last value applies to all further layers.
    """

    def __init__(self, engine: Engine, gammas: Sequence[float]) -> None:
        self._engine, self._gammas = engine, gammas
        self._layers = [layer.module for layer in engine.runner.hooks.layers]
        self._linear_modules: list[nn.Module] = []
        for layer in self._layers:
            linear = (module for module in layer.modules() if isinstance(module, nn.Linear | pyg.Linear))
            self._linear_modules += linear if isinstance(layer, pyg.GINConv) else [layer]
        self._linear_modules = list(dict.fromkeys(self._linear_modules))
        parents = dict.fromkeys(
            module for linear_module in self._linear_modules for module in linear_module.modules()
        )
        self._weights = [
            (parent, name, weight, nn.Parameter(_widen_weight(weight), requires_grad=False))
            for parent in parents
            for name, weight in parent.named_parameters(recurse=False)
        ]
        self._norms = [module for module in engine.model.modules() if isinstance(module, _GRAPH_NORMS)]
        self._depth = 0

    def compute_logits(
        self, batch: Batch, on_layer_output: Callable[[Tensor], Tensor] | None = None, **run_options: Any
    ) -> Tensor:
        """Return each instance's logit under `run_options`. `on_layer_output` maps layer outputs."""
        output_type = self._engine.output_interpreter.kind
        mode = _PropagationMode(_OUTPUT_ACTIVATIONS.get(output_type, set()), batch.outputs.shape[1])
        with self._install_hooks(on_layer_output), mode:
            logits = batch.run(**run_options)
        restored = logits if mode.output_activation is None else mode.output_activation(logits.detach())
        if (restored - batch.outputs).abs().max() > 1e-3 * (logits.abs().max() + 1):
            raise UnsupportedError(
                "gnn_lrp's propagation rules change this model's output, so it has an unsupported operation; "
                "use integrated_gradients"
            )
        return batch.compute_raw_score(logits)

    @contextmanager
    def _install_hooks(self, on_layer_output: Callable[[Tensor], Tensor] | None) -> Iterator[None]:
        def finish_layer(_: nn.Module, args: Any, output: Tensor) -> Tensor:
            self._depth += 1
            return output if on_layer_output is None else on_layer_output(output)

        self._depth = 0
        with ExitStack() as stack:
            for parent, name, weight, wide_weight in self._weights:
                stack.callback(setattr, parent, name, weight)
                setattr(parent, name, wide_weight)
            for linear_module in self._linear_modules:
                stack.enter_context(linear_module.register_forward_pre_hook(_widen_input, with_kwargs=True))
                stack.enter_context(linear_module.register_forward_hook(self._apply_gamma_rule))
            for norm in self._norms:
                stack.enter_context(
                    norm.register_forward_hook(lambda _, args, out: _redirect_relevance(args[0], out))
                )
            for layer in self._layers:
                stack.enter_context(layer.register_forward_hook(finish_layer))
            yield

    def _apply_gamma_rule(self, _: nn.Module, args: Any, output: Tensor) -> Tensor:
        gamma = self._gammas[min(self._depth, len(self._gammas) - 1)]
        value, magnitude = output.chunk(2, -1)
        return _redirect_relevance(value + gamma / 2 * (value + value.detach().sign() * magnitude), value)


class _PropagationMode(TorchFunctionMode):
    """Passes relevance unchanged through activations and norms, and skips a final softmax or sigmoid."""

    def __init__(self, output_activations: set[str], n_columns: int) -> None:
        super().__init__()
        self._output_activations, self._n_columns = output_activations, n_columns
        self.output_activation: Callable[[Tensor], Tensor] | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name in self._output_activations and (args[0].dim() < 2 or args[0].shape[-1] == self._n_columns):
            self.output_activation = func if name == "sigmoid" else partial(getattr(torch, name), dim=1)
            return args[0]
        if name not in _ACTIVATIONS and name not in _NORMS:
            return func(*args, **kwargs)
        x = args[0]
        value = func(x.detach().clone(), *args[1:], **kwargs)
        if name != "layer_norm":
            return _redirect_relevance(x, value)
        centered = x - x.mean(-1, keepdim=True)
        return _redirect_relevance(
            centered, value - (0 if kwargs.get("bias") is None else kwargs["bias"]), value
        )


def _redirect_relevance(source: Tensor, relevant_value: Tensor, value: Tensor | None = None) -> Tensor:
    """Return `value` or else `relevant_value`, with a gradient that gives the relevance to `source`."""
    detached = source.detach()
    ratio = torch.where(detached.abs() > 1e-30, relevant_value.detach() / detached, 0)
    return (relevant_value if value is None else value).detach() + (source - detached) * ratio


def _widen_input(_: nn.Module, args: Any, kwargs: dict[str, Any]) -> Any:
    x = args[0] if args else kwargs["x"]
    wide_input = tree_map_only(Tensor, lambda tensor: torch.cat([tensor, tensor.abs()], -1), x)
    return ((wide_input, *args[1:]), kwargs) if args else (args, kwargs | {"x": wide_input})


def _widen_weight(weight: Tensor) -> Tensor:
    return torch.block_diag(weight, weight.abs()) if weight.dim() == 2 else torch.cat([weight, weight.abs()])
