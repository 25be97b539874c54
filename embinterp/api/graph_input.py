"""Reading the input graph of an API call."""

import logging
from collections.abc import Mapping
from typing import Any

from embinterp.core.graph import Graph
from embinterp.read import read_graph

logger = logging.getLogger(__name__)


def read_and_log(source: Any, read_options: Mapping[str, Any]) -> Graph:
    """Call `read_graph`, and log the graph's summary."""
    graph = read_graph(source, **read_options)
    if logger.isEnabledFor(logging.INFO):  # the summary computes the connected components
        logger.info("Read %s", graph.describe())
    return graph
