"""Write the support table of docs/gnn-methods.md, by running every method on small models of each kind.

python -m scripts.maintenance.method_table              # support; the costs stay as they are
python -m scripts.maintenance.method_table --measure    # the costs too; run it on an idle machine
"""

import argparse
import os
import platform
import re
import time
import warnings
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data, HeteroData
from torch_geometric.utils import scatter, to_undirected

from gnn_explain.api import explain
from gnn_explain.benchmarks import get_benchmark
from gnn_explain.benchmarks.cora import load_cora, train_gcn
from gnn_explain.benchmarks.training import seed_torch, train_on_nodes
from gnn_explain.engine.engine import Engine
from gnn_explain.errors import UnsupportedError
from gnn_explain.methods import get_method, method_class, method_names
from gnn_explain.results.explanation import Explanation

PAGE = Path(__file__).resolve().parents[2] / "docs" / "gnn-methods.md"
START, END = "<!-- written by scripts/maintenance/method_table.py -->\n", "<!-- end of what it writes -->\n"
UNMEASURED = "To measure costs: `python -m scripts.maintenance.method_table --measure`."

_SMALL = {"epochs": 1, "steps": 2, "rollouts": 2, "samples": 4, "draws": 4}
_TARGETS: dict[str, dict[str, Any]] = {
    "node": {"nodes": [0]},
    "link": {"links": [(0, 1)]},
    "graph": {"graphs": [0]},
}
_TIMED = 20


class Custom(pyg.MessagePassing):
    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return x + self.propagate(edge_index, x=x)

    def message(self, x_i: Tensor, x_j: Tensor) -> Tensor:
        return (x_j - x_i).tanh()


class Plain(nn.Module):
    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return x + scatter(x[edge_index[0]], edge_index[1], 0, len(x))


LAYERS = {
    "GCN": lambda: pyg.GCNConv(4, 4),
    "SAGE": lambda: pyg.SAGEConv(4, 4),
    "GAT": lambda: pyg.GATConv(4, 2, heads=2),
    "GIN": lambda: pyg.GINConv(nn.Linear(4, 4)),
    "R-GCN": lambda: pyg.RGCNConv(4, 4, 2),
    "APPNP": lambda: pyg.APPNP(1, 0.1),
    "custom": Custom,
    "plain": Plain,
}


class Probe(nn.Module):
    """Two layers of one kind. For links, the engine takes the product of two nodes' outputs."""

    def __init__(self, layer: str, pooled: bool, columns: int) -> None:
        super().__init__()
        self.convs, self.pooled = nn.ModuleList(LAYERS[layer]() for _ in range(2)), pooled
        self.head = nn.Linear(4, columns)

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_type: Tensor, batch: Tensor | None = None
    ) -> Tensor:
        for conv in self.convs:
            x = conv(x, edge_index, *[edge_type] * isinstance(conv, pyg.RGCNConv)).relu()
        return self.head(pyg.global_add_pool(x, batch) if self.pooled else x)


class HeteroProbe(nn.Module):
    def __init__(self, layer: str, pooled: bool, kinds: list[tuple[str, str, str]]) -> None:
        super().__init__()
        options = {"add_self_loops": False} if layer == "GAT" else {}
        conv = pyg.GATConv if layer == "GAT" else pyg.SAGEConv
        self.conv, self.pooled = pyg.HeteroConv({kind: conv(4, 4, **options) for kind in kinds}), pooled

    def forward(self, x_dict: Any, edge_index_dict: Any, batch_dict: Any = None) -> Any:
        output = self.conv(x_dict, edge_index_dict)
        return pyg.global_add_pool(output["a"], batch_dict["a"]) if self.pooled else output


@cache
def probe(task: str, layer: str, variant: str = "") -> Engine:
    """A small random model on a house with a tail. `variant` may be `regression` or `heterogeneous`."""
    ends = to_undirected(torch.tensor([[0, 1, 2, 3, 4, 4, 0], [1, 2, 3, 0, 0, 1, 5]]))
    with seed_torch(0):
        if variant == "heterogeneous":
            data = HeteroData({kind: {"x": torch.randn(6, 4)} for kind in "ab"})
            data["a", "to", "b"].edge_index, data["b", "to", "a"].edge_index = ends, ends.clone()
            model = HeteroProbe(layer, task == "graph", data.edge_types)
            return Engine(model, data, task, target_type="a" if task == "node" else None)
        data = Data(torch.randn(6, 4), ends, edge_type=ends.sum(0) % 2)
        return Engine(Probe(layer, task == "graph", 1 if variant else 3), data, task)


def attempt(name: str, engine: Engine) -> Explanation | None:
    """An explanation under the cheapest settings, or None if the method refuses the model."""
    small = {spec.name: _SMALL[spec.name] for spec in fields(method_class(name)) if spec.name in _SMALL}
    try:
        with warnings.catch_warnings(action="ignore"):
            return explain(engine, method=name, **_TARGETS[engine.task], **small)[0]
    except UnsupportedError:
        return None


def support(name: str) -> list[str]:
    """The cells for tasks, scores, layers, regression and heterogeneous graphs."""
    first = method_class(name).tasks[0]
    found = {layer: one for layer in LAYERS if (one := attempt(name, probe(first, layer)))}
    layer, one = next(iter(found.items()))
    refused = [kind for kind in LAYERS if kind not in found]
    layers = (
        ", ".join(found)
        if len(found) <= len(refused)
        else "all" + f" but {', '.join(refused)}" * bool(refused)
    )
    scores = {"edges": one.edge_scores, "nodes": one.node_scores, "features": one.feature_mask}
    scores["layers"] = one.layer_scores
    return [
        ", ".join(task for task in _TARGETS if task == first or attempt(name, probe(task, layer))),
        ", ".join(kind for kind, values in scores.items() if values is not None),
        layers,
        *(
            "yes" if attempt(name, probe(first, layer, kind)) else "no"
            for kind in ("regression", "heterogeneous")
        ),
    ]


def measure() -> tuple[dict[str, list[str]], str]:
    """Each method's cost at its defaults, on nodes and on graphs, and a line on how it was measured."""
    torch.set_num_threads(1)
    cora, motifs = load_cora(), get_benchmark("ba-2motifs").prepare(0, None)
    gcn = train_gcn(cora)[0]
    gat = train_on_nodes(lambda: pyg.GAT(cora.num_features, 16, 2, 7, heads=2), cora, 0, epochs=30)[0]
    nodes = range(0, cora.num_nodes, -(-cora.num_nodes // _TIMED))
    costs = {}
    for name in method_names():
        on_nodes = _cost(name, Engine(gat if name == "attention" else gcn, cora), nodes=nodes)
        costs[name] = [on_nodes, _cost(name, motifs.engine(), graphs=range(_TIMED))]
        print(name, *costs[name], sep="\t", flush=True)
    machine = (
        f"one thread of a {os.cpu_count()}-core {platform.machine()} machine, with torch {torch.__version__}"
    )
    return (
        costs,
        f"Costs are from `python -m scripts.maintenance.method_table --measure` on {machine}.",
    )


def _cost(name: str, engine: Engine, **targets: Any) -> str:
    method = get_method(name)
    if not attempt(name, probe(engine.task, "GAT" if name == "attention" else "GCN")):  # also warms imports
        return "–"
    try:
        start = time.perf_counter()
        ready = method.prepare_for_engine(engine, 0)
        fitted = time.perf_counter()
        explain(engine, method=ready, **targets)
    except UnsupportedError:
        return "–"
    each = 1000 * (time.perf_counter() - fitted) / _TIMED
    fit = f" + {_rounded(fitted - start)} s to fit" if getattr(ready, "network_", None) is not None else ""
    return f"{_rounded(each)} ms{fit}"


def _rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"


def updated(page: str, measured: tuple[dict[str, list[str]], str] | None = None) -> str:
    """The page with a fresh table. Unless `measured`, the costs are copied from the old one."""
    before, old, after = re.split(f"{START}|{END}", page)
    rows = [
        [cell.strip(" `") for cell in line.split("|")[1:-1]] for line in old.splitlines() if "| `" in line
    ]
    costs, note = measured or ({row[0]: row[-2:] for row in rows}, old.strip().split("\n")[-1] or UNMEASURED)
    lines = [
        "| Method | Tasks | Scores | Layers | Regression | Heterogeneous | Cost per node | Cost per graph |",
        "|---|---|---|---|---|---|--:|--:|",
        *(
            f"| `{name}` | {' | '.join([*support(name), *costs.get(name, '??')])} |"
            for name in method_names()
        ),
    ]
    return before + START + "\n".join(["", *lines, "", note, "", ""]) + END + after


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--measure", action="store_true")
    measured = measure() if parser.parse_args().measure else None
    PAGE.write_text(updated(PAGE.read_text("utf-8"), measured), "utf-8")


if __name__ == "__main__":
    main()
