"""The model that a command analyzes: a reference model that it trains, or the user's own."""

from pathlib import Path
from typing import Any

from torch import nn

from gnn_explain.benchmarks import get_benchmark, list_benchmark_names
from gnn_explain.benchmarks.cora import load_cora, train_gcn
from gnn_explain.errors import SettingsError, UnknownNameError
from gnn_explain.model_loading import load_model_and_data


def load_model_source(
    source: str, weights: Path | None, data: str | None, seed: int
) -> tuple[nn.Module, Any]:
    """Return the model and data of `module:factory`, `cora`, or a benchmark with its files in `data`."""
    if ":" in source:
        return load_model_and_data(source, weights, data)
    names = ["cora", *list_benchmark_names()]
    if (name := source.lower().replace("_", "-")) not in names:
        raise UnknownNameError(f"{source!r} is neither a MODULE:FACTORY nor one of {', '.join(names)}")
    if weights is not None:
        raise SettingsError(f"{source} is trained by this command; weights apply only to a MODULE:FACTORY")
    if name == "cora":
        cora = load_cora()
        return train_gcn(cora, seed)[0], cora
    trial = get_benchmark(name).prepare(seed, None if data is None else Path(data))
    return trial.model, trial.data
