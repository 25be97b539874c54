"""Input size limits, as stated in `docs/embinterp/inputs.md`."""

from embinterp.errors import InputError

MAX_NODES = 100_000_000
MAX_EDGES = 500_000_000
MAX_BYTES = 16 << 30
MAX_LINE_LENGTH = 32 << 20
MAX_DEPTH = 200

# Above each threshold, the expanded or declared size must be proportional to the file's content.
EXPANSION_THRESHOLD = 256 << 20
MAX_EXPANSION = 200
NODE_THRESHOLD = 1_000_000
MAX_NODES_PER_EDGE = 20


def check_size(name: str, size: int, stored_size: int) -> None:
    """Raise `InputError` if `size` bytes of content are too many for a file of `stored_size` bytes."""
    if size > MAX_BYTES:
        raise InputError(f"{name}: larger than the limit of {MAX_BYTES >> 30} GiB")
    if size > max(EXPANSION_THRESHOLD, MAX_EXPANSION * stored_size):
        raise InputError(
            f"{name}: expands past the limit of {EXPANSION_THRESHOLD >> 20} MiB or {MAX_EXPANSION} times "
            "its size; if you trust it, store it uncompressed"
        )


def check_depth(name: str, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"{name}: nested deeper than the limit of {MAX_DEPTH} levels")


def check_counts(name: str, n_nodes: int, n_edges: int) -> None:
    for count, limit, noun in ((n_nodes, MAX_NODES, "nodes"), (n_edges, MAX_EDGES, "edges")):
        if count > limit:
            raise InputError(f"{name}: {count:,} {noun} are more than the limit of {limit:,}")


def check_declared_counts(name: str, n_nodes: int, n_edges: int) -> None:
    """Raise `InputError` if a declared `n_nodes` is too large, before any id is allocated."""
    check_counts(name, n_nodes, n_edges)
    if n_nodes > max(NODE_THRESHOLD, MAX_NODES_PER_EDGE * n_edges):
        raise InputError(
            f"{name}: declares {n_nodes:,} nodes for {n_edges:,} edges; "
            f"past {NODE_THRESHOLD:,} nodes, the limit is {MAX_NODES_PER_EDGE} for each edge"
        )
