import pytest

from embinterp.utils import batching


@pytest.fixture
def small_batches(monkeypatch):
    """Make a small graph take the code paths of a large one: many batches, and no cached masks."""
    monkeypatch.setattr(batching.iterate_batch_slices, "__defaults__", (100,))
    monkeypatch.setattr(batching.map_batches, "__defaults__", (1, 100))
    monkeypatch.setattr("embinterp.metrics.edge_importance._should_cache", lambda *_: False)
