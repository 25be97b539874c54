"""Time writing and opening both HTML reports. Requires playwright and chromium.

python -m scripts.benchmarks.pages [RUN ...]
    times each given run, then synthetic runs and 200 explanations on Cora
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from scipy import sparse

import embinterp
from embinterp.core.communities import Communities
from embinterp.core.dimension import Dimension
from embinterp.core.embedding import Embedding
from embinterp.core.graph import Graph
from embinterp.core.settings import Settings
from embinterp.metrics.summary import compute_fit_scores
from embinterp.present.report import render_report
from embinterp.storage.run_record import RunRecord

SYNTHETIC_SIZES = [(20_000, 100), (20_000, 2_000), (300_000, 256)]


def build_synthetic_run(n_nodes: int, n_dims: int) -> RunRecord:
    """Return a planted partition with 3.5 edges per node, 128 input dimensions and one-hot outputs."""
    rng, labels = np.random.default_rng(0), np.arange(n_nodes) % n_dims
    sources = rng.integers(n_nodes, size=int(3.5 * n_nodes))
    offsets = rng.integers(n_nodes, size=len(sources))
    targets = np.where(rng.random(len(sources)) < 0.85, offsets - offsets % n_dims + labels[sources], offsets)
    matrix = sparse.coo_array((np.ones(len(sources)), (sources, targets % n_nodes)), (n_nodes, n_nodes))
    graph = Graph.from_edges(
        list(map(str, range(n_nodes))), np.column_stack(sparse.triu(matrix + matrix.T, 1).coords)
    )
    inputs = (
        rng.standard_normal((n_nodes, 128), np.float32)
        + rng.standard_normal((n_dims, 128), np.float32)[labels]
    )
    outputs = np.zeros((n_nodes, n_dims), np.float32)
    outputs[np.arange(n_nodes), labels] = rng.uniform(0.5, 1, n_nodes)
    base, embedding = Embedding(graph.ids, inputs), Embedding(graph.ids, outputs)
    dimensions = [Dimension(f"d{column}", "community") for column in range(n_dims)]
    communities = Communities.from_labels(labels)
    scores, matches = compute_fit_scores(graph, base, embedding, communities, dimensions=dimensions)
    return RunRecord(
        graph, base, embedding, dimensions, communities, Settings(), scores, stored_matches=matches
    )


def iterate_cases(run_paths: list[Path]) -> Iterator[tuple[str, Callable[[], str]]]:
    for path in run_paths:
        yield str(path), embinterp.load(path).to_html
    for n_nodes, n_dims in SYNTHETIC_SIZES:
        yield (
            f"{n_nodes:,} nodes, {n_dims:,} dimensions",
            partial(render_report, build_synthetic_run(n_nodes, n_dims)),
        )

    from gnn_explain import explain
    from gnn_explain.benchmarks.cora import load_cora, train_gcn
    from gnn_explain.reporting import report

    data = load_cora()
    model, _ = train_gcn(data)
    results = explain(model, data, "integrated_gradients", nodes=range(200))
    yield "200 explanations", lambda: report(results, model=model, data=data).page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runs", type=Path, nargs="*")
    run_paths = parser.parse_args().runs
    print("| Page | MB | Write, s | Write, CPU s | Open, s |\n|---|--:|--:|--:|--:|")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as directory:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        path = Path(directory, "report.html")
        for name, render_html in iterate_cases(run_paths):
            start, cpu_start = time.perf_counter(), time.process_time()
            path.write_text(render_html(), encoding="utf-8")
            seconds = [time.perf_counter() - start, time.process_time() - cpu_start]
            page, start = browser.new_page(), time.perf_counter()
            page.goto(path.as_uri())
            page.wait_for_selector("figcaption *")
            page.evaluate(
                "new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)))"
            )
            seconds.append(time.perf_counter() - start)
            page.close()
            print(f"| {name} | {path.stat().st_size / 1e6:.1f} |", *(f"{value:.2f} |" for value in seconds))


if __name__ == "__main__":
    main()
