"""GraphMask on a multi-hop question answering model over graphs of entity mentions.

It builds graphs from the JSON files in `wikihop/` of the data directory and prints their sizes. Training on
WikiHop is too expensive for a CPU, so the model is trained on synthetic questions with the same graph
builder.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Batch, Data

from gnn_explain import Engine, Explanation, explain
from gnn_explain.analysis.dropping import dropping_curves
from gnn_explain.analysis.layer_masks import LayerMasks
from gnn_explain.analysis.retention import (
    inverse_agreement,
    path_shares,
    path_types,
    reached,
    retention,
    stability,
)
from gnn_explain.benchmarks.training import seed_torch
from gnn_explain.methods.graphmask import GraphMask
from scripts.examples.case_studies.entity_gcn import EntityGCN
from scripts.examples.case_studies.study import SEED_COUNT, create_parser, train_model, write_report
from scripts.examples.case_studies.synthetic_questions import generate_questions
from scripts.examples.case_studies.wikihop import EDGE_NAMES, Encoder, Question, read_questions

TRAIN, FIT, TEST = range(6000), range(600), range(6000, 6300)


def print_graph_statistics(path: Path, questions: list[Question]) -> None:
    """Print the mean size of the graphs of a file's first hundred questions."""
    encoder = Encoder(questions[:100])
    graphs = [encoder.to_graph(question) for question in questions[:100]]
    edges = np.mean([graph.edge_type.bincount(minlength=len(EDGE_NAMES)).numpy() for graph in graphs], axis=0)
    counts = ", ".join(f"{count:,.0f} {name}" for name, count in zip(EDGE_NAMES, edges, strict=True))
    mentions = np.mean([graph.num_nodes for graph in graphs])
    print(
        f"{path.name}: {len(questions):,} questions. A graph has {mentions:.0f} mentions, and edges: {counts}"
    )


def summarize_masks(name: str, explanations: list[Explanation], graphs: list[Data]) -> dict[str, object]:
    masks = LayerMasks.of(explanations)
    true_labels = np.array([int(graphs[explanation.target].y) for explanation in explanations])
    unmasked_labels = np.array([explanation.prediction.label for explanation in explanations])
    masked_labels = np.array([explanation.details["masked_output"].argmax() for explanation in explanations])
    return {
        "mask": name,
        "accuracy_before": (unmasked_labels == true_labels).mean(),
        "accuracy_after": (masked_labels == true_labels).mean(),
        "changed": (unmasked_labels != masked_labels).mean(),
        "retained": masks.kept.mean(),
        **{f"in_layer_{layer}": kept.sum() / masks.kept.sum() for layer, kept in enumerate(masks.kept)},
    }


def compute_reach_rates(masks: LayerMasks, subjects: list[torch.Tensor], graphs: list[Data]) -> pd.DataFrame:
    """Return the fraction of answers, and of distractors, that a retained path from the subject reaches."""
    entity, answer_indices = (
        torch.cat([graph[name] for graph in graphs]).numpy() for name in ("entity", "y")
    )
    table = pd.DataFrame(
        {"question": masks.example_indices, "entity": entity, "reached": reached(masks, subjects)[-1]}
    )
    table["candidate"] = np.where(entity == answer_indices[masks.example_indices], "answer", "distractor")
    candidates = table[entity >= 0].groupby(["candidate", "question", "entity"])["reached"].any()
    return candidates.groupby("candidate").mean().reset_index()


def analyze_model(model: EntityGCN, graphs: list[Data], seed: int) -> dict[str, pd.DataFrame]:
    engine, test = Engine(model, graphs, "graph"), graphs[TEST.start :]
    runs = {}
    for fit_seed in range(seed, seed + SEED_COUNT):
        method = GraphMask(batch_size=8, repair=False).fit(engine, graphs=FIT, seed=fit_seed)
        runs[f"amortized, seed {fit_seed}"] = explain(engine, method=method, graphs=TEST)
    all_masks = [LayerMasks.of(run, graphs, names=EDGE_NAMES) for run in runs.values()]
    masks, first_run = all_masks[0], next(iter(runs.values()))
    runs["per example"] = explain(engine, method=GraphMask(amortized=False), graphs=TEST[:24], seed=seed)

    subjects = [graph.entity < 0 for graph in test]
    return {
        "summary": pd.DataFrame([summarize_masks(name, run, graphs) for name, run in runs.items()]),
        "retention": retention(masks),
        "path_types": path_types(masks, subjects),
        "path_shares": path_shares(masks, subjects),
        "evidence": compute_reach_rates(masks, subjects, test),
        "inverse_agreement": inverse_agreement(masks),
        "dropping": dropping_curves(engine, None, first_run, seed=seed),
        "stability": stability(all_masks),
    }


def main() -> None:
    parser = create_parser(__doc__, "multi-hop")
    arguments = parser.parse_args()
    directory = arguments.data_directory / "wikihop"
    if not (files := sorted(directory.glob("*.json"))):
        parser.error(f"{directory} contains no JSON file")
    for path in files:
        print_graph_statistics(path, read_questions(path))

    questions = generate_questions(TEST.stop, arguments.seed)
    encoder = Encoder(questions[: TRAIN.stop])
    graphs = [encoder.to_graph(question) for question in questions]
    batches = [Batch.from_data_list(graphs[start : start + 24]) for start in TRAIN[::24]]
    print(f"Training on {len(TRAIN):,} generated questions", flush=True)
    with seed_torch(arguments.seed):
        model = EntityGCN(len(encoder.words), max(len(question.candidates) for question in questions))
        train_model(model, batches, epochs=6, lr=0.005)
    tables = analyze_model(model, model.encode_graphs(graphs), arguments.seed)
    write_report(
        "Multi-hop questions: synthetic data, not WikiHop",
        tables,
        arguments.out / "synthetic",
        arguments.overwrite,
    )


if __name__ == "__main__":
    main()
