"""The scalar function of the model's output that attribution methods decompose."""

from collections.abc import Callable

import torch
from torch import Tensor

from gnn_explain.engine.batch import Batch
from gnn_explain.model.output import OutputInterpreter

_SATURATED_LOG_ODDS = 16.0  # the probability rounds to 1 in float32
_SOFTENED_LOG_ODDS = 5.0


def compute_log_odds(interpreter: OutputInterpreter, output: Tensor, labels: Tensor) -> Tensor:
    """Return `log(p / (1 - p))` of each row's class in float64; in regression, the output column `labels`.

    `1 - p` comes from the other classes' outputs, so the result keeps its precision where `p` rounds to 1.
    """
    columns = labels[:, None]
    if interpreter.regression:
        return output.double().gather(1, columns)[:, 0]
    if interpreter.kind.startswith("binary"):
        logits = output.double()
        if interpreter.kind == "binary_probs":
            logits = logits.logit(torch.finfo(output.dtype).eps / 2)
        return logits[:, 0] * (2 * labels - 1) if output.shape[1] == 1 else logits.gather(1, columns)[:, 0]
    if interpreter.kind == "probs":
        output = output.clamp(min=torch.finfo(output.dtype).tiny).double().log()
    logits = output.double().clamp(min=torch.finfo(torch.float32).min)
    return logits.gather(1, columns)[:, 0] - logits.scatter(1, columns, -torch.inf).logsumexp(1)


def compute_values(interpreter: OutputInterpreter, output: Tensor, labels: Tensor, score: str) -> Tensor:
    """Return each row's `probability`, `log_odds` or raw `output` for its class, in float64.

    In regression, every `score` is the predicted value.
    """
    if score == "output" and not interpreter.kind.startswith("binary"):
        return output.double().gather(1, labels[:, None])[:, 0]
    if score == "output":
        single_column = output.shape[1] == 1
        output = output.double()
        return output[:, 0] * (2 * labels - 1) if single_column else output.gather(1, labels[:, None])[:, 0]
    log_odds = compute_log_odds(interpreter, output, labels)
    return log_odds.sigmoid() if score == "probability" and not interpreter.regression else log_odds


def create_prediction_loss(batch: Batch) -> Callable[[Tensor], Tensor]:
    """Return `batch.compute_loss`, with a temperature for each instance whose loss would have no gradient."""
    interpreter = batch.runner.output_interpreter
    log_odds = compute_log_odds(interpreter, batch.outputs, batch.labels)
    is_saturated = log_odds > _SATURATED_LOG_ODDS
    if interpreter.regression or not is_saturated.any():
        return batch.compute_loss
    temperatures = torch.where(is_saturated, log_odds / _SOFTENED_LOG_ODDS, 1)
    return lambda output: (
        -torch.nn.functional.logsigmoid(compute_log_odds(interpreter, output, batch.labels) / temperatures)
    )
