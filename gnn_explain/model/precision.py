"""Promotion of half precision to single, in which the effect of one edge exceeds the rounding error."""

from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from gnn_explain.torch_compat import tree_map_only


def promote_dtype(dtype: torch.dtype) -> torch.dtype:
    """Return float32 for a 16-bit floating-point `dtype`, and otherwise `dtype`."""
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


class NoHalfCasts(TorchFunctionMode):
    """Replaces a model's own casts to half precision with casts to single precision."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = tree_map_only(torch.dtype, promote_dtype, (args, kwargs or {}))
        return (Tensor.float if func in (Tensor.half, Tensor.bfloat16) else func)(*args, **kwargs)
