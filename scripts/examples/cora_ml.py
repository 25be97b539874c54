"""Find the words that determine a paper's topic in Cora-ML, and edit them to change the prediction.

python -m scripts.examples.cora_ml --data-directory DIRECTORY

It reads `cora_ml/cora_ml.npz`, the file of Bojchevski and Günnemann (2018) with its vocabulary.
"""

import argparse
import textwrap
from pathlib import Path

import numpy as np
import torch
from scipy import sparse
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from gnn_explain import explain
from gnn_explain.benchmarks.cora import train_gcn
from scripts.data_directory import add_data_directory_option


def read_cora_ml(path: Path) -> tuple[Data, list[str], list[str]]:
    """Return the graph with binary features, its vocabulary, and its topic names."""
    with np.load(path) as file:
        citations, words = (
            sparse.csr_array(
                tuple(file[f"{name}_{part}"] for part in ("data", "indices", "indptr")), file[f"{name}_shape"]
            )
            for name in ("adj", "attr")
        )
        edge_index = to_undirected(torch.from_numpy(np.stack(citations.nonzero())).long())
        data = Data(
            torch.from_numpy(words.toarray() > 0).float(), edge_index, y=torch.tensor(file["labels"]).long()
        )
        return data, file["attr_names"].tolist(), [name.split("/")[-1] for name in file["class_names"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_data_directory_option(parser)
    parser.add_argument("--node", type=int, default=2741)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path, help="plot the paper's neighborhood to this file")
    options = parser.parse_args()
    data, words, topics = read_cora_ml(options.data_directory / "cora_ml" / "cora_ml.npz")
    model, accuracy = train_gcn(data, options.seed)

    [result] = explain(model, data, "integrated_gradients", nodes=[options.node])
    print(f"Accuracy on held-out papers: {accuracy:.3f}")
    print(f"Paper {options.node}: {result.prediction.describe(topics)}")
    for title, negative in (("For", False), ("Against", True)):
        word_list = ", ".join(word for word, _ in result.top_features(50, words, negative=negative))
        print(f"\n{title}:\n{textwrap.fill(word_list, 110)}")
    if options.plot:
        result.plot(options.plot, class_names=topics)

    removed, added = (
        [word for word, _ in result.top_features(5, negative=negative)] for negative in (False, True)
    )
    print(
        f"\nRemoving {', '.join(words[index] for index in removed)} "
        f"and adding {', '.join(words[index] for index in added)}"
    )
    for scope, rows in (
        ("the paper alone", [options.node]),
        ("its neighborhood", result.node_mask.nonzero()[:, 0]),
    ):
        x = data.x.clone()
        x[np.ix_(rows, removed)], x[np.ix_(rows, added)] = 0, 1
        with torch.no_grad():
            probabilities = model(x, data.edge_index)[options.node].softmax(0)
        print(
            f"  in {scope}: p = {probabilities[result.prediction.label]:.3f}, "
            f"predicted topic {topics[probabilities.argmax()]}"
        )


if __name__ == "__main__":
    main()
