"""GML: nested lists of keys and values."""

import html
import re

import numpy as np

from embinterp.read import limits
from embinterp.read.edge_list import EdgeList, choose_ids, extract_weights
from embinterp.read.input_file import InputFile, quote_value
from embinterp.read.options import ParseOptions

# A key with its value or opening bracket; a closing bracket; a comment; or an invalid character.
_TOKEN = re.compile(r'([A-Za-z_]\w*+)\s*+("[^"]*+"|\[|[^\s\[\]"]++)|(\])|#.*|(\S)')
_ENTITY = re.compile(r"&#?\w{1,10};")

_Record = dict[str, str]


def read_gml(file: InputFile, options: ParseOptions) -> EdgeList:
    graph, nodes, edges = _parse_records(file)
    indices = {node.get("id", ""): index for index, node in enumerate(nodes)}
    if len(indices) < len(nodes) or "" in indices:
        raise file.build_error("every node needs a distinct id")
    try:
        endpoints = np.array([indices[edge[key]] for edge in edges for key in ("source", "target")], np.int32)
    except KeyError as error:
        key = error.args[0]
        problem = f"has no {key}" if key in ("source", "target") else f"names the unknown node {key!r:.60}"
        raise file.build_error(f"an edge {problem}") from None
    key = "label" if any("label" in node for node in nodes) else "name"
    ids = choose_ids(file, [node.get(key, "") for node in nodes], list(indices))
    weights = extract_weights(file, edges, options, "value")
    is_directed = graph.get("directed") == "1"
    return EdgeList(file, ids, endpoints.reshape(-1, 2), weights, is_directed, node_attributes=nodes)


def _parse_records(file: InputFile) -> tuple[_Record, list[_Record], list[_Record]]:
    """Return the graph's attributes, its nodes and its edges. Lists nested in these are ignored."""
    text = file.read_text()
    records: dict[tuple[int, str], list[_Record]] = {(1, "graph"): [], (2, "node"): [], (2, "edge"): []}
    stack: list[_Record] = [{}]
    for token in _TOKEN.finditer(text):
        key, value, closing_bracket, invalid = token.groups()
        if value == "[":
            stack.append({})
            records.get((len(stack) - 1, key.lower()), []).append(stack[-1])
            if len(stack) > limits.MAX_DEPTH:
                limits.check_depth(file.name, len(stack) - 1)
        elif key:
            value = value.strip('"')
            stack[-1][key] = _ENTITY.sub(lambda x: html.unescape(x[0]), value) if "&" in value else value
        elif closing_bracket and len(stack) > 1:
            stack.pop()
        elif closing_bracket or invalid:
            line = text.count("\n", 0, token.start()) + 1
            raise file.build_error(f"not valid GML: unexpected {quote_value(token[0])}", line)
    graphs, nodes, edges = records.values()
    if len(stack) > 1:
        raise file.build_error("not valid GML: a `[` is not closed, so the file may be truncated")
    if len(graphs) != 1:
        raise file.build_error(f"must contain one graph, but contains {len(graphs)}")
    return graphs[0], nodes, edges
