"""`read_graph` and `read_pairs`: option validation and format dispatch."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from math import isfinite
from numbers import Real
from statistics import mode
from typing import Any, Unpack, cast

import pyarrow as pa

from embinterp.core.graph import Graph
from embinterp.core.settings import check_option_names
from embinterp.errors import SettingsError
from embinterp.read.bipartite import separate_id_spaces
from embinterp.read.converters import convert_object
from embinterp.read.datasets import is_builtin, load_builtin
from embinterp.read.edge_list import UNDIRECTED_NOTE, EdgeList, build_graph
from embinterp.read.edge_table import convert_table
from embinterp.read.edge_text import read_delimited
from embinterp.read.format_detection import detect_format
from embinterp.read.graph_formats.gml import read_gml
from embinterp.read.graph_formats.lgl import read_lgl
from embinterp.read.graph_formats.node_link import read_json
from embinterp.read.graph_formats.pajek import read_pajek
from embinterp.read.graph_formats.xml_graphs import read_xml_graph
from embinterp.read.input_file import InputFile, is_path, open_input, quote_value
from embinterp.read.matrices import read_matrix_market, read_npz
from embinterp.read.node_tokens import format_value
from embinterp.read.options import ParseOptions, ReadOptions
from embinterp.read.table import Table
from embinterp.read.workbook import convert_workbook
from embinterp.utils.formatting import format_names

PARSERS: dict[str, Callable[[InputFile, ParseOptions], EdgeList]] = {
    **dict.fromkeys(("edgelist", "adjlist", "matrix", "sif", "mitab"), read_delimited),
    **dict.fromkeys(("graphml", "gexf"), read_xml_graph),
    "gml": read_gml,
    "lgl": read_lgl,
    "pajek": read_pajek,
    "mtx": read_matrix_market,
    "json": read_json,
    "parquet": lambda file, options: convert_table(Table.from_parquet(file), options),
    "npz": read_npz,
}
_FORMAT_ALIASES = dict.fromkeys(("csv", "tsv", "xlsx"), "edgelist") | {"jsonl": "json", "node-link": "json"}
_FORMAT_ALIASES |= {"net": "pajek", "matrix-market": "mtx"}


def read_graph(graph: object, /, *, like: Graph | None = None, **options: Unpack[ReadOptions]) -> Graph:
    """Read a graph. Ids are text, in order of first appearance.

    Parameters
    ----------
    graph
        A path, `-` for standard input, a built-in name, a `Graph`, a NetworkX graph, a SciPy sparse matrix,
        a PyG `Data`, a data frame, a mapping from nodes to neighbors, or an array or list of pairs.
    like
        The graph that these edges extend. Its weight column and its bipartite id prefixes apply to them.
    **options
        See `ReadOptions`.

    Returns
    -------
    Graph
        Its `notes` state what was chosen, merged or dropped.

    Raises
    ------
    InputError
        If the input is invalid or has no edges. `AmbiguousInputError` lists the possible readings.
    SettingsError
        If an option is unknown or invalid.

    Examples
    --------
    >>> read_graph([("a", "b"), ("b", "a"), ("c", "c")])
    <Graph: 3 nodes, 1 edge, 2 components; 1 self-loop dropped; 1 reversed edge merged>
    """
    return read_graph_and_edges(graph, {**options, "like": like}, keep_table=False)[0]


def read_pairs(
    pairs: object, /, *, like: Graph | None = None, **options: Unpack[ReadOptions]
) -> list[tuple[str, str]]:
    """Read node pairs in input order, with duplicates and self-loops.

    Parameters
    ----------
    pairs, like, **options
        As for `read_graph`. Weights are ignored.

    Returns
    -------
    list of (str, str)

    Raises
    ------
    InputError, SettingsError
        As for `read_graph`, and if a row has only one node.

    Examples
    --------
    >>> read_pairs([(1, 2), (1, 2)])
    [('1', '2'), ('1', '2')]
    """
    edges = _read_edges(pairs, _validate_options({**options, "like": like}) | {"pairs_only": True})
    sources, targets = (map(edges.ids.__getitem__, column) for column in edges.endpoints.T.tolist())
    return list(zip(sources, targets, strict=True))


def read_graph_and_edges(source: Any, raw_options: Any, keep_table: bool) -> tuple[Graph, EdgeList | None]:
    """Return the graph, and the edges in input order unless `source` is a `Graph` or a built-in name."""
    options = _validate_options(raw_options)
    if isinstance(source, Graph) or is_builtin(source):
        if unused := sorted(options.keys() & {"min_weight", "id_attribute", "sheet", "missing"}):
            raise SettingsError(f"{unused[0]} does not apply to a Graph or a built-in graph")
        if isinstance(source, Graph):
            return source, None
        notes = (UNDIRECTED_NOTE,) if options.get("directed") else ()
        return replace(load_builtin(source)[0], notes=notes), None
    edges = _read_edges(source, options)
    if not keep_table:  # lowers the peak memory
        edges.file.details.pop("table", None)
    pa.default_memory_pool().release_unused()
    weight = edges.file.details.get("weight", str(options["weight"])) if "weight" in options else None
    return replace(build_graph(edges, options), weight_option=weight, aliases=_find_aliases(edges)), edges


def _validate_options(raw_options: dict[str, Any]) -> ParseOptions:
    """Check the options' names and values, and drop those that are None."""
    check_option_names("the graph reader", raw_options.keys() - {"like"}, ReadOptions.__optional_keys__)
    options = {name: value for name, value in raw_options.items() if value is not None}
    if "format" in options:
        name = str(options["format"]).lower()
        options["format"] = _FORMAT_ALIASES.get(name, name)
        if options["format"] not in PARSERS:
            raise SettingsError(f"format must be one of {', '.join(PARSERS)}, got {name!r}")
    if not isinstance(min_weight := options.get("min_weight", 0), Real) or not isfinite(min_weight):
        raise SettingsError(f"min_weight must be a finite number, got {min_weight!r}")
    return cast(ParseOptions, options)


def _read_edges(source: Any, options: ParseOptions) -> EdgeList:
    if isinstance(source, Graph) or is_builtin(source):
        graph = read_graph(source)
        return EdgeList(InputFile("the graph"), graph.ids, graph.edges)
    if is_path(source):
        file = open_input(source, options.get("encoding", "utf-8"))
        file = convert_workbook(file, "edge|link", options.get("sheet"))
        format_name = options.get("format") or detect_format(file)
        if format_name:
            file.details.setdefault("format", format_name)
        if format_name == "mitab" or (format_name in ("adjlist", "sif") and "source" not in options):
            options = options | {"format": format_name}
        edges = PARSERS[format_name or "edgelist"](file, options)
    else:
        edges = convert_object(source, options)
    if name := options.get("id_attribute"):
        edges = _replace_ids(edges, name)
    return separate_id_spaces(edges, options)


def _replace_ids(edges: EdgeList, name: str) -> EdgeList:
    """Use the node attribute `name` as the ids. The previous id becomes the attribute `id`."""
    nodes = [{"id": id_, **node} for id_, node in zip(edges.ids, edges.node_attributes, strict=False)]
    file, ids = edges.file, [format_value(node.get(name)) for node in nodes]
    if not any(ids):
        names = format_names(list(dict.fromkeys(str(key) for node in nodes for key in node)), 10) or "none"
        raise file.build_error(f"--id-attribute {name!r} is not an attribute of the nodes; they have {names}")
    ids += [""] * (len(edges.ids) - len(ids))
    if "" in ids:
        raise file.build_error(f"the node {quote_value(edges.ids[ids.index('')])} has no {name!r}")
    if len(set(ids)) < len(ids):
        raise file.build_error(f"ids must be distinct, but several nodes have the {name!r} {mode(ids)!r:.60}")
    file.add_note(f"ids from {quote_value(name)}")
    return replace(edges, ids=ids, node_attributes=[{"name": id_} for id_ in edges.ids])


def _find_aliases(edges: EdgeList) -> dict[str, str]:
    """Map each unique, non-numeric `name` or `label` of a node to its id, unless another node has that id."""
    for key in ("name", "label") if edges.node_attributes else ():
        names = [str(node.get(key, "")) for node in edges.node_attributes]
        counts = Counter(names + edges.ids)
        pairs = zip(names, edges.ids, strict=False)
        aliases = {name: id_ for name, id_ in pairs if counts[name] == 1 and name.strip("0123456789")}
        if 2 * len(aliases) > len(names):
            return aliases
    return {}
