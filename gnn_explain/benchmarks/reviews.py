"""The ERASER movie reviews as graphs of words, and small classifiers for them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import APPNP, GATConv, GCNConv, global_mean_pool

from gnn_explain.data.graph import Ids
from gnn_explain.errors import InputError
from gnn_explain.results.explanation import Array

CLASSES = ("NEG", "POS")
LAYERS = ("gcn", "gat", "appnp")
WIDTH = 16

_WINDOW = 2
_MIN_DOCUMENT_FREQUENCY = 3


@dataclass(frozen=True, eq=False)
class Review:
    """A review's tokens, the mask of its human `rationale`, and the token positions of its `nodes`."""

    name: str
    label: int
    tokens: list[str]
    rationale: Array
    nodes: Ids

    def to_graph(self, vocabulary: dict[str, int]) -> Data:
        """Link the nodes that are at most two positions apart. `x` holds word indices, 0 if unknown."""
        words = torch.tensor([vocabulary.get(self.tokens[node], 0) for node in self.nodes.tolist()])
        positions = torch.arange(len(words))
        endpoints = torch.cat(
            [
                torch.stack([positions[:-distance], positions[distance:]])
                for distance in range(1, _WINDOW + 1)
            ],
            1,
        )
        return Data(words, torch.cat([endpoints, endpoints.flip(0)], 1), y=torch.tensor([self.label]))


def read_reviews(directory: str | Path, *splits: str) -> list[list[Review]]:
    """Read each split's `SPLIT.jsonl`, with texts from `docs/` or `docs.jsonl`. Files may be gzipped."""
    texts = None
    if not Path(directory, "docs").is_dir():
        with _open_records(directory, "docs") as records:
            texts = {record["docid"]: record["text"] for record in records}
    reviews = []
    for split in splits:
        with _open_records(directory, split) as records:
            reviews.append([_parse_review(directory, record, texts) for record in records])
    return reviews


def build_word_index(reviews: Sequence[Review]) -> dict[str, int]:
    """Index the words that occur in at least three reviews, starting at 1."""
    counts = Counter(
        word for review in reviews for word in {review.tokens[node] for node in review.nodes.tolist()}
    )
    words = sorted(word for word, count in counts.items() if count >= _MIN_DOCUMENT_FREQUENCY)
    return {word: index for index, word in enumerate(words, start=1)}


class ReviewNet(nn.Module):
    """Word embeddings, two `gcn` or `gat` layers (or three `appnp` steps), and mean pooling.

    It takes word indices, or their vectors from `words`. Feature attribution requires the vectors.
    """

    def __init__(self, n_words: int, layer: str) -> None:
        super().__init__()
        self.words = nn.Embedding(n_words + 1, WIDTH)
        nn.init.normal_(self.words.weight, std=0.01)
        if layer == "appnp":
            self.convs = nn.ModuleList([APPNP(3, 0.2)])
        else:
            conv = GCNConv if layer == "gcn" else GATConv
            self.convs = nn.ModuleList(conv(WIDTH, WIDTH, bias=False) for _ in range(2))
        self.head = nn.Linear(WIDTH, len(CLASSES))

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor | None = None) -> Tensor:
        x = x if x.is_floating_point() else self.words(x)
        for conv in self.convs:
            x = conv(x, edge_index).tanh()
        return self.head(5 * global_mean_pool(x, batch))


@contextmanager
def _open_records(directory: str | Path, name: str) -> Iterator[list[Any]]:
    """Yield the records of a JSON Lines file, and convert parsing errors to `InputError`."""
    paths = (Path(directory, f"{name}.jsonl{suffix}") for suffix in ("", ".gz"))
    if (path := next((path for path in paths if path.is_file()), None)) is None:
        raise InputError(
            f"{directory} has no {name}.jsonl: expected the directory of the ERASER movie reviews"
        )
    try:
        lines = pd.read_json(path, lines=True, dtype=False, encoding="utf-8-sig")
        if lines.empty:
            raise ValueError("the file is empty")
        yield lines.to_dict("records")
    except (ValueError, KeyError, TypeError, EOFError) as error:
        raise InputError(f"{path} is not in the ERASER format: {type(error).__name__}: {error}") from None


def _parse_review(directory: str | Path, record: dict[str, Any], texts: dict[str, str] | None) -> Review:
    name = record["annotation_id"]
    text = Path(directory, "docs", Path(name).name).read_text("utf-8-sig") if texts is None else texts[name]
    tokens = text.split()
    rationale = np.zeros(len(tokens), bool)
    for span in (span for group in record["evidences"] for span in group):
        rationale[span["start_token"] : span["end_token"]] = True
    node_positions = [
        index for index, token in enumerate(tokens) if token[0].isalnum() and token not in ENGLISH_STOP_WORDS
    ]
    if not node_positions:
        raise ValueError(f"review {name} has only stop words")
    return Review(name, CLASSES.index(record["classification"]), tokens, rationale, np.array(node_positions))
