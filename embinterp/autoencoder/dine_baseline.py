"""The objective of the DINE paper (Piaggesi, Khosla, Panisson and Anand, 2024), as a baseline."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import linear, mse_loss

from embinterp.core.encoder import SigmoidEncoder
from embinterp.utils.device import resolve_device

_EPOCHS = 2000
_LEARNING_RATE = 0.1
_MAX_BATCH_SIZE = 32768
_EPSILON = 1e-30


def compute_size_loss(code: Tensor) -> Tensor:
    """Return `log D + sum(q log q)`, where `q` holds each column's fraction of the total of `code`."""
    sums = code.sum(dim=0) + _EPSILON
    fractions = sums / sums.sum()
    return math.log(len(fractions)) + (fractions * fractions.log()).sum()


def compute_orthogonality_loss(code: Tensor) -> Tensor:
    """Return the MSE between `G / ‖G‖` and `I / √D`, where `G[d, l] = s[d] s[l] (h[:, d] · h[:, l])`."""
    means = code.mean(dim=0)  # the scale of `s` cancels, and means cannot overflow
    gram = (code.T @ code) * means * means[:, None]
    identity = torch.eye(len(gram), device=code.device, dtype=code.dtype)
    return mse_loss(gram / (gram.norm() + _EPSILON), identity / math.sqrt(len(gram)))


def train_dine_baseline(
    vectors: NDArray[np.floating],
    n_dims: int,
    device_name: str,
    threads: int,
    rng: np.random.Generator,
    report_progress: Callable[[float], None],
) -> SigmoidEncoder:
    """Train a linear and sigmoid encoder with a linear decoder."""
    device = resolve_device(device_name)

    def initialize_layer(n_inputs: int, n_outputs: int) -> list[Tensor]:
        arrays = (
            rng.uniform(-1, 1, shape) / math.sqrt(n_inputs) for shape in [(n_outputs, n_inputs), (n_outputs,)]
        )
        return [
            torch.tensor(array, dtype=torch.float32, device=device, requires_grad=True) for array in arrays
        ]

    with _use_threads(threads), torch.inference_mode(False), torch.enable_grad():
        inputs = torch.tensor(np.asarray(vectors), dtype=torch.float32, device=device)
        encoder, decoder = (
            initialize_layer(inputs.shape[1], n_dims),
            initialize_layer(n_dims, inputs.shape[1]),
        )
        optimizer = torch.optim.Adam(encoder + decoder, _LEARNING_RATE)
        for epoch in range(_EPOCHS):
            is_sampled = len(inputs) > _MAX_BATCH_SIZE
            batch = inputs[rng.integers(len(inputs), size=_MAX_BATCH_SIZE)] if is_sampled else inputs
            code = linear(batch, *encoder).sigmoid()
            loss = (
                mse_loss(linear(code, *decoder), batch)
                + compute_size_loss(code)
                + compute_orthogonality_loss(code)
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            report_progress((epoch + 1) / _EPOCHS)
    weights, bias, decoder_weights, decoder_bias = (
        tensor.detach().cpu().numpy() for tensor in encoder + decoder
    )
    return SigmoidEncoder(weights=weights.T, bias=bias, decoder=decoder_weights.T, decoder_bias=decoder_bias)


@contextmanager
def _use_threads(count: int) -> Iterator[None]:
    previous_count = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)
