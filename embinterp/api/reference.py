"""Selection of the reference communities for scoring."""

from typing import Any

from embinterp.core.communities import Communities
from embinterp.core.graph import Graph
from embinterp.read.datasets import is_builtin, load_builtin

DETECTORS = ("leiden", "louvain")


def resolve_reference_communities(
    source: Any, graph: Graph, communities: Any = None, *, seed: int = 0, encoding: str = "utf-8"
) -> Communities:
    """Return the reference for scoring and naming the dimensions of `graph`, which was read from `source`.

    `communities` is `leiden`, `louvain`, or labels in any form that `read_communities` takes. By default, a
    built-in graph has its own labels, and any other has Leiden's partition.
    """
    if communities is None and is_builtin(source):
        return load_builtin(source)[1]
    detector = "leiden" if communities is None else isinstance(communities, str) and communities.lower()
    if detector in DETECTORS:
        from embinterp.community import detection

        return (detection.detect_louvain if detector == "louvain" else detection.detect_leiden)(graph, seed)
    from embinterp.read import read_communities

    return read_communities(communities, graph, encoding=encoding)
