"""Graphs in JSON: the node-link format of NetworkX, D3 and Cytoscape, neighbor mappings, and edge records."""

from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from embinterp.read.converters import convert_neighbors, convert_pairs
from embinterp.read.edge_list import EdgeList, Endpoints, choose_ids, extract_weights, index_nodes, merge_ids
from embinterp.read.edge_table import convert_table
from embinterp.read.input_file import InputFile, quote_value
from embinterp.read.options import ParseOptions
from embinterp.read.table import Table, is_record_list

_ENDPOINT_KEYS = (("source", "target"), ("from", "to"), ("src", "dst"))


def read_json(file: InputFile, options: ParseOptions) -> EdgeList:
    document = file.read_json()
    with file.wrap_errors("node-link JSON"):
        if is_record_list(document) and not {"source", "from", "src", "data"} & document[0].keys():
            return convert_table(Table.from_records(file, document), options)
        if isinstance(document, list):
            document = {"links": document}
        for key in ("elements", "graph"):  # Cytoscape, and the JSON Graph Format
            if "nodes" not in document and isinstance(document.get(key), dict):
                document = document[key]
        links = document.get("links", document.get("edges"))
        if "adjacency" in document and "nodes" in document:
            rows = zip(document["nodes"], document["adjacency"], strict=True)
            links = [{**x, "source": node["id"], "target": x["id"]} for node, row in rows for x in row]
        if links is None:
            if "nodes" in document or not all(isinstance(value, list | dict) for value in document.values()):
                raise file.build_error("the JSON has no `links` or `edges`")
            return convert_neighbors(file, document, options)
        if links and isinstance(links[0], list) and "nodes" not in document:
            return convert_pairs(file, links, options)
        return _convert_links(file, document, links, options)


def _convert_links(file: InputFile, document: Any, links: list[Any], options: ParseOptions) -> EdgeList:
    nodes = list(document.get("nodes", []))
    if links and isinstance(links[0], list):
        links = [dict(zip(("source", "target", "weight"), link, strict=False)) for link in links]
    if links and isinstance(links[0].get("data"), dict) and "source" not in links[0]:
        nodes, links = ([item["data"] for item in items] for items in (nodes, links))
    source, target = next((x for x in _ENDPOINT_KEYS if links and x[0] in links[0]), _ENDPOINT_KEYS[0])
    get_endpoints = itemgetter(options.get("source", source), options.get("target", target))
    try:
        endpoints = list(chain.from_iterable(map(get_endpoints, links)))
    except KeyError as error:
        problem = f"a link has no {quote_value(error.args[0])}; --source and --target select the keys"
        raise file.build_error(problem) from None
    ids, pairs = _index_endpoints(file, nodes, endpoints)
    directed = document.get("directed") if isinstance(document.get("directed"), bool) else None
    weights = extract_weights(file, links, options, "value")
    has_attributes = is_record_list(nodes) and len(nodes) == len(ids)
    return EdgeList(file, ids, pairs, weights, directed, node_attributes=nodes if has_attributes else ())


def _index_endpoints(file: InputFile, nodes: list[Any], endpoints: list[Any]) -> tuple[list[str], Endpoints]:
    """Index `endpoints`, which refer to `nodes` by id or, as in D3, by position."""
    key, names = _get_node_names(nodes)
    try:
        unique_nodes, pairs = index_nodes(names, endpoints)
    except TypeError:
        names, endpoints = (list(map(_to_hashable, values)) for values in (names, endpoints))
        unique_nodes, pairs = index_nodes(names, endpoints)
    if None in unique_nodes:
        raise file.build_error("a node is null")
    ids, has_ids = list(map(str, unique_nodes)), key in ("id", "key")
    are_declared = bool(names) and len(set(ids)) <= len(names)
    if nodes and not (has_ids and are_declared) and set(map(type, endpoints)) == {int}:
        invalid = [index for index in (min(endpoints), max(endpoints)) if not 0 <= index < len(nodes)]
        if not invalid:
            positions = list(map(str, range(len(nodes))))
            ids = choose_ids(file, list(map(str, names)), positions) if names else positions
            return ids, np.array(endpoints, dtype=np.int32).reshape(-1, 2)
        if not has_ids and not are_declared:
            raise file.build_error(f"a link names the position {invalid[0]} among {len(nodes):,} nodes")
    return merge_ids(ids, pairs, ids)  # the node 1 may also be written "1"


def _get_node_names(nodes: list[Any]) -> tuple[str, list[Any]]:
    """Return the first identifying key that every node has, and its values."""
    if not nodes or not isinstance(nodes[0], dict):
        return "id", nodes
    for key in ("id", "key", "name", "label"):
        with suppress(KeyError):
            return key, list(map(itemgetter(key), nodes))
    return "", []


def _to_hashable(node: Any) -> Any:
    if isinstance(node, dict):  # D3 replaces endpoints with the node objects
        return _to_hashable(node.get("id", node.get("index")))
    return tuple(map(_to_hashable, node)) if isinstance(node, list) else node
