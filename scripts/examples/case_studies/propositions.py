"""Universal Propositions files as dependency graphs, one for each predicate of each sentence."""

import gzip
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch_geometric.data import Data

NO_ROLE = "_"


@dataclass(frozen=True)
class Proposition:
    """A sentence with one predicate. `heads` and `predicate` count from 0, and the root's head is -1."""

    words: list[str]
    tags: list[str]
    heads: list[int]
    labels: list[str]
    predicate: int
    lemma: str
    roles: list[str]


def read_propositions(path: Path) -> list[Proposition]:
    """Read CoNLL-U with the roleset in column 11, and then one column of roles per predicate."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        blocks = file.read().split("\n\n")
    propositions = []
    for block in blocks:
        rows = [row for line in block.split("\n") if (row := line.split("\t"))[0].isdigit()]
        if not rows or "# propbank = no-up" in block:
            continue
        predicates = [index for index, row in enumerate(rows) if row[10:11] not in ([], [""], ["_"])]
        if any(len(row) < 11 + len(predicates) for row in rows):
            text = " ".join(row[1] for row in rows if len(row) > 1)
            raise ValueError(f"{path} lacks the columns of rolesets and roles in the sentence {text[:60]!r}")
        words, tags = [row[1].lower() for row in rows], [row[3] for row in rows]
        heads, labels = [int(row[6]) - 1 for row in rows], [row[7].partition(":")[0] for row in rows]
        for column, predicate in enumerate(predicates, start=11):
            roles = [NO_ROLE if row[column] in ("V", "") else row[column] for row in rows]
            propositions.append(
                Proposition(words, tags, heads, labels, predicate, rows[predicate][2].lower(), roles)
            )
    return propositions


class Encoder:
    """Indexes the vocabulary of the training propositions. Index 0 is a rare or unseen item, or no role."""

    def __init__(self, training: Sequence[Proposition]) -> None:
        sentences = {id(proposition.words): proposition for proposition in training}.values()
        self.words = _build_index(
            (word for proposition in sentences for word in proposition.words), min_count=2
        )
        self.lemmas = _build_index((proposition.lemma for proposition in training), min_count=2)
        self.tags = _build_index(tag for proposition in sentences for tag in proposition.tags)
        self.labels = _build_index(label for proposition in sentences for label in proposition.labels)
        self.roles = _build_index(
            role for proposition in training for role in proposition.roles if role != NO_ROLE
        )
        self.edge_names = [f"{label} {direction}" for label in ["other", *self.labels] for direction in "↓↑"]

    def to_graph(self, proposition: Proposition) -> Data:
        """Build the dependency graph. An even edge type points from head to dependent, and the next one back.

        A role that is not in the training data gets an index that no model predicts, so it counts as an
        error.
        """
        arcs = [
            (head, index, 2 * self.labels.get(proposition.labels[index], 0))
            for index, head in enumerate(proposition.heads)
            if head >= 0
        ]
        edges = torch.tensor(
            [*arcs, *((index, head, edge_type + 1) for head, index, edge_type in arcs)], dtype=torch.long
        )
        lemma = 1 + self.lemmas.get(proposition.lemma, 0)
        tokens = [
            (self.words.get(word, 0), self.tags.get(tag, 0), lemma * (index == proposition.predicate))
            for index, (word, tag) in enumerate(zip(proposition.words, proposition.tags, strict=True))
        ]
        roles = [
            0 if role == NO_ROLE else self.roles.get(role, len(self.roles) + 1) for role in proposition.roles
        ]
        return Data(
            x=torch.tensor(tokens),
            edge_index=edges.view(-1, 3).T[:2],
            edge_type=edges.view(-1, 3).T[2],
            edge_label_index=torch.tensor([[proposition.predicate] * len(tokens), list(range(len(tokens)))]),
            y=torch.tensor(roles),
        )


def _build_index(items: Iterable[str], min_count: int = 1) -> dict[str, int]:
    frequent_items = sorted(item for item, count in Counter(items).items() if count >= min_count)
    return {item: index for index, item in enumerate(frequent_items, start=1)}
