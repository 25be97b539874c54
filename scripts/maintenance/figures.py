"""Draw the images of the manual, and print the table of Cora-ML's dimensions.

python -m scripts.maintenance.figures ring docs/images/ring-of-cliques.png
python -m scripts.maintenance.figures report docs/images/report.png
python -m scripts.maintenance.figures gnn-report docs/images/gnn-report.png
    both reports require playwright and chromium
python -m scripts.maintenance.figures gnn-demo docs/images/gnn-demo.png
python -m scripts.maintenance.figures topics cora_ml.npz
    the file of Bojchevski and Günnemann
"""

import argparse
import io
import shutil
from pathlib import Path

from matplotlib.axes import Axes
from PIL import Image

import embinterp
import gnn_explain
from gnn_explain.benchmarks.cora import load_cora, train_gcn


def save_ring_figure(path: Path) -> None:
    """Draw a ring of 4 cliques in 4 dimensions, with DeepWalk above and the output below."""
    figure = embinterp.fit("ring-of-cliques", dims=4, base_dims=4, threads=1).plot("importance")
    figure.savefig(image := io.BytesIO(), format="png", dpi=140)
    _save_quantized(image, path)


def plot_cora_graph(ax: Axes) -> None:
    """Draw Cora, colored by topic."""
    embinterp.fit("cora", threads=1).plot_graph(ax=ax)


def save_run_report(path: Path) -> None:
    _save_screenshot(embinterp.fit("cora", threads=1).to_html(), path)


def save_explanation_report(path: Path) -> None:
    data = load_cora()
    model, _ = train_gcn(data)
    results = gnn_explain.explain(model, data, nodes=range(10, 22))
    _save_screenshot(gnn_explain.report(results, model=model, data=data).page, path)


def save_explanation_plot(path: Path) -> None:
    data = load_cora()
    [result] = gnn_explain.explain(train_gcn(data)[0], data, nodes=[10])
    result.plot(class_names=data.class_names).savefig(image := io.BytesIO(), format="png", dpi=130)
    _save_quantized(image, path)


def print_cora_ml_topics(path: Path) -> None:
    """Fit the citations of Cora-ML, then name the largest dimensions by the words of their papers."""
    result = embinterp.fit(path, threads=1).inspect(communities=path, attributes=path)
    rows = [row for row in result["dimensions"] if row["community"]]
    print("| Dimension | Papers | Enriched words | Best topic | Precision |\n|---|--:|---|---|--:|")
    for row in sorted(rows, key=lambda row: -row["size"])[:12]:
        words, topic = ", ".join(row["attributes"]), row["community"].split("/")[-1].replace("_", " ")
        print(f"| {row['dimension']} | {row['size']} | {words} | {topic} | {row['precision']:.2f} |")


def _save_screenshot(html: str, path: Path) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_content(html)
        page.wait_for_selector("figcaption *")
        page.evaluate("new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)))")
        screenshot = page.screenshot()
    _save_quantized(io.BytesIO(screenshot), path)


def _save_quantized(image: io.BytesIO, path: Path) -> None:
    quantized = Image.open(image).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1)
    quantized.save(path, optimize=True)


def main() -> None:
    commands = {
        "ring": save_ring_figure,
        "report": save_run_report,
        "gnn-report": save_explanation_report,
        "gnn-demo": save_explanation_plot,
        "topics": print_cora_ml_topics,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=commands)
    parser.add_argument("path", type=Path)
    options = parser.parse_args()
    commands[options.command](options.path)


if __name__ == "__main__":
    main()
