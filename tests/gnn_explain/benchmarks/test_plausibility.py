import gzip
import json
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score
from typer.testing import CliRunner

from gnn_explain.benchmarks.plausibility import review_plausibility
from gnn_explain.benchmarks.reviews import build_word_index, read_reviews
from gnn_explain.cli.app import app
from gnn_explain.errors import InputError
from gnn_explain.metrics.agreement import compute_plausibility


@given(st.lists(st.tuples(st.integers(-3, 3), st.booleans()), min_size=1, max_size=30))
def test_auprc_equals_scikit_learns(tokens):
    scores, rationale = map(np.array, zip(*[*tokens, (0, True)], strict=True))
    assert compute_plausibility(scores, rationale)["auprc"] == pytest.approx(
        average_precision_score(rationale, scores)
    )


def test_token_f1_of_soft_and_hard_masks():
    rationale = np.array([True, True, False, False])
    assert compute_plausibility(np.array([0.9, 0.1, 0.5, 0.2]), rationale)["token_f1"] == 0.5
    assert compute_plausibility(np.array([1.0, 1.0, 1.0, 0.0]), rationale)["token_f1"] == 0.8


@pytest.fixture
def review_directory(tmp_path):
    """Reviews whose rationale is the single word that determines the label."""
    rng, docs = np.random.default_rng(0), {}
    for part, count in (("train", 160), ("test", 10)):
        lines = []
        for index in range(count):
            words, position = [f"w{n}" for n in rng.integers(20, size=12)], int(rng.integers(12))
            words[position] = ("awful", "superb")[index % 2]
            docs[name := f"{part}{index}"] = " ".join(["the", *words, ".\nx<script>alert(1)</script>"])
            spans = [[{"start_token": position + 1, "end_token": position + 2}]]
            lines.append(
                {"annotation_id": name, "classification": ("NEG", "POS")[index % 2], "evidences": spans}
            )
        (tmp_path / f"{part}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    with gzip.open(tmp_path / "docs.jsonl.gz", "wt") as file:
        file.writelines(json.dumps({"docid": name, "text": text}) + "\n" for name, text in docs.items())
    return tmp_path


def test_a_planted_rationale_is_found_and_the_page_keeps_text_as_text(review_directory):
    result = review_plausibility(
        review_directory, ["integrated_gradients"], html=review_directory / "page.html", epochs=6
    )
    assert list(result["models"]) == ["gcn", "gat", "appnp"]
    for model in result["models"].values():
        method_metrics, random_metrics = model["methods"].values()
        assert model["accuracy"] >= 0.9
        assert method_metrics["auprc"]["mean"] > 0.9 > 0.5 > random_metrics["auprc"]["mean"]
        assert method_metrics["comprehensiveness"]["mean"] > random_metrics["comprehensiveness"]["mean"] + 0.1
    page, tags = (review_directory / "page.html").read_text(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(page)
    assert tags.count("script") == 1 and '<mark class="human">awful</mark>' in page


def test_reviews_become_window_graphs_from_either_layout(review_directory):
    ((review, *_),) = read_reviews(review_directory, "test")
    assert review.nodes.tolist() == [*range(1, 13), 14]
    pairs = {(a, b) for a in range(13) for b in range(13) if 0 < abs(a - b) <= 2}
    assert set(map(tuple, review.to_graph({}).edge_index.T.tolist())) == pairs

    (review_directory / "docs").mkdir()
    for line in gzip.decompress((review_directory / "docs.jsonl.gz").read_bytes()).splitlines():
        (review_directory / "docs" / json.loads(line)["docid"]).write_text(json.loads(line)["text"])
    assert read_reviews(review_directory, "test")[0][0].tokens == review.tokens
    (review_directory / "test.jsonl").write_text('{"annotation_id": "test0"}')
    with pytest.raises(InputError, match=r"test\.jsonl is not in the ERASER format.*evidences"):
        read_reviews(review_directory, "test")
    with pytest.raises(InputError, match=r"has no val\.jsonl"):
        read_reviews(review_directory, "val")


def test_the_published_reviews_are_read(shared):
    (test,) = read_reviews(shared / "data/movie_reviews", "test")
    assert len(test) == 199 and "cheesy" in build_word_index(test)
    assert test[0].tokens[40:43] == ["i", "even", "giggled"] and test[0].rationale[40:43].all()


def test_the_command_replaces_another_page_only_with_overwrite(review_directory):
    page = review_directory / "page.html"
    page.write_text("notes")
    arguments = [
        "plausibility",
        str(review_directory),
        "--models",
        "GCN",
        "--methods",
        "gradcam",
        "--html",
        str(page),
    ]
    assert CliRunner().invoke(app, arguments).exit_code != 0
    assert page.read_text() == "notes"
    assert "comprehensiveness" in CliRunner().invoke(app, [*arguments, "--overwrite"]).stdout
    assert "awful" in page.read_text()
