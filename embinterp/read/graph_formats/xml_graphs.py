"""GraphML and GEXF, streamed through Expat. Namespaces are ignored, so every version of each is read."""

from collections.abc import Callable
from xml.parsers import expat

import numpy as np

from embinterp.errors import InputError
from embinterp.read import limits
from embinterp.read.edge_list import EdgeList, extract_weights, index_nodes
from embinterp.read.input_file import InputFile, quote_value
from embinterp.read.options import ParseOptions

_CHUNK_SIZE = 1 << 20
_IS_DIRECTED = {"true": True, "1": True, "directed": True}
_IS_DIRECTED |= {"false": False, "0": False, "undirected": False, "mutual": False}

_Record = dict[str, str]


def read_xml_graph(file: InputFile, options: ParseOptions) -> EdgeList:
    parser = _GraphParser(file)
    parser.parse_document()
    node_defaults, edge_defaults = (parser.defaults["all"] | parser.defaults[key] for key in ("node", "edge"))
    nodes = [node_defaults | record for record in parser.nodes.values()]
    edges = [edge_defaults | record for record in parser.edges] if edge_defaults else parser.edges
    weights = extract_weights(file, edges, options, lines=parser.lines)
    ids, endpoints = index_nodes(parser.nodes, parser.endpoints)
    directed = np.array(parser.directed, dtype=bool)
    return EdgeList(file, ids, endpoints, weights, directed, parser.lines, node_attributes=nodes)


class _GraphParser:
    """Expat handlers. `_start_TAG` handles an element, and returns the record that its children belong to."""

    def __init__(self, file: InputFile) -> None:
        self.file = file
        self.nodes: dict[str, _Record] = {}
        self.edges: list[_Record] = []
        self.endpoints: list[str] = []
        self.lines: list[int] = []
        self.directed: list[bool] = []
        self.defaults: dict[str, _Record] = {"all": {}, "node": {}, "edge": {}}
        self._names: dict[tuple[str, str], str] = {}  # attribute names by element type and key
        self._declaration = ("", "")  # the element type and the name of the attribute being declared
        self._element_type = ""
        self._is_directed = False
        self._graph_depth: int | None = None
        self._stack: list[_Record | None] = []
        self._handlers: dict[str, Callable[[_Record], _Record | None] | None] = {}
        self._expat = expat.ParserCreate()

    def parse_document(self) -> None:
        file, parser = self.file, self._expat
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._open_element, self._close_element
        parser.EntityDeclHandler = self._reject_entity
        content = file.data.lstrip() if file.encoding == "utf-8" else file.read_text().lstrip()
        with file.wrap_errors("XML"):
            try:
                for start in range(0, len(content), _CHUNK_SIZE):
                    parser.Parse(content[start : start + _CHUNK_SIZE])
                    limits.check_depth(file.name, len(self._stack))
                    if start - parser.CurrentByteIndex > limits.MAX_LINE_LENGTH:
                        raise file.build_error("a tag is longer than the limit of 32 MiB")
                parser.Parse(b"", True)
            except expat.ExpatError as error:
                hint = "; check its --encoding" if "token" in str(error) else ""
                problem = f"not valid XML: {expat.ErrorString(error.code)}{hint}"
                raise file.build_error(problem, error.lineno) from None

    def _open_element(self, tag: str, attributes: _Record) -> None:
        if tag not in self._handlers:
            name = tag.rpartition(":")[2]
            if not self._stack and name not in ("graphml", "gexf"):
                raise self._build_error(f"XML with the root {quote_value(tag)} is neither GraphML nor GEXF")
            self._handlers[tag] = getattr(self, f"_start_{name}", None)
        try:
            self._stack.append(handler(attributes) if (handler := self._handlers[tag]) else None)
        except KeyError as error:
            raise self._build_error(f"<{tag}> has no {error.args[0]}") from None

    def _close_element(self, tag: str) -> None:
        self._stack.pop()

    def _build_error(self, message: str) -> InputError:
        return self.file.build_error(message, self._expat.CurrentLineNumber)

    def _reject_entity(self, name: str, *_: object) -> None:
        raise self._build_error(f"declares the XML entity {quote_value(name)}, which could expand unbounded")

    def _start_hyperedge(self, attributes: _Record) -> None:
        raise self._build_error("hyperedges cannot be read")

    def _start_graph(self, attributes: _Record) -> None:
        if self._graph_depth is None:
            self._graph_depth = len(self._stack)
            self._is_directed = attributes.get("edgedefault", attributes.get("defaultedgetype")) == "directed"
        elif len(self._stack) <= self._graph_depth:  # a deeper graph is a group of nodes
            raise self._build_error("a second graph starts here, but the file must contain one")

    def _start_node(self, attributes: _Record) -> _Record:
        self._element_type = "node"
        record = {"label": attributes["label"]} if "label" in attributes else {}
        return self.nodes.setdefault(attributes["id"], record)

    def _start_edge(self, attributes: _Record) -> _Record:
        self._element_type = "edge"
        self.endpoints += attributes["source"], attributes["target"]
        self.lines.append(self._expat.CurrentLineNumber)
        direction = attributes.get("type") or attributes.get("directed", "")
        self.directed.append(_IS_DIRECTED.get(direction, self._is_directed))
        self.edges.append({"weight": attributes["weight"]} if "weight" in attributes else {})
        return self.edges[-1]

    def _start_key(self, attributes: _Record) -> None:
        self._declaration = attributes.get("for", "all"), attributes.get("attr.name", attributes["id"])
        self._names["", attributes["id"]] = self._declaration[1]

    def _start_attributes(self, attributes: _Record) -> None:
        self._element_type = attributes.get("class", "node")

    def _start_attribute(self, attributes: _Record) -> None:
        self._declaration = self._element_type, attributes.get("title", attributes["id"])
        self._names[self._element_type, attributes["id"]] = self._declaration[1]

    def _start_default(self, attributes: _Record) -> None:
        self._capture_text(self.defaults.get(self._declaration[0], {}), self._declaration[1])

    def _start_data(self, attributes: _Record) -> None:
        if (record := self._stack[-1]) is not None:
            self._capture_text(record, self._names.get(("", attributes["key"]), attributes["key"]))

    def _start_attvalues(self, attributes: _Record) -> _Record | None:
        return self._stack[-1]

    def _start_attvalue(self, attributes: _Record) -> None:
        if (record := self._stack[-1]) is not None:
            key = attributes.get("for") or attributes["id"]
            name = self._names.get((self._element_type, key), key)
            record["weight" if name.lower() == "weight" else name] = attributes["value"]

    def _capture_text(self, record: _Record, name: str) -> None:
        """Store the text of the current element in `record[name]`. Other text then costs no Python call."""
        parser = self._expat
        pieces: list[str] = []

        def store_text(tag: str) -> None:
            parser.CharacterDataHandler, parser.EndElementHandler = None, self._close_element
            self._stack.pop()
            if text := "".join(pieces).strip():
                record[name] = text

        parser.CharacterDataHandler, parser.EndElementHandler = pieces.append, store_text
