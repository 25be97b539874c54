"""The table of `docs/gnn_explain/architectures.md`. Run this module to rewrite it."""

from pathlib import Path

from gnn_explain import Engine, UnsupportedError, explain
from gnn_explain.arguments import resolve_engine_and_targets
from tests.gnn_explain.architectures import ARCHITECTURES, Architecture, create_architecture

PAGE = Path(__file__).parents[2] / "docs/gnn_explain/architectures.md"
METHOD_SETTINGS = {
    "shapley": {"budget": 64},
    "occlusion": {},
    "integrated_gradients": {"steps": 2},
    "gnnexplainer": {"epochs": 1},
    "pgexplainer": {"epochs": 1},
    "graphmask": {"steps": 1},
    "attention": {},
}


def create_engine(architecture: Architecture) -> Engine:
    targets = map(architecture.targets.get, ("nodes", "links", "graphs"))
    model, data = architecture.model, architecture.data
    return resolve_engine_and_targets(model, data, *targets, output=architecture.output)[0]


def generate_cell(engine: Engine, architecture: Architecture, method: str) -> str:
    """Return what `method` scores; raise if its scores are not finite or are all zero."""
    try:
        [result] = explain(engine, method=method, **architecture.targets, **METHOD_SETTINGS[method])
    except UnsupportedError:
        return "-"
    masks = {"yes": result.edge_mask, "features": result.feature_mask, "nodes": result.node_mask}
    cell, mask = next((cell, mask) for cell, mask in masks.items() if mask is not None)
    assert mask.isfinite().all() and mask.any(), method
    return cell


def generate_row(name: str) -> str:
    architecture = create_architecture(name)
    engine = create_engine(architecture)
    [targets] = architecture.targets.values()
    [instance] = engine.create_instances(targets[1] if engine.graph.hetero else targets)
    subgraph = {"whole": "full", "all_nodes": "local edges"}.get(instance.crop, "local")
    cells = [generate_cell(engine, architecture, method) for method in METHOD_SETTINGS]
    return f"|{'|'.join([name, engine.task, subgraph, *cells])}|"


def write_page() -> None:
    header = ["Architecture", "Task", "Subgraph", *(f"`{method}`" for method in METHOD_SETTINGS)]
    lines = [f"|{'|'.join(header)}|", "|---" * len(header) + "|", *map(generate_row, ARCHITECTURES)]
    introduction = PAGE.read_text().partition("|Architecture|")[0]
    PAGE.write_text(introduction + "\n".join(lines) + "\n")


if __name__ == "__main__":
    write_page()
