"""`check`: report how a graph would be read, without training."""

from typing import Any, Unpack

from embinterp.read.graph import read_graph_and_edges
from embinterp.read.options import ReadOptions

_FIRST_EDGE_COUNT = 5
_EXAMPLE_COUNT = 3
_MAX_COLUMNS = 40


def check(graph: object, /, **options: Unpack[ReadOptions]) -> dict[str, Any]:
    """Read a graph as every command would, and report the reader's decisions.

    Parameters
    ----------
    graph, **options
        As for `read_graph`.

    Returns
    -------
    dict
        JSON-serializable, with the keys `format`, `separator` and `header` (None where they do not apply);
        `columns`, each with `number`, `name`, `role` and `examples`; `nodes`, `edges`, `weighted` and
        `directed`; `first_edges` in input order; and `notes`.

    Raises
    ------
    InputError, SettingsError
        As for `read_graph`.

    Examples
    --------
    >>> report = check([("a", "b", 2), ("b", "c", 1)])
    >>> report["nodes"], report["first_edges"][0]
    (3, {'source': 'a', 'target': 'b', 'weight': 2.0})
    """
    result, edges = read_graph_and_edges(graph, options, keep_table=True)
    details = edges.file.details if edges else {}
    ids, endpoints = (edges.ids, edges.endpoints) if edges else (result.ids, result.edges)
    weights = edges.weights if edges else result.edge_weights
    table = details.get("table")
    return {
        "format": details.get("format", "edgelist" if edges and edges.file.is_file else None),
        "separator": details.get("separator"),
        "header": details.get("header"),
        "columns": [
            {
                "number": index + 1,
                "name": name if table.has_header else None,
                "role": details["roles"].get(index, "unused"),
                "examples": table.sample_column(index)[:_EXAMPLE_COUNT],
            }
            for index, name in enumerate(table.names)
            if index < _MAX_COLUMNS or index in details["roles"]
        ]
        if table
        else [],
        "nodes": result.n_nodes,
        "edges": result.n_edges,
        "weighted": result.weighted,
        "directed": result.arcs is not None,
        "first_edges": [
            {
                "source": ids[source],
                "target": ids[target],
                "weight": 1.0 if weights is None else float(weights[index]),
            }
            for index, (source, target) in enumerate(endpoints[:_FIRST_EDGE_COUNT].tolist())
        ],
        "notes": list(result.notes),
    }
