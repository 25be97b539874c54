"""The argument parser, training loop and report of the case studies."""

import argparse
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch_geometric.data import Batch

from embinterp.utils.output_file import create_output_file
from gnn_explain.plots.retention import PANELS, overview_plot
from scripts.data_directory import add_data_directory_option

SEED_COUNT = 5
"""The number of GraphMask fits over which stability is measured."""


def create_parser(description: str | None, default_output: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    add_data_directory_option(parser)
    parser.add_argument(
        "--out", type=Path, default=Path(default_output), help="the output directory (%(default)s)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace tables that have different content")
    parser.add_argument("--seed", type=int, default=0)
    return parser


def train_model(model: Any, batches: Sequence[Batch], epochs: int, lr: float) -> None:
    """Fit `model.compute_logits(batch)` to `batch.y`, and leave the model in evaluation mode."""
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, lr, epochs * len(batches))
    for _ in range(epochs):
        for index in torch.randperm(len(batches)).tolist():
            torch.nn.functional.cross_entropy(
                model.compute_logits(batches[index]), batches[index].y
            ).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
    model.eval()


def write_report(title: str, tables: Mapping[str, pd.DataFrame], stem: Path, overwrite: bool) -> None:
    """Print the head of each table, and write them all as JSON, with a figure."""
    print(f"\n== {title}")
    for name, table in tables.items():
        top_rows = table.nlargest(12, "kept") if name == "retention" and len(table) > 12 else table.head(12)
        print(f"\n{name}\n{top_rows.to_string(index=False, float_format='{:.3f}'.format)}", flush=True)
    stem.parent.mkdir(parents=True, exist_ok=True)
    records = {name: json.loads(table.to_json(orient="records")) for name, table in tables.items()}
    with create_output_file(stem.with_suffix(".json"), overwrite) as path:
        path.write_text(json.dumps({"title": title, **records}, indent=1), encoding="utf-8")
    figure = overview_plot({name: tables[name] for name in PANELS if name in tables}, title)
    figure.savefig(stem.with_suffix(".png"), dpi=110)
    print(f"\nWrote {stem}.json and {stem}.png")
