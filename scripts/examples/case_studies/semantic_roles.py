"""GraphMask on semantic role labelers over the dependency trees of Universal Propositions.

It reads `en_ewt-up-{dev,test}.conllu[.gz]` in `up_english_ewt/` of the data directory. Two small models are
trained on 90% of the dev file, the gates are fitted to their predictions on it, and the test file is
analyzed.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from gnn_explain import Engine, explain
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
from scripts.examples.case_studies.propositions import Encoder, Proposition, read_propositions
from scripts.examples.case_studies.role_models import RoleLabeler
from scripts.examples.case_studies.study import SEED_COUNT, create_parser, train_model, write_report

MODELS = {"lstm-gnn": "BiLSTM and one GNN layer", "gnn": "two GNN layers alone"}


def compute_role_f1(predicted: Tensor, gold: Tensor) -> float:
    """Return the labeled F1 of the roles, given the predicates."""
    return float(2 * ((predicted == gold) & (gold > 0)).sum() / ((predicted > 0).sum() + (gold > 0).sum()))


@torch.no_grad()
def predict_roles(model: RoleLabeler, forest: Data) -> Tensor:
    return model(forest.x, forest.edge_index, forest.edge_type, forest.edge_label_index).argmax(1)


def sample_fit_links(forest: Data, predicted: Tensor, seed: int) -> Tensor:
    """Sample half of the links with a predicted role, and twice as many links without one."""
    roles, non_roles = np.flatnonzero(predicted > 0), np.flatnonzero(predicted == 0)
    sampled_non_roles = np.random.default_rng(seed).permutation(non_roles)[: 2 * len(roles)]
    return forest.edge_label_index[:, np.concatenate([roles, sampled_non_roles])[::2]]


def compute_path_usage(
    masks: LayerMasks, test: list[Proposition], forest: Data, predicted: Tensor
) -> pd.DataFrame:
    """Return the fraction of predicted roles with retained edges, by predicate type and tree distance.

    `whole_path`: a retained path joins role and predicate, in either direction. `last_edge`: the role
    receives a message from its predecessor on the path from the predicate. `any_edge`: it receives any
    message.
    """
    predicates = forest.edge_label_index[0].unique().numpy()
    reversed_masks = replace(masks, edge_index=masks.edge_index[::-1], kept=masks.kept[::-1])
    has_path = reached(masks, predicates)[-1] | reached(reversed_masks, predicates)[-1]
    within_hops = reached(replace(masks, kept=np.ones((3, masks.kept.shape[1]), bool)), predicates)
    distance = (~within_hops).sum(0)
    sources, targets = masks.edge_index[:, masks.kept.any(0)]
    predicate_types = {"VERB": "verbal", "AUX": "verbal", "NOUN": "nominal"}
    table = pd.DataFrame(
        {
            "predicate": [
                predicate_types.get(proposition.tags[proposition.predicate])
                for proposition in test
                for _ in proposition.words
            ],
            "distance": distance,
            "whole_path": has_path,
            "last_edge": np.isin(masks.nodes, targets[distance[sources] < distance[targets]]),
            "any_edge": np.isin(masks.nodes, targets),
        }
    )[(predicted.numpy() > 0) & (distance > 0) & (distance < len(within_hops))]
    groups = table.groupby(["predicate", "distance"])
    return groups.mean().assign(roles=groups.size()).reset_index()


def analyze_model(
    model: RoleLabeler, encoder: Encoder, dev: list[Data], test: list[Proposition], seed: int
) -> dict[str, pd.DataFrame]:
    dev_forest, forest = (
        model.build_forest(dev),
        model.build_forest([encoder.to_graph(proposition) for proposition in test]),
    )
    dev_engine, engine = Engine(model, dev_forest, "link"), Engine(model, forest, "link")
    links, predicted = forest.edge_label_index, predict_roles(model, forest)
    fit_links = sample_fit_links(dev_forest, predict_roles(model, dev_forest), seed)
    methods, runs, outputs = [], [], []
    for fit_seed in range(seed, seed + SEED_COUNT):
        method = GraphMask(steps=500, batch_size=128, repair=False)
        mask, output = method.fit(dev_engine, links=fit_links, seed=fit_seed).mask_graph(engine, links=links)
        methods.append(method), outputs.append(output.argmax(1))
        runs.append(LayerMasks.of_graph(forest, mask, names=encoder.edge_names))

    masks, roles, predicates = runs[0], predicted > 0, links[0].unique()
    summary = {
        "seed": range(seed, seed + SEED_COUNT),
        "f1_before": compute_role_f1(predicted, forest.y),
        "f1_after": [compute_role_f1(output, forest.y) for output in outputs],
        "roles_changed": [float((output != predicted)[roles].double().mean()) for output in outputs],
        "retained": [run.kept.mean() for run in runs],
    }
    explanations = explain(engine, method=methods[0], links=links[:, roles][:, ::4])
    return {
        "summary": pd.DataFrame(summary),
        "directions": retention(replace(masks, types=masks.types % 2, names=("down", "up"))),
        "retention": retention(masks),
        "path_use": compute_path_usage(masks, test, forest, predicted),
        "path_types": path_types(masks, predicates, roles),
        "path_shares": path_shares(masks, predicates),
        "inverse_agreement": inverse_agreement(masks),
        "dropping": dropping_curves(engine, None, explanations, seed=seed),
        "stability": stability(runs),
    }


def main() -> None:
    parser = create_parser(__doc__, "roles")
    arguments = parser.parse_args()
    directory = arguments.data_directory / "up_english_ewt"
    files = [next(directory.glob(f"*-{part}.conllu*"), None) for part in ("dev", "test")]
    if None in files:
        parser.error(f"{directory} lacks a *-dev.conllu or a *-test.conllu file")
    dev, test = map(read_propositions, files)
    train_count = len(dev) * 9 // 10
    while (
        train_count and dev[train_count].words is dev[train_count - 1].words
    ):  # keep a sentence's predicates in one split
        train_count -= 1
    encoder = Encoder(dev[:train_count])
    graphs = [encoder.to_graph(proposition) for proposition in dev]
    print(f"{train_count:,} training, {len(dev) - train_count:,} held-out and {len(test):,} test predicates")

    shuffled = [graphs[index] for index in np.random.default_rng(arguments.seed).permutation(train_count)]
    shuffled.sort(key=lambda graph: graph.num_nodes // 8)
    batches = [Batch.from_data_list(shuffled[start : start + 32]) for start in range(0, train_count, 32)]
    for name, description in MODELS.items():
        with seed_torch(arguments.seed):
            model = RoleLabeler(encoder, lstm=name == "lstm-gnn")
            train_model(model, batches, epochs=10, lr=0.01)
        held_out = model.build_forest(graphs[train_count:])
        print(
            f"{description}: held-out F1 {compute_role_f1(predict_roles(model, held_out), held_out.y):.3f}",
            flush=True,
        )
        tables = analyze_model(model, encoder, graphs, test, arguments.seed)
        write_report(f"Semantic roles, {description}", tables, arguments.out / name, arguments.overwrite)


if __name__ == "__main__":
    main()
