"""Reference results computed by calling a model directly."""

import pytest
import torch


def assert_matches_deletion(result, compute_score, n_edges):
    """Check untied occlusion scores; `compute_score(keep)` is the model's score with only some edges."""
    with torch.no_grad():
        full = compute_score(torch.ones(n_edges, dtype=torch.bool))
        drops = torch.stack([full - compute_score(torch.arange(n_edges) != edge) for edge in range(n_edges)])
    assert result.prediction.score == pytest.approx(float(full), abs=1e-5)
    assert drops.any()
    torch.testing.assert_close(result.edge_mask, drops, atol=1e-5, rtol=0)
