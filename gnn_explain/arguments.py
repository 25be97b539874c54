"""Resolution of the arguments that all public calls share to an engine and its targets."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from torch import nn

from gnn_explain.data.targets import TASKS, Targets
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.engine.options import EngineOptions, check_engine_options
from gnn_explain.errors import InputError, SettingsError, UnknownNameError
from gnn_explain.results.explanation import Explanation

_OUTPUT_TOLERANCE = 0.01  # Relative; allows for rounding on another device.


def resolve_engine_and_targets(
    model: nn.Module | Engine,
    data: Any,
    nodes: Any,
    links: Any,
    graphs: Any,
    **options: Unpack[EngineOptions],
) -> tuple[Engine, Any]:
    """Return the engine and the targets of a public call. The default targets are all graphs."""
    check_engine_options(options)
    targets = Targets.from_arguments(nodes, links, graphs)
    task, target_type = (targets.task, targets.target_type) if targets else ("graph", None)
    if not isinstance(model, Engine):
        engine = Engine(model, data, task, target_type=target_type, **options)
    elif data is not None or any(value is not None for value in options.values()):
        raise SettingsError("an Engine already holds its data and options: pass them to its constructor")
    else:
        engine = model
    if task != engine.task:
        raise SettingsError(f"this Engine has task={engine.task!r}, so pass {engine.task}s=")
    if target_type not in (None, engine.target_type):
        raise UnknownNameError(
            f"the targets have type {target_type!r}, which is not the Engine's target_type"
        )
    return engine, targets.items if targets else range(len(engine.dataset))


def resolve_engine(
    explanations: Sequence[Explanation],
    model: nn.Module | Engine,
    data: Any,
    **options: Unpack[EngineOptions],
) -> Engine:
    """Return an engine with the task, target type and output type of `explanations`."""
    if len({(explanation.task, explanation.target_type) for explanation in explanations}) != 1:
        raise InputError("explanations must be non-empty, and all have the same task and target type")
    first = explanations[0]
    if not isinstance(model, Engine):
        options["output"] = options.get("output") or first.prediction.kind
    targets: Any = [] if first.target_type is None else (first.target_type, [])
    nodes, links, graphs = (targets if task == first.task else None for task in TASKS)
    return resolve_engine_and_targets(model, data, nodes, links, graphs, **options)[0]


def check_same_graph(explanation: Explanation, instance: Instance) -> None:
    """Raise `InputError` if `explanation` belongs to another graph, edge order or model than `instance`."""
    graph, subject = instance.graph, f"the explanation of {explanation.task} {explanation.target}"
    same_size = (explanation.n_nodes, explanation.n_edges) == (graph.n_nodes, graph.n_edges)
    if not (same_size and np.array_equal(graph.edge_index[:, explanation.edges], explanation.edge_index)):
        raise InputError(f"{subject} is of another graph, or of its edges in another order")
    expected, actual = explanation.prediction.output, instance.output.cpu().numpy()
    tolerance = _OUTPUT_TOLERANCE * np.abs(expected).max() + 1e-6
    if expected.shape != actual.shape or np.abs(expected - actual).max() > tolerance:
        raise InputError(f"{subject} is of another output: pass the model, data and options given to explain")
