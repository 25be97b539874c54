"""The keyword arguments with which every public call configures its engine."""

from collections.abc import Mapping
from typing import Any, TypedDict, cast

import torch

from gnn_explain.errors import SettingsError
from gnn_explain.model.adapter import Forward


class EngineOptions(TypedDict, total=False):
    """How to run the model. None selects the default of each option.

    Attributes
    ----------
    forward
        `forward(model, data)`, for a model that cannot be called with attributes of `data` by name. The
        links to score are in `data.edge_label_index`.
    inputs
        Additional model arguments by name, treated as attributes of `data`. A value of None withholds the
        attribute of that name from the model.
    output
        One of `logits`, `log_probs`, `probs`, `binary_logits`, `binary_probs` and `regression`. By default,
        it is inferred from the model's output and the labels in `data`.
    hops
        The radius of the receptive field, for a model that has no `MessagePassing` layers to count.
    device
        The device to run on. By default, the model's device.
    """

    forward: Forward | None
    inputs: Mapping[str, Any] | None
    output: str | None
    hops: int | None
    device: str | torch.device | None


def split_engine_options(keywords: Mapping[str, Any]) -> tuple[EngineOptions, dict[str, Any]]:
    """Split `keywords` into the engine options and the remaining keywords."""
    options = {name: value for name, value in keywords.items() if name in EngineOptions.__optional_keys__}
    remaining = {name: value for name, value in keywords.items() if name not in options}
    return cast(EngineOptions, options), remaining


def check_engine_options(options: Mapping[str, Any]) -> None:
    """Raise `SettingsError` if `options` has an unknown key or an invalid `hops`."""
    if unknown_names := sorted(options.keys() - EngineOptions.__optional_keys__):
        valid_names = ", ".join(sorted(EngineOptions.__optional_keys__))
        raise SettingsError(f"unknown option {unknown_names[0]!r}; the engine options are {valid_names}")
    hops = options.get("hops")
    if hops is not None and not (isinstance(hops, int) and hops > 0):
        raise SettingsError(f"hops must be a positive integer, got {hops!r}")
