"""Bipartite graphs, in which one id may name a different node in each of the two endpoint columns."""

import re
from dataclasses import replace

import numpy as np

from embinterp.read import column_names
from embinterp.read.ambiguity import Reading
from embinterp.read.column_names import get_stem, split_words
from embinterp.read.edge_list import EdgeList, merge_ids
from embinterp.read.input_file import quote_value
from embinterp.read.options import ParseOptions

DEFAULT_SIDES = ("left", "right")


def separate_id_spaces(edges: EdgeList, options: ParseOptions) -> EdgeList:
    """Prefix ids with their side, if the options, the input or the graph `like` call for two id spaces."""
    if options.get("bipartite") and edges.directed is not None:
        raise edges.file.build_error("--bipartite is for lists of edges, but this input names its own nodes")
    if options.get("bipartite") is False or edges.directed is not None:
        return edges
    node_types = edges.endpoint_names and column_names.find_node_types(*edges.endpoint_names)
    if sides := getattr(options.get("like"), "sides", None):
        is_reversed = node_types and (node_types[0] == sides[1] or node_types[1] == sides[0])
        return _add_prefixes(edges, sides[::-1] if is_reversed else sides)
    if options.get("bipartite") or ("like" not in options and _has_two_id_spaces(edges, options)):
        return _add_prefixes(edges, node_types or DEFAULT_SIDES)
    return edges


def _has_two_id_spaces(edges: EdgeList, options: ParseOptions) -> bool:
    """Decide from the column names and the ids' distribution, and raise if they are inconclusive.

    Two independent numberings give self-loops at the rate expected of independent columns, and one column's
    ids tend to be a subset of the other's. One id space has either no self-loops or far more than that rate.
    """
    if edges.is_bipartite or edges.endpoint_names is None:
        return edges.is_bipartite
    names, (sources, targets) = edges.endpoint_names, edges.endpoints.T
    are_types_known = column_names.find_node_types(*names) is not None
    are_integers = all(map(str.isdecimal, edges.ids[:1000]))
    if not are_types_known and (not are_integers or "pairs_only" in options or _name_one_node_type(*names)):
        return False
    n_loops = np.count_nonzero(sources == targets)
    if not any(names) and (n_loops < 3 or "format" in options):
        return False
    source_counts, target_counts = (np.bincount(x, minlength=len(edges.ids)) for x in (sources, targets))
    is_shared = (source_counts > 0) & (target_counts > 0)
    if are_types_known or not is_shared.any():
        return bool(is_shared.any())

    expected_loops = source_counts @ target_counts / len(sources)
    fits_independence = expected_loops / 3 - 1 <= n_loops <= 3 * expected_loops + 3
    are_id_names = all(re.search(r"(?i)(id|[_ ](no|number|key))$", name) for name in names)
    is_nested = len(sources) >= 12 and _are_ranges_nested(edges, source_counts, target_counts)
    if fits_independence and (are_id_names or is_nested or (any(names) and n_loops > 0)):
        columns = " and ".join(map(quote_value, names)) if any(names) else "the two endpoint columns"
        readings = [Reading("two nodes", {"bipartite": True}), Reading("one node", {"bipartite": False})]
        example = quote_value(edges.ids[int(np.argmax(is_shared))])
        problem = f"ids such as {example} occur in both {columns}, and could name one node or two"
        raise edges.file.build_ambiguity_error(problem, readings)
    return False


def _are_ranges_nested(edges: EdgeList, source_counts: np.ndarray, target_counts: np.ndarray) -> bool:
    """Return whether one column's id range is a prefix of the other's, other than by a tree or by u < v."""
    numbers = np.array([float(id_) if id_.isdecimal() else 0 for id_ in edges.ids])
    smaller, larger = sorted((numbers[source_counts > 0], numbers[target_counts > 0]), key=np.max)
    pairs = numbers[edges.endpoints[:: len(edges.endpoints) // 100_000 + 1]]
    signs = set(np.sign(np.diff(pairs[pairs.max(axis=1) <= smaller.max()])).flat)
    is_tree = 0 not in signs and min(source_counts.max(), target_counts.max()) == 1
    return len(signs) > 1 and not is_tree and smaller.max() - larger.min() < 0.75 * np.ptp(larger)


def _name_one_node_type(*names: str) -> bool:
    """Return whether two column names indicate a single id space, as `user_id` and `friend_id` do."""
    if not any(names):
        return False
    first, second = map(column_names.get_node_type, names)
    role_words = {*column_names.RELATIVES, *column_names.SOURCES, *column_names.TARGETS} - {"subject"}
    has_role_word = role_words & {word for name in names for word in (get_stem(name), *split_words(name))}
    is_generic = min(len(re.sub(r"[\W\d_]", "", name)) for name in names) < 2
    has_common_stem = first in second or second in first or first[:-2] == second[:-2] != ""
    return bool(has_role_word) or is_generic or has_common_stem


def _add_prefixes(edges: EdgeList, sides: tuple[str, str]) -> EdgeList:
    """Prefix each endpoint with its side. Isolated nodes and ids that have a prefix stay unchanged."""
    edges.file.add_note("bipartite, with ids {}:N and {}:N".format(*sides))
    keys = (edges.endpoints.astype(np.int64) * 2 + [0, 1]).ravel()
    unique_keys, first_indices, codes = np.unique(keys, return_index=True, return_inverse=True)
    order, prefixes = np.argsort(first_indices), tuple(f"{side}:" for side in sides)
    nodes = ((edges.ids[key // 2], prefixes[key % 2]) for key in unique_keys[order].tolist())
    ids = [id_ if id_.startswith(prefixes) else prefix + id_ for id_, prefix in nodes]
    ids += [edges.ids[index] for index in np.setdiff1d(np.arange(len(edges.ids)), unique_keys // 2).tolist()]
    ids, endpoints = merge_ids(ids, np.argsort(order)[codes].reshape(-1, 2), ids)
    return replace(edges, ids=ids, endpoints=endpoints)
