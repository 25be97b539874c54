"""Sentences that name the strongest evidence of an explanation."""

from itertools import pairwise

import numpy as np

from gnn_explain.reporting.evidence import Evidence, format_feature


def format_evidence_sentence(evidence: Evidence) -> str:
    """Name the highest-scoring edge and feature, and the top opposing edge if it outweighs that edge."""
    noun = "edge" if evidence.structure is None else "bond"
    supporting, opposing = evidence.supporting_rows[:1].tolist(), evidence.opposing_rows[:1].tolist()
    features = [f"“{format_feature(name)}”" for name, _ in evidence.features[:1]]
    subject = "a higher value" if evidence.explanation.prediction.kind == "regression" else "this prediction"
    if supporting:
        sentence = (
            f"The strongest evidence for {subject} is the {noun} “{evidence.format_edge(supporting[0])}”."
        )
        sentence += f" Among the features, it is {features[0]}." if features else ""
    elif features:
        sentence = f"The strongest evidence for {subject} is {features[0]}."
    else:
        sentence = f"No {noun} or feature is evidence for {subject}."
    if opposing and -evidence.edge_scores[opposing[0]] > evidence.edge_scores[supporting].sum():
        sentence += f" The most influential {noun}, “{evidence.format_edge(opposing[0])}”, opposes it."
    return sentence


def format_path(evidence: Evidence, path: list[int]) -> str:
    """Describe a path of node ids, as in "Ann rates Alien; Bob rates both Alien and Brazil"."""
    if not evidence.explanation.hetero:
        return " – ".join(map(evidence.format_node, path))
    objects: dict[tuple[int, str], list[str]] = {}
    for u, v in pairwise(path):
        source, relation, target = _find_relation(evidence, u, v)
        objects.setdefault((source, relation), []).append(evidence.format_node(target))
    return "; ".join(
        f"{evidence.format_node(source)} {relation} {'both ' * (len(names) > 1)}{' and '.join(names)}"
        for (source, relation), names in objects.items()
    )


def _find_relation(evidence: Evidence, u: int, v: int) -> tuple[int, str, int]:
    """Return the first stored edge between `u` and `v`. One that `ToUndirected` added is reversed again."""
    edge_index = evidence.explanation.edge_index
    row = int(np.argmax(np.equal(np.sort(edge_index, axis=0).T, sorted((u, v))).all(axis=1)))
    (source, target), relation = edge_index[:, row].tolist(), evidence.get_relation(row)
    return (
        (target, relation.removeprefix("rev_"), source)
        if relation.startswith("rev_")
        else (source, relation, target)
    )
