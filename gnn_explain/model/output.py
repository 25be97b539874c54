"""Interpretation of a model's output as class scores or regression values."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from gnn_explain.errors import SettingsError

KINDS = ("logits", "log_probs", "probs", "binary_logits", "binary_probs", "regression")


@dataclass(frozen=True)
class OutputInterpreter:
    """Converts outputs of shape (rows, columns) to classes and probabilities.

    The `binary` types treat each column independently: one column gives the classes 0 and 1, and several
    give one label each. In regression, a label is the index of an output column.
    """

    kind: str

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise SettingsError(f"output must be one of {', '.join(KINDS)}, got {self.kind!r}")

    @property
    def regression(self) -> bool:
        return self.kind == "regression"

    def compute_log_scores(self, output: Tensor) -> Tensor:
        """Return the log-probability of every class; in regression, `output`."""
        if self.kind in ("logits", "log_probs"):  # Confident logits can be mistaken for log-probabilities.
            return output.log_softmax(1)
        if self.regression:
            return output
        if self.kind != "probs" and output.shape[1] == 1:
            output = torch.cat([-output if self.kind == "binary_logits" else 1 - output, output], 1)
        if self.kind == "binary_logits":
            return functional.logsigmoid(output)
        return output.clamp(min=torch.finfo(output.dtype).tiny).log()

    def compute_scores(self, output: Tensor) -> Tensor:
        """Return the probability of every class; in regression, `output`."""
        return output if self.regression else self.compute_log_scores(output).exp()

    def predict_labels(self, output: Tensor) -> Tensor:
        """Return the predicted class of each row."""
        classes = self.compute_log_scores(output).argmax(1)
        return torch.zeros_like(classes) if self.regression else classes

    def are_close(self, output: Tensor, reference: Tensor, tolerance_factor: float = 1) -> Tensor:
        """Return which rows of two outputs are equal up to rounding error."""
        if self.kind in ("probs", "binary_probs"):  # Saturated probabilities would hide a difference.
            output, reference = (values.clamp(min=1e-30).log() for values in (output, reference))
        tolerance = tolerance_factor * (1e-10 if output.dtype == torch.float64 else 1e-5)
        scale = reference.abs().amax(1) + (0.01 if self.regression else 1)
        return (output - reference).abs().amax(1) <= tolerance * scale


def sums_to_one(rows: Tensor) -> bool:
    """Return whether every row sums to 1."""
    return bool(((rows.sum(1) - 1).abs() < 1e-4).all())


def infer_output_interpreter(
    output: Tensor, *, has_sigmoid: bool, y: Any, is_link: bool
) -> OutputInterpreter:
    """Infer the output type from its values, from whether a sigmoid produced it, and from the labels `y`.

    A single unlabeled column is a regression value, or a logit for links. Floating-point labels that are all
    0, all 1 or all NaN may be placeholders, and count as no labels.
    """
    n_columns = output.shape[1]
    if n_columns > 1 and (output >= 0).all() and sums_to_one(output):
        return OutputInterpreter("probs")
    if n_columns > 1 and output.max() <= 0 and sums_to_one(output.exp()):
        return OutputInterpreter("log_probs")
    binary = OutputInterpreter("binary_probs" if has_sigmoid else "binary_logits")
    unlabeled = binary if has_sigmoid or (is_link and n_columns == 1) else OutputInterpreter("regression")
    has_label_per_column = isinstance(y, Tensor) and y.dim() > 1 and y.shape[1:].numel() == n_columns
    if n_columns > 1 and not (has_label_per_column and not sums_to_one(y.flatten(1))):
        return binary if has_sigmoid else OutputInterpreter("logits")
    if not isinstance(y, Tensor):
        return unlabeled
    values = set(y[y.isfinite() & ((y >= 0) | y.is_floating_point())].unique()[:3].tolist())
    if not (values <= {0, 1} or values <= {-1, 1}):
        return OutputInterpreter("regression")
    return binary if len(values) == 2 or not y.is_floating_point() else unlabeled


class SigmoidDetector(TorchFunctionMode):
    """Records the result of the last sigmoid in a forward pass."""

    def __init__(self) -> None:
        super().__init__()
        self._last_result: Tensor | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if getattr(func, "__name__", "") in ("sigmoid", "sigmoid_", "special_expit"):
            self._last_result = result
        return result

    def has_produced(self, output: Tensor) -> bool:
        """Return whether the values of `output` come from the last sigmoid."""
        result = self._last_result
        return result is not None and bool(torch.isin(output.flatten()[:16], result).all())
