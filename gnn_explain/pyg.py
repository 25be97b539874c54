"""An adapter that makes every method an algorithm of PyG's `Explainer`."""

import math
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric import explain as pyg
from torch_geometric.data import Data, HeteroData
from torch_geometric.explain.algorithm import ExplainerAlgorithm

from gnn_explain.api import explain
from gnn_explain.data.dataset import as_dataset
from gnn_explain.engine.engine import Engine
from gnn_explain.errors import InputError, SettingsError, UnknownNameError, UnsupportedError
from gnn_explain.methods import get_method
from gnn_explain.methods._base import Amortized, Method
from gnn_explain.model.clone import clone_model
from gnn_explain.model.target_types import infer_target_type
from gnn_explain.results.converters import get_pyg_node_masks
from gnn_explain.results.explanation import Explanation

_NODE_MASK_LEVELS = {"object": "nodes", "common_attributes": "features", "attributes": "entries"}
_OUTPUT_TYPES = {
    "multiclass_classification": {"raw": "logits", "log_probs": "log_probs", "probs": "probs"},
    "binary_classification": {"raw": "binary_logits", "probs": "binary_probs"},
    "regression": {"raw": "regression"},
}


@dataclass
class _Request:
    """The arguments of an `Explainer` call, converted to those of `Engine` and `explain`."""

    model: nn.Module
    data: Any
    task: str
    output: str
    targets: list[Any]
    target_type: Any = None
    inputs: dict[str, Any] = field(default_factory=dict)

    def create_engine(self) -> Engine:
        return Engine(
            self.model,
            self.data,
            self.task,
            target_type=self.target_type,
            inputs=self.inputs,
            output=self.output,
        )

    @property
    def target_arguments(self) -> dict[str, Any]:
        return {f"{self.task}s": self.targets}


class PyGAlgorithm(ExplainerAlgorithm):
    """A method as the `algorithm` of `torch_geometric.explain.Explainer`.

    The result has the masks that the `Explainer` requests. For several indices, each target is explained
    separately, and each mask entry takes the score of greatest magnitude. For a regression `phenomenon`, the
    explained quantity is the negative squared error from `target`, treated as a logit.

    Parameters
    ----------
    method
        One of `method_names()`, or a configured or fitted method. The default supports all of PyG's mask
        types.
    seed
        The seed of the method.
    target_type
        In a heterogeneous graph, the node type or edge type that the model predicts. By default, it is
        inferred from a forward pass.
    **settings
        The method's settings.

    Raises
    ------
    SettingsError
        If the method does not have one of `settings`.

    Examples
    --------
    >>> from torch_geometric.explain import Explainer
    >>> from torch_geometric.nn import SimpleConv
    >>> config = {"mode": "regression", "task_level": "node", "return_type": "raw"}
    >>> algorithm = PyGAlgorithm("occlusion")
    >>> explainer = Explainer(SimpleConv(), algorithm, "model", config, edge_mask_type="object")
    >>> explainer(torch.tensor([[0.0], [2.0], [5.0]]), torch.tensor([[1, 2], [0, 0]]), index=0).edge_mask
    tensor([2., 5.])
    """

    def __init__(
        self,
        method: str | Method = "gnnexplainer",
        *,
        seed: int = 0,
        target_type: str | tuple[str, str, str] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__()
        self.method, self.seed, self.target_type = get_method(method, **settings), seed, target_type
        self._training_request: _Request | None = None
        self._first_epoch = 0

    def supports(self) -> bool:
        """Return True; an unsupported configuration raises an error with its cause when it is called."""
        return True

    def train(self, epoch: int | bool = True, *args: Any, **kwargs: Any) -> Any:
        """Collect training targets, called as `train(epoch, model, x, edge_index, target=, index=)`.

        This accepts the training loop of PyG's `PGExplainer`. The method is fitted on all collected targets,
        for its own number of `epochs`, before the next explanation; so the returned loss is NaN. Without a
        model, this is `torch.nn.Module.train`.

        Parameters
        ----------
        epoch
            The epoch of the training loop. Graphs are collected only in the first.
        *args, **kwargs
            The model and the arguments of an `Explainer` call.

        Returns
        -------
        float
            NaN.

        Raises
        ------
        SettingsError
            If the method has nothing to fit.
        """
        if not args and not kwargs.keys() - {"mode"}:
            return super().train(kwargs.get("mode", epoch))
        if not isinstance(self.method, Amortized):
            raise SettingsError(f"{self.method.name} has nothing to fit: call the Explainer without training")
        request, collected = self._create_request(*args, **kwargs), self._training_request
        if collected is None:
            collected = self._training_request = replace(request, targets=[])
            self._first_epoch = epoch
            collected.data = [] if request.task == "graph" else request.data
        if request.task != "graph":
            collected.targets += request.targets
        elif epoch == self._first_epoch:  # Later epochs repeat the same graphs.
            graphs = as_dataset(request.data)
            collected.targets += range(len(collected.data), len(collected.data) + len(request.targets))
            collected.data += [graphs[index] for index in request.targets]
        return math.nan

    def forward(
        self, model: nn.Module, x: Any, edge_index: Any, *, target: Tensor, index: Any = None, **kwargs: Any
    ) -> pyg.Explanation | pyg.HeteroExplanation:
        """Explain the rows `index` of the model's output, and merge their masks."""
        if (training := self._training_request) is not None:
            training.targets = list(dict.fromkeys(training.targets))
            self.method = copy(self.method).fit(
                training.create_engine(), seed=self.seed, **training.target_arguments
            )
            self._training_request = None

        config = self.explainer_config
        has_edge_mask = config.edge_mask_type is not None
        node_level = config.node_mask_type and _NODE_MASK_LEVELS[config.node_mask_type.value]
        method = self.method.configure_masks(has_edge_mask, node_level)
        request = self._create_request(model, x, edge_index, target=target, index=index, **kwargs)
        targets = target[_resolve_rows(index, len(target))]
        calls: list[tuple[_Request, Tensor | None]]
        if request.output != "regression":
            calls = [(request, targets.flatten().long())]
        elif config.explanation_type.value == "model":
            calls = [(request, None)]
        else:
            pairs = zip(request.targets, targets, strict=True)
            calls = [(_create_error_request(request, *pair), torch.tensor(1)) for pair in pairs]

        merged = pyg.HeteroExplanation() if isinstance(x, dict) else pyg.Explanation()
        batch = kwargs.get("batch") if request.task == "graph" else None
        for call, label in calls:
            engine = call.create_engine()
            for result in explain(
                engine, method=method, seed=self.seed, label=label, **call.target_arguments
            ):
                for (key, name), mask in _get_masks(result, has_edge_mask, node_level).items():
                    mask = mask.to(target.device)
                    if batch is not None and (name == "edge_mask" or node_level != "features"):
                        rows = (batch[edge_index[0]] if name == "edge_mask" else batch) == result.target
                        mask = mask.new_zeros(len(rows), *mask.shape[1:]).index_put_((rows,), mask)
                    store = merged[key] if isinstance(x, dict) else merged
                    previous = getattr(store, name, mask)
                    store[name] = mask.where(mask.abs() > previous.abs(), previous)
        return merged

    def _create_request(
        self, model: nn.Module, x: Any, edge_index: Any, *, target: Tensor, index: Any = None, **inputs: Any
    ) -> _Request:
        config, is_hetero = self.model_config, isinstance(x, dict)
        level, rows = config.task_level.value, _resolve_rows(index, len(target))
        output = _OUTPUT_TYPES[config.mode.value][config.return_type.value]
        data = HeteroData() if is_hetero else Data(x=x, edge_index=edge_index)
        if is_hetero:
            data.set_value_dict("x", x)
            data.set_value_dict("edge_index", edge_index)
        if level == "graph" and not is_hetero:  # As attributes, the inputs are split among the graphs.
            return _Request(model, data.update(inputs), "graph", output, rows.tolist())
        if level == "graph":
            return _Request(model, data, "graph", output, rows.tolist(), inputs=inputs)

        target_type = self.target_type
        if level == "edge" and "edge_label_index" not in inputs:  # The model has one output per input edge.
            edges = edge_index if is_hetero else {None: edge_index}
            keys = [key for key in edges if edges[key].shape[1] == len(target) and target_type in (None, key)]
            if len(keys) != 1:
                raise InputError(
                    "pass the links that the model scores as edge_label_index, or set target_type="
                )
            target_type, links = keys[0], edges[keys[0]]
        else:
            if is_hetero and target_type is None:
                target_type = infer_target_type(model, x, edge_index, inputs)
            links = inputs.pop("edge_label_index") if level == "edge" else None
        if links is None:
            return _Request(model, data, "node", output, rows.tolist(), target_type, inputs)
        pairs = [tuple(pair) for pair in links.cpu()[:, rows].T.tolist()]
        return _Request(model, data, "link", output, pairs, target_type, inputs)


def _resolve_rows(index: Any, n_rows: int) -> Tensor:
    """Return the output rows that PyG's `index` selects, which may be a mask or have negative entries."""
    try:
        return torch.arange(n_rows)[slice(None) if index is None else torch.as_tensor(index).flatten().cpu()]
    except IndexError as error:
        raise UnknownNameError(
            f"index does not select among the model's {n_rows:,} outputs: {error}"
        ) from None


def _create_error_request(request: _Request, target: Any, expected: Tensor) -> _Request:
    """Return a request for one target, whose model outputs the negative squared error from `expected`."""
    model = clone_model(request.model)
    model.register_forward_hook(
        lambda _module, _args, output: (
            -(output.reshape(-1, expected.numel()) - expected.flatten()).square().mean(1)
        )
    )
    return replace(request, model=model, output="binary_logits", targets=[target])


def _get_masks(
    result: Explanation, has_edge_mask: bool, node_level: str | None
) -> dict[tuple[Any, str], Tensor]:
    """Return the requested masks by node or edge type and attribute name."""
    masks: dict[tuple[Any, str], Tensor] = {}
    for name, is_requested in (("edge_mask", has_edge_mask), ("node_mask", node_level)):
        if not is_requested:
            continue
        by_type = (
            result.edge_mask_dict if name == "edge_mask" else get_pyg_node_masks(result, str(node_level))
        )
        if by_type is None:
            raise UnsupportedError(f"{result.method} gives no {name} of that type: set {name}_type=None")
        masks |= {(key, name): mask for key, mask in by_type.items()}
    return masks
