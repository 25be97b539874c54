"""Pajek networks and projects: numbered vertices, then sections of edges, arcs, lists or a matrix."""

import re

import numpy as np

from embinterp.errors import InputError
from embinterp.read import limits
from embinterp.read.edge_list import EdgeList, choose_ids, index_nodes, parse_weights
from embinterp.read.input_file import InputFile, quote_value
from embinterp.read.options import ParseOptions, is_unweighted

_VERTEX = re.compile(r'\s*(\d+)\s*(?:"(.*?)"(?!\S)|(\S*))')
_IGNORED_OBJECTS = ("*partition", "*vector", "*permutation", "*cluster", "*hierarchy")


def read_pajek(file: InputFile, options: ParseOptions) -> EdgeList:
    labels: dict[int, str] = {}
    endpoints: list[int] = []
    values, directed, lines = [], [], []
    n_vertices, n_first_mode, section, row = None, 0, "", 0
    for line_number, line in enumerate(file.read_text().split("\n"), 1):
        fields = line.split()
        is_ignored = section in _IGNORED_OBJECTS and not line.lower().startswith("*network")
        if not fields or fields[0][0] in "%#" or is_ignored:
            continue
        try:
            if fields[0][0] == "*":
                section, row = fields[0].lower(), 0
                if section == "*vertices" and n_vertices is not None:
                    raise file.build_error("a second network starts here; expected one", line_number)
                if section == "*vertices":
                    n_vertices, n_first_mode = int(fields[1]), int(fields[2]) if len(fields) > 2 else 0
            elif section == "*vertices" and (vertex := _VERTEX.match(line)):
                labels[int(vertex[1])] = vertex[2] or vertex[3] or ""
            else:
                for source, target, value in _parse_edges(section, fields, row := row + 1, n_first_mode):
                    endpoints += source, target
                    values.append(value)
                    directed.append(not section.startswith("*edges"))
                    lines.append(line_number)
        except InputError:
            raise
        except ValueError, IndexError:
            raise file.build_error(f"not valid Pajek: {quote_value(line.strip())}", line_number) from None
    if n_vertices is None:
        raise file.build_error("not valid Pajek: there is no network with a *Vertices line")
    limits.check_declared_counts(file.name, n_vertices, len(lines) + len(labels))
    vertices = range(n_vertices) if 0 in labels else range(1, n_vertices + 1)
    nodes, pairs = index_nodes(vertices, endpoints)
    if undeclared := nodes[len(vertices) :]:
        line_number = lines[endpoints.index(undeclared[0]) // 2]
        raise file.build_error(f"vertex {undeclared[0]} exceeds the {n_vertices:,} declared", line_number)
    ids = choose_ids(file, [labels.get(vertex, "") for vertex in vertices], list(map(str, vertices)))
    weights = None
    if not is_unweighted(options) and not set(values) <= {"1", "1.0"}:
        file.add_note("weights from the edges' values")
        weights = parse_weights(file, values, lines)
    attributes = [{"id": vertex} for vertex in vertices] if "id_attribute" in options else []
    return EdgeList(file, ids, pairs, weights, np.array(directed, bool), lines, node_attributes=attributes)


def _parse_edges(section: str, fields: list[str], row: int, n_first_mode: int) -> list[tuple[int, int, str]]:
    if section in ("*edges", "*arcs"):
        has_value = len(fields) > 2 and not fields[2].isalpha()  # a word is a drawing option, as in `c Red`
        return [(int(fields[0]), int(fields[1]), fields[2] if has_value else "1")]
    if section in ("*edgeslist", "*arcslist"):
        return [(abs(int(fields[0])), abs(int(target)), "1") for target in fields[1:]]
    if section == "*matrix":
        return [(row, column, cell) for column, cell in enumerate(fields, n_first_mode + 1) if float(cell)]
    raise ValueError(section)
