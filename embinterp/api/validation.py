"""Checks, before any training, that the graph can fill the dimensions and the machine can hold them."""

from contextlib import suppress
from pathlib import Path

import psutil

from embinterp.core.graph import Graph
from embinterp.core.settings import MAX_AUTO_DIMS, Settings
from embinterp.errors import SettingsError

_LIBRARY_BYTES = 400e6
_BYTES_PER_EDGE = 130
_BYTES_PER_NODE = 200
_BASE_COPIES = 2  # with the context vectors, or later the normalized copy
_BATCH_BYTES_PER_DIMENSION = 1e6
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_dimension_count(graph: Graph, settings: Settings) -> None:
    """Raise `SettingsError` if `settings.dims` exceeds the number of linked nodes or of edges in `graph`."""
    n_nodes = int((graph.degrees > 0).sum())
    max_dims = max(2, min(n_nodes, graph.n_edges))
    if settings.dims != "auto" and settings.dims > max_dims and settings.objective != "rotation":
        raise SettingsError(
            f"a graph with {n_nodes:,} linked nodes and {graph.n_edges:,} edges can fill at most {max_dims} "
            f"dimensions, got dims={settings.dims}; try --dims auto"
        )


def check_memory(graph: Graph, base_dims: int, dims: int | str | None) -> None:
    """Raise `SettingsError` if the job would not fit in memory. `dims` is None without the autoencoder."""
    n_dims = min(MAX_AUTO_DIMS, graph.n_nodes) if isinstance(dims, str) else dims or 0
    input_bytes = 4 * graph.n_nodes * max(base_dims, 64) * _BASE_COPIES
    output_bytes = n_dims * (4 * graph.n_nodes + _BATCH_BYTES_PER_DIMENSION)
    graph_bytes = _BYTES_PER_EDGE * graph.n_edges + _BYTES_PER_NODE * graph.n_nodes
    required, available = _LIBRARY_BYTES + graph_bytes + input_bytes + output_bytes, get_available_memory()
    if required > available:
        option = "--dims" if output_bytes > input_bytes else "--base-dims"
        raise SettingsError(
            f"this job requires about {required / 1e9:.1f} GB of memory, but {available / 1e9:.1f} GB is "
            f"available; a smaller {option} would help"
        )


def get_available_memory() -> float:
    """Return the bytes that this process could grow to, within its container's limit and its own."""
    process = psutil.Process()
    usage = process.memory_info()
    limits = [psutil.virtual_memory().available + usage.rss]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    if hasattr(process, "rlimit") and (address_space := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        limits.append(address_space - usage.vms + usage.rss)
    return min(limits)
