"""Sentences about a run that the terminal, the figures and the report share."""

from typing import Any

from embinterp.analysis.run_analysis import RunAnalysis

# Below this edge count, the significance test requires a modularity more than 0.1 above the null model's.
_MIN_TESTABLE_EDGES = 50

FIDELITY_SCORES = {
    "explained_variance": (
        "Explained variance",
        "The fraction of the input vectors' variance that a linear decoder recovers from the output",
    ),
    "neighbor_recall": (
        "Neighbor recall",
        "The fraction of a node's 10 nearest neighbors in the input that remain so in the output",
    ),
    "agreement": ("Agreement", "The fraction of the input's top link predictions that the output retains"),
}
"""The title and the definition of each score that compares the output with the input."""


def describe_reference(analysis: RunAnalysis) -> str:
    """Return the source of the reference communities as a noun phrase."""
    source = analysis.communities.source
    phrases = {"leiden": "Leiden's communities", "louvain": "Louvain's communities", "labels": "the labels"}
    return phrases.get(source, source)


def describe_structure(structure: dict[str, Any], n_edges: int | None = None) -> str:
    """Return the result of `assess_community_structure` on a graph with `n_edges` edges as a sentence."""
    comparison = (
        f"modularity is {structure['modularity']:.2f}, "
        f"against {structure['null_modularity']:.2f} in a random graph with the same degrees"
    )
    if structure["significant"]:
        return f"The graph's communities are significant: {comparison}."
    if n_edges is not None and n_edges < _MIN_TESTABLE_EDGES:
        return f"This graph is too small to test for significant communities: {comparison}."
    return f"This graph has no significant communities: {comparison}. Its dimensions may be chance groupings."


def format_structure_verdict(analysis: RunAnalysis) -> str | None:
    """Return whether the graph has significant communities as a sentence, or None if that was not tested."""
    structure = analysis.scores.get("structure")
    return describe_structure(structure, analysis.graph.n_edges) if structure else None


def format_input_verdict(analysis: RunAnalysis) -> str | None:
    """Return a warning if the input vectors do not encode the graph's communities, else None."""
    if not analysis.is_input_uninformative:
        return None
    return (
        "The input vectors do not encode the graph's communities, so no community is reported as explained."
    )


def format_unlabeled_note(analysis: RunAnalysis) -> str | None:
    """Return how edges with an unlabeled endpoint are counted, or None if the graph has no such edge."""
    graph = analysis.graph
    is_unlabeled = analysis.communities.labels() < 0
    if not graph.degrees[is_unlabeled].any():
        return None
    return (
        f"{is_unlabeled.sum():,} of {graph.n_nodes:,} nodes are unlabeled. Precision and F1 exclude their "
        "edges; strict F1 and the verdicts count them as errors."
    )


def list_caveats(analysis: RunAnalysis, *, with_labels: bool = True) -> list[str]:
    """Return the sentences that qualify the run's verdicts, and if `with_labels` its F1 scores."""
    sentences = (
        format_structure_verdict(analysis) if analysis.is_structureless else None,
        format_input_verdict(analysis),
        format_unlabeled_note(analysis) if with_labels else None,
    )
    return [sentence for sentence in sentences if sentence]


def format_fidelity(analysis: RunAnalysis) -> list[str]:
    """Return one sentence per stored score in `FIDELITY_SCORES`. A rotation is stated to be lossless."""
    scores, sentences = analysis.scores, []
    if analysis.settings.objective == "rotation":  # the score ignores small entries, so it is below 1
        sentences.append(
            "Explained variance: the rotation is lossless, so the output keeps all of the input."
        )
    elif (variance := scores.get("explained_variance")) is not None:
        sentences.append(f"Explained variance: the output accounts for {max(variance, 0):.0%} of the input.")
    if (recall := scores.get("neighbor_recall")) is not None:
        sentences.append(f"Neighbor recall: the output keeps {recall:.0%} of the input's nearest neighbors.")
    if (agreement := scores.get("agreement")) is not None:
        baseline = scores.get("agreement_chance")
        suffix = "" if baseline is None else f" (chance level: {baseline:.0%})"
        sentences.append(
            f"Agreement: the output keeps {agreement:.0%} of the input's top link predictions{suffix}."
        )
    return sentences
