"""WikiHop files as graphs of entity mentions, after De Cao et al. (2019)."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

EDGE_NAMES = ("MATCH", "DOC-BASED", "COREF", "COMPLEMENT")
MAX_MENTIONS = 500
"""The graph is complete, so mentions beyond this count are dropped."""
_NAME_WORDS, _QUERY_WORDS = 4, 8
_PRONOUNS = {"it", "he", "she", "they"}


@dataclass(frozen=True)
class Question:
    """`query` is a relation and then its subject, such as `country sms braunschweig`."""

    query: str
    supports: list[str]
    candidates: list[str]
    answer: str | None = None


@dataclass(frozen=True)
class Mention:
    """`entity` is a candidate index, or -1 for the subject. `antecedent` is a pronoun's referent position."""

    document: int
    position: int
    words: tuple[str, ...]
    entity: int
    antecedent: int | None = None


def read_questions(path: Path) -> list[Question]:
    try:
        records = json.loads(path.read_text(encoding="utf-8-sig"))
        return [
            Question(record["query"], record["supports"], record["candidates"], record.get("answer"))
            for record in records
        ]
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise ValueError(f"{path} is not a JSON list with query, supports and candidates: {error}") from error


def tokenize_text(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+|[^\w\s]", text.lower()))


def find_mentions(question: Question) -> list[Mention]:
    """Find exact matches of the subject and candidates, and the pronouns that refer to a document's topic.

    A rule replaces the coreference model: the topic is a mention within the document's first two words, and a
    pronoun refers to it if it starts a sentence.
    """
    names = {tokenize_text(name): index for index, name in enumerate(question.candidates)}
    names.setdefault(tokenize_text(question.query.partition(" ")[2]), -1)
    lengths = sorted({len(name) for name in names if name}, reverse=True)
    mentions = []
    for document, words in enumerate(map(tokenize_text, question.supports)):
        topic = None
        for position, word in enumerate(words):
            spans = [
                words[position : position + length] for length in lengths if position + length <= len(words)
            ]
            new_mentions = [Mention(document, position, span, names[span]) for span in spans if span in names]
            if topic and not new_mentions and word in _PRONOUNS and words[position - 1] in ".!?":
                new_mentions = [Mention(document, position, (word,), topic.entity, topic.position)]
            topic = topic or (new_mentions[0] if new_mentions and position < 2 else None)
            mentions += new_mentions
    return mentions[:MAX_MENTIONS]


def build_mention_edges(mentions: Sequence[Mention]) -> tuple[np.ndarray, np.ndarray]:
    """Return the edges, in both directions, and their types. COMPLEMENT joins pairs with no other type."""

    def compare_keys(keys: Iterable[object]) -> np.ndarray:
        indices: dict[object, int] = {}
        column = np.array([indices.setdefault(key, len(indices)) for key in keys])
        return column[:, None] == column

    match = compare_keys(item.words if item.antecedent is None else item for item in mentions)
    document = compare_keys(item.document for item in mentions)
    chain = compare_keys(
        (
            mention.document,
            mention.entity,
            mention.position if mention.antecedent is None else mention.antecedent,
        )
        for mention in mentions
    )
    is_edge = np.stack([match, document, chain, ~(match | document)]) & ~np.eye(len(mentions), dtype=bool)
    types, *endpoints = is_edge.nonzero()
    return np.stack(endpoints), types


class Encoder:
    """Indexes the words of the training queries and candidates. 0 is padding, and 1 is any rare word."""

    def __init__(self, training: Sequence[Question]) -> None:
        texts = (text for item in training for text in (item.query, *item.candidates))
        counts = Counter(word for text in texts for word in tokenize_text(text))
        frequent_words = sorted({word for word, count in counts.items() if count >= 5} | _PRONOUNS)
        self.words = {word: index for index, word in enumerate(frequent_words, start=2)}

    def to_graph(self, question: Question) -> Data:
        """Build the mention graph. `entity` is -1 for the subject, and `y` is the answer's index or -1."""
        mentions = find_mentions(question)
        edge_index, edge_type = build_mention_edges(mentions)
        has_answer = question.answer in question.candidates
        return Data(
            x=self._encode_padded([item.words for item in mentions], _NAME_WORDS),
            edge_index=torch.from_numpy(edge_index),
            edge_type=torch.from_numpy(edge_type),
            entity=torch.tensor([item.entity for item in mentions], dtype=torch.long),
            query=self._encode_padded([tokenize_text(question.query)], _QUERY_WORDS),
            y=torch.tensor([question.candidates.index(question.answer) if has_answer else -1]),
        )

    def _encode_padded(self, texts: Sequence[Sequence[str]], length: int) -> torch.Tensor:
        rows = [([self.words.get(word, 1) for word in text] + [0] * length)[:length] for text in texts]
        return torch.tensor(rows, dtype=torch.long).view(-1, length)
