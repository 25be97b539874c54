import pytest


@pytest.fixture
def write_file(tmp_path):
    """Write text or bytes to a file, exactly as given."""

    def write_file(content, name="input.txt"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture(scope="session")
def get_edge_weights():
    """A graph's edges as `{"a-b": weight}`, with each pair in sorted order."""

    def get_edge_weights(graph):
        pairs = ("-".join(sorted((graph.ids[u], graph.ids[v]))) for u, v in graph.edges)
        return dict(zip(pairs, graph.edge_weights.tolist(), strict=True))

    return get_edge_weights
