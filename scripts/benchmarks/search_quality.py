"""Measure the quality figures of docs/gnn_explain/{searches,graphmask}.md, as Markdown tables.

python -m scripts.benchmarks.search_quality                   # everything
python -m scripts.benchmarks.search_quality zorro --seeds 1
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from gnn_explain import Engine, Explanation, evaluate, explain
from gnn_explain.benchmarks import motifs
from gnn_explain.benchmarks.cora import load_cora, train_gcn
from gnn_explain.benchmarks.training import split_indices
from gnn_explain.benchmarks.trials import build_node_trial
from gnn_explain.engine.instance import Instance
from gnn_explain.methods.graphmask import GraphMask

GRAPHS = {
    "Tree-Cycles": motifs.generate_tree_cycles,
    "Tree-Grid": motifs.generate_tree_grid,
    "BA-Shapes": motifs.generate_ba_shapes,
}
RELAXED_GRAPHS = ("Tree-Cycles", "Tree-Grid")
"""The graphs on which `search="relaxed"` also runs. It is too slow on the large subgraphs of BA-Shapes."""


def report_zorro(seeds: int) -> None:
    """Explain 50 random Cora nodes, and measure RDT-fidelity on 1,000 independent noise samples."""
    data, rows = load_cora(), []
    for seed in range(seeds):
        engine = Engine(train_gcn(data, seed)[0], data)
        nodes = np.random.default_rng(seed).choice(data.num_nodes, 50, replace=False)
        results = explain(engine, method="zorro", nodes=nodes, seed=seed)
        fidelity = evaluate(engine, None, results, metrics="rdt_fidelity", draws=1_000)["rdt_fidelity"]
        sizes = np.array([(item.node_scores.sum(), item.feature_scores.sum()) for item in results])
        fractions = np.mean(sizes[:, 0] == 0), np.mean([item.partial for item in results])
        rows.append([fidelity.mean(), fidelity.min(), *sizes.mean(0), *fractions])
    print_header("Seed", "Mean fidelity", "Lowest", "Nodes", "Features", "Empty", "Partial")
    for seed, row in enumerate(rows):
        print_row(str(seed), *(f"{value:.3g}" for value in row))


def report_counterfactuals(seeds: int) -> None:
    """Explain every held-out node of each motif graph, under a three-layer GCN."""
    print_header("Graph (model accuracy)", "Search", "None found", "Size", "Sparsity", "In motif")
    for name, generate_graph in GRAPHS.items():
        rows, accuracies = defaultdict(list), []
        for seed in range(seeds):
            data = generate_graph(seed)
            trial = build_node_trial(data, split_indices(data.num_nodes, seed)[1].tolist(), seed, conv="gcn")
            engine = trial.create_engine()
            instances = engine.create_instances(trial.targets)
            accuracies.append(trial.accuracy)
            for label, edge_sets in iterate_edge_sets(engine, instances, name in RELAXED_GRAPHS):
                rows[label].append(compute_metrics(instances, edge_sets, data.y.numpy() > 0))
        title = f"{name} ({np.mean(accuracies):.2f})"
        for label, values in rows.items():
            means = np.ma.masked_invalid(values).mean(0).filled(np.nan)
            print_row(title, label, *("–" if np.isnan(mean) else f"{mean:.2f}" for mean in means))
            title = ""


def iterate_edge_sets(engine: Engine, instances: list[Instance], relaxed: bool) -> Iterator[tuple[str, list]]:
    """Yield each table row's label and, per instance, the ids of the deleted edges in one direction."""
    nodes = [instance.target[0] for instance in instances]
    for search in ["auto", "relaxed"] if relaxed else ["auto"]:
        results = explain(engine, method="counterfactual", nodes=nodes, search=search)
        yield f"`{search}`", [result.details["edge_ids"] for result in results]
    baselines: dict[str, Callable[[Instance], np.ndarray]] = {
        "best of 500 random halves": lambda item: (item.create_rng(0).random((500, item.n_edges)) < 0.5)[
            :, item.get_edge_groups()
        ],
        "keep only the ego graph": lambda item: get_ego_edge_mask(item)[None],
        "remove the ego graph": lambda item: ~get_ego_edge_mask(item)[None],
    }
    for label, propose in baselines.items():
        yield label, [find_smallest_flip(engine, instance, propose(instance)) for instance in instances]


def get_ego_edge_mask(instance: Instance) -> np.ndarray:
    endpoints = instance.graph.edge_index[:, instance.edges]
    return np.isin(endpoints, endpoints[:, endpoints[1] == instance.target[0]]).all(0)


def find_smallest_flip(engine: Engine, instance: Instance, keep: np.ndarray) -> np.ndarray:
    flips = (
        engine.output_interpreter.predict_labels(engine.variants(instance, edge_mask=keep)).numpy()
        != instance.label
    )
    first_edges = np.unique(instance.get_edge_groups(), return_index=True)[1]
    return min(
        (instance.edges[first_edges][~row[first_edges]] for row in keep[flips]),
        key=len,
        default=first_edges[:0],
    )


def compute_metrics(
    instances: list[Instance], edge_sets: list[np.ndarray], in_motif: np.ndarray
) -> list[float]:
    """Return the failure rate, mean size, mean sparsity, and the in-motif accuracy for motif nodes."""
    successes = [
        (instance, edge_set) for instance, edge_set in zip(instances, edge_sets, strict=True) if len(edge_set)
    ]
    columns = (
        [len(edge_set) == 0 for edge_set in edge_sets],
        [len(edge_set) for _, edge_set in successes],
        [1 - len(edge_set) / (instance.get_edge_groups().max() + 1) for instance, edge_set in successes],
        [
            in_motif[np.setdiff1d(instance.graph.edge_index[:, edge_set], instance.target)].mean()
            for instance, edge_set in successes
            if instance.label > 0
        ],
    )
    return [np.mean(column) if column else np.nan for column in columns]


def report_graphmask(seeds: int) -> None:
    """Fit GraphMask on 2,048 random Cora nodes under each criterion, and explain the other 660."""
    data = load_cora()
    print_header(
        "Criterion",
        "Edges kept",
        "Predictions changed",
        "Accuracy before",
        "Accuracy after",
        "Edges kept after repair",
    )
    for criterion in ("agreement", "accuracy"):
        rows = []
        for seed in range(seeds):
            engine = Engine(train_gcn(data, seed)[0], data)
            fit_nodes, test_nodes = np.split(
                np.random.default_rng([seed, 1]).permutation(data.num_nodes), [2048]
            )
            method = GraphMask(criterion=criterion).fit(engine, nodes=fit_nodes, seed=seed)
            repaired = explain(engine, method=method, nodes=test_nodes)
            method.repair = False
            results = explain(engine, method=method, nodes=test_nodes)
            labels = data.y.numpy()[test_nodes]
            before = np.array([result.prediction.label for result in results])
            after = np.array([result.details["masked_output"].argmax() for result in results])
            rates = [np.mean(before != after), np.mean(before == labels), np.mean(after == labels)]
            rows.append([compute_kept_fraction(results), *rates, compute_kept_fraction(repaired)])
        ranges = zip(np.mean(rows, 0), np.min(rows, 0), np.max(rows, 0), strict=True)
        print_row(f"`{criterion}`", *(f"{mean:.1%} ({low:.0%}–{high:.0%})" for mean, low, high in ranges))


def compute_kept_fraction(results: list[Explanation]) -> float:
    """Return the mean fraction of a computation graph's edges that any layer keeps."""
    return np.mean([result.edge_scores[result.carries].mean() for result in results])


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    reports = {"zorro": report_zorro, "counterfactual": report_counterfactuals, "graphmask": report_graphmask}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("method", nargs="?", choices=reports)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for name in [options.method] if options.method else reports:
        reports[name](options.seeds)


if __name__ == "__main__":
    main()
