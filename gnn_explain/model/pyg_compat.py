"""Knowledge of PyG's layers, and every use of a private PyG attribute."""

import inspect
import math
from typing import Any

from torch import Tensor
from torch.nn import functional
from torch_geometric import nn
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import softmax

# These tables select fast paths. The engine verifies subgraphs and edge weights on each model.
_DEGREE_INDEPENDENT = (
    *(nn.SAGEConv, nn.GINConv, nn.GINEConv, nn.GraphConv, nn.RGCNConv, nn.FastRGCNConv),
    *(nn.GATConv, nn.GATv2Conv, nn.TransformerConv, nn.HGTConv),
)
_SOFTMAX = (nn.GATConv, nn.GATv2Conv, nn.TransformerConv, nn.HANConv, nn.HGTConv)
_PADDED_AGGREGATIONS = (nn.LSTMAggregation, nn.GRUAggregation)
_EDGE_ARGUMENTS = {
    **dict.fromkeys([nn.SAGEConv, nn.GINConv, nn.RGCNConv], ()),
    **dict.fromkeys(
        [nn.GCNConv, nn.APPNP, nn.GraphConv, nn.SGConv, nn.GCN2Conv, nn.LGConv], ("edge_weight",)
    ),
    **dict.fromkeys([nn.GATConv, nn.GATv2Conv], ("alpha",)),
    **dict.fromkeys([nn.GINEConv, nn.TransformerConv, nn.HGTConv], ("edge_attr",)),
    nn.FastRGCNConv: ("edge_type",),
}


class Layer:
    """One message-passing module of the cloned model.

    Attributes
    ----------
    is_explained
        False if the model's author set `explain = False`, as for a readout over edges that are not inputs.
    flows_forward
        Whether messages flow from the first row of `edge_index` to the second.
    is_degree_independent
        Whether a message is known not to depend on the degree of its source.
    depends_on_max_degree
        Whether it runs a recurrent network over neighborhoods that are padded to the largest in the graph.
    is_relational
        Whether it takes edge types, and so may send one round of messages in several `propagate` calls.
    has_softmax, has_mean
        Whether messages are combined with attention weights that sum to 1, or by their mean.
    edge_arguments
        The arguments of `propagate` that have one row per edge, or None if they are unknown.
    takes_weights
        Whether it sums messages scaled by `edge_weight`.
    is_scale_invariant
        Whether it normalizes those weights without self-loops, so that scaling all of them has no effect.
    """

    def __init__(self, name: str, module: MessagePassing) -> None:
        self.module = module
        self.name = f"{type(module).__name__} ({name or 'the model itself'})"
        self.is_explained = module.explain is not False
        self.flows_forward = module.flow == "source_to_target"
        self.is_degree_independent = type(module) in _DEGREE_INDEPENDENT
        self.has_softmax = isinstance(module, _SOFTMAX)
        self.has_mean = isinstance(module.aggr_module, nn.MeanAggregation)
        self.depends_on_max_degree = any(isinstance(part, _PADDED_AGGREGATIONS) for part in module.modules())
        self.edge_arguments = _EDGE_ARGUMENTS.get(type(module)) if self.flows_forward else None
        self._parameter_names = list(inspect.signature(module.forward).parameters)
        self.is_relational = "edge_type" in self._parameter_names
        self.takes_weights = (
            "edge_weight" in self._parameter_names
            and isinstance(module.aggr_module, nn.SumAggregation)
            and not isinstance(module, nn.FAConv)  # FAConv rejects weights when it normalizes.
        )
        normalizes = getattr(module, "normalize", isinstance(module, nn.ChebConv | nn.ARMAConv))
        self.is_scale_invariant = bool(normalizes) and not getattr(module, "add_self_loops", False)
        self._improved = getattr(module, "improved", False)

        # Discard caches of the full graph, and masks left by PyG's explainers.
        for key in vars(module):
            if key.startswith("_cached"):
                vars(module)[key] = None
        if hasattr(module, "cached"):
            module.cached = False
        module._explain, module.decomposed_layers = None if self.is_explained else False, 1
        if type(module) is nn.RGCNConv:  # With pyg-lib it may send all relations in one sorted call.
            module.register_propagate_forward_pre_hook(self._detect_fused_relations)

    def _detect_fused_relations(self, _: Any, inputs: tuple[Any, Any, dict[str, Any]]) -> None:
        self.edge_arguments = () if inputs[2].get("edge_type_ptr") is None else None

    def bind_arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments of one call of the layer by name."""
        return dict(zip(self._parameter_names, args, strict=False)) | kwargs

    def restore_improved(self, is_weighted: bool) -> None:
        """Keep the output unchanged by injected weights: `improved` applies only to weighted graphs."""
        if self._improved:
            self.module.improved = is_weighted

    def reuse_normalization(self, arguments: dict[str, Any] | None, cache: dict[Any, Any]) -> None:
        """Give a GCN layer its normalized edges from `cache`, or clear its cache if `arguments` is None."""
        module = self.module
        if type(module) not in (nn.GCNConv, nn.APPNP) or not module.normalize:
            return
        module._cached_edge_index = None
        if arguments is not None:
            x, weight = arguments["x"], arguments.get("edge_weight")
            options = self._improved, module.add_self_loops, module.flow, x.dtype
            key = (id(weight), *options)
            if key not in cache:
                cache[key] = gcn_norm(arguments["edge_index"], weight, x.size(module.node_dim), *options)
            module._cached_edge_index = cache[key]

    def get_node_states(self, propagate_arguments: dict[str, Any], default: Any) -> Any:
        """Return the node states in the numbering of one `propagate` call: a tensor or a pair."""
        if isinstance(self.module, nn.HGTConv):
            return propagate_arguments["v"], propagate_arguments["q"]
        return propagate_arguments.get("x", default)

    def compute_attention(self, arguments: dict[str, Any], n_messages: int) -> Tensor | None:
        """Return the attention weights of the `message` call with `arguments`, with a column per head."""
        module = self.module
        if type(module) is nn.HANConv:  # These two layers do not retain their weights.
            logits = functional.leaky_relu(arguments["alpha_j"] + arguments["alpha_i"], module.negative_slope)
        elif type(module) is nn.HGTConv:
            queries = arguments["q_i"]
            logits = (
                (queries * arguments["k_j"]).sum(-1) * arguments["edge_attr"] / math.sqrt(queries.size(-1))
            )
        else:
            weights = arguments.get("alpha", getattr(module, "_alpha", None))
            if not isinstance(weights, Tensor) or len(weights) != n_messages:
                return None
            return weights.flatten(1) if weights.dim() > 1 else weights[:, None]
        return softmax(logits, arguments["index"], arguments["ptr"], arguments["size_i"])
