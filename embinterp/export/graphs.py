"""GEXF and GraphML writers, for Gephi and Cytoscape. Each dimension is a node attribute.

Both writers stream. NetworkX's writers hold several Python objects per value, and take 3 minutes instead of
7 seconds for a million edges.
"""

import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from scipy import sparse

from embinterp.analysis.run_analysis import RunAnalysis
from embinterp.analysis.top_k import iterate_row_blocks
from embinterp.core.graph import Graph
from embinterp.export.line_writer import TextPart, format_matrix_rows, to_arrow_text, write_lines
from embinterp.read.cells import take_cells
from embinterp.utils.batching import iterate_batch_slices
from embinterp.utils.escaping import escape_control_characters
from embinterp.utils.output_file import SIGNATURE

ILLEGAL_XML_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_TEXT_ATTRIBUTES = ("community", "dimension")

_ENTITIES = {ord(character): f"&#{ord(character)};" for character in '&<>"\n\r\t'}
_DECLARATION = f'<?xml version="1.0" encoding="UTF-8"?>\n<!-- {SIGNATURE} -->'


def write_gexf(run: RunAnalysis, column_names: list[str], file: BinaryIO) -> None:
    """Write the run's graph as GEXF 1.2, with the vectors as node attributes named `column_names`."""
    ids = _escape_xml(run.graph.ids)
    _write_text(
        file,
        _DECLARATION,
        '<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">',
        f'<graph defaultedgetype="{_get_edge_type(run.graph)}" mode="static">',
        '<attributes class="node" mode="static">',
        *_declare_attributes(column_names, '<attribute id="{key}" title="{name}" type="{type}"/>'),
        "</attributes>",
        "<nodes>",
    )
    for rows, values in _iterate_nodes(run, column_names, '<attvalue for="{}" value="', '"/>'):
        start_tag = '<node id="', ids[rows], '" label="', ids[rows], '">'
        write_lines(file, *start_tag, "<attvalues>", *values, "</attvalues></node>")
    _write_text(file, "</nodes>", "<edges>")
    for indices, endpoints, weights in _iterate_edges(run.graph, ids):
        write_lines(file, '<edge id="', indices, '" ', *endpoints, ' weight="', weights, '"/>')
    _write_text(file, "</edges>", "</graph>", "</gexf>")


def write_graphml(run: RunAnalysis, column_names: list[str], file: BinaryIO) -> None:
    """Write the run's graph as GraphML, with the vectors as node attributes named `column_names`."""
    ids = _escape_xml(run.graph.ids)
    _write_text(
        file,
        _DECLARATION,
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        *_declare_attributes(
            column_names, '<key id="{key}" for="node" attr.name="{name}" attr.type="{type}"/>'
        ),
        '<key id="weight" for="edge" attr.name="weight" attr.type="double"/>',
        f'<graph edgedefault="{_get_edge_type(run.graph)}">',
    )
    for rows, values in _iterate_nodes(run, column_names, '<data key="{}">', "</data>"):
        write_lines(file, '<node id="', ids[rows], '">', *values, "</node>")
    for _, endpoints, weights in _iterate_edges(run.graph, ids):
        write_lines(file, "<edge ", *endpoints, '><data key="weight">', weights, "</data></edge>")
    _write_text(file, "</graph>", "</graphml>")


def _get_edge_type(graph: Graph) -> str:
    return "undirected" if graph.arcs is None else "directed"


def _declare_attributes(column_names: list[str], template: str) -> Iterator[str]:
    """Yield the attribute declarations. Keys are `d<column>`, because a name need not be a valid XML id."""
    for name in _TEXT_ATTRIBUTES:
        yield template.format(key=name, name=name, type="string")
    for column, name in enumerate(map(escape_control_characters, column_names)):
        yield template.format(key=f"d{column}", name=name.translate(_ENTITIES), type="float")


def _iterate_nodes(
    run: RunAnalysis, column_names: list[str], prefix_template: str, suffix: str
) -> Iterator[tuple[slice, list[TextPart]]]:
    """Yield each block's rows and attribute values. A value stands between its key's prefix and `suffix`."""
    community_names = _escape_xml(map(escape_control_characters, ["", *run.communities.names]))
    text_columns = (
        take_cells(community_names, run.communities.labels() + 1),
        take_cells(_escape_xml(map(escape_control_characters, column_names)), run.assignments),
    )
    prefixes = [prefix_template.format(f"d{column}") for column in range(len(column_names))]
    for rows, block in iterate_row_blocks(run.embedding.vectors):
        parts: list[TextPart] = []
        for name, column in zip(_TEXT_ATTRIBUTES, text_columns, strict=True):
            parts += [prefix_template.format(name), column[rows], suffix]
        yield rows, [*parts, format_matrix_rows(block, suffix, prefixes), suffix]


def _iterate_edges(graph: Graph, ids: pa.Array) -> Iterator[tuple[TextPart, list[TextPart], TextPart]]:
    """Yield each block's edge indices, endpoint attributes and weights. A directed graph yields its arcs."""
    edges = sparse.triu(graph.adjacency) if graph.arcs is None else graph.arcs.tocoo()
    for rows in iterate_batch_slices(edges.nnz, 8):
        endpoints = [
            'source="',
            take_cells(ids, edges.row[rows]),
            '" target="',
            take_cells(ids, edges.col[rows]),
            '"',
        ]
        yield np.arange(rows.start, rows.stop), endpoints, edges.data[rows]


def _escape_xml(texts: Iterable[str]) -> pa.Array:
    return to_arrow_text([text.translate(_ENTITIES) for text in texts])


def _write_text(file: BinaryIO, *lines: str) -> None:
    file.write("".join(f"{line}\n" for line in lines).encode())
