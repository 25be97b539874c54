"""The Cora-ML example, run on the published data."""

import sys

from scripts.examples import cora_ml


def test_editing_the_top_words_changes_a_cora_ml_papers_topic(shared, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", "--data-directory", str(shared / "data")])
    cora_ml.main()
    output = capsys.readouterr().out
    assert "2741: Probabilistic_Methods" in output and "bayesian" in output.split("Against")[0]
    assert "predicted topic Probabilistic_Methods" not in output.splitlines()[-1]
