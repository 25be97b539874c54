"""Train a GNN on embinterp's dimensions, so that its feature explanations name communities.

python -m scripts.examples.bridge [--nodes 10 300 900]
"""

import argparse

import embinterp
from gnn_explain import explain
from gnn_explain.benchmarks.cora import load_cora, train_gcn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nodes", type=int, nargs="+", default=[10, 300, 900])
    options = parser.parse_args()

    run = embinterp.fit("cora", report=False)  # fitted on citations; topics only label the dimensions
    inspections = [run.inspect(dim=dimension.name) for dimension in run.dimensions]
    names = [
        f"{inspection['dimension']}: "
        + (f"a community in {inspection['community']}" if inspection["community"] else "no dominant topic")
        for inspection in inspections
    ]

    data = load_cora()
    data.x = run.to_torch()
    model, accuracy = train_gcn(data)
    print(f"A GCN on {len(names)} dimensions in place of words: accuracy {accuracy:.3f} on held-out papers")

    results = explain(model, data, "integrated_gradients", nodes=range(len(data.x)), edges=False)
    for node in options.nodes:
        print(f"\nPaper {node}: {results[node].prediction.describe(data.class_names)}")
        for name, score in results[node].top_features(2, names) + results[node].top_features(
            1, names, negative=True
        ):
            print(f"  {score:+.3f}  {name}")
    matches_topic = [
        inspections[result.top_features(1)[0][0]]["community"] == data.class_names[result.prediction.label]
        for result in results
    ]
    print(
        f"\nFor {sum(matches_topic) / len(matches_topic):.0%} of papers, "
        "the top dimension matches the predicted topic"
    )


if __name__ == "__main__":
    main()
