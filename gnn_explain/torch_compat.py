"""Every use of a private torch attribute. Review this module when torch is upgraded."""

from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

__all__ = [
    "disable_subclass_dispatch",
    "discard_compiled_call",
    "tree_leaves",
    "tree_map",
    "tree_map_only",
    "unwrap_compiled_module",
    "was_mutated",
]


def disable_subclass_dispatch() -> AbstractContextManager[Any]:
    """Return a context in which `__torch_function__` of tensor subclasses is not called."""
    return torch._C.DisableTorchFunctionSubclass()


def was_mutated(tensor: Tensor) -> bool:
    """Return whether an in-place operation has written to `tensor` since its creation."""
    return tensor._version > 0


def unwrap_compiled_module(module: nn.Module) -> nn.Module:
    """Return the module inside a `torch.compile` wrapper, or `module` if it is not one."""
    wrapped = module._modules.get("_orig_mod")
    return module if wrapped is None else wrapped


def discard_compiled_call(module: nn.Module) -> None:
    """Undo `module.compile()`, whose compiled function is bound to the module that was compiled."""
    module._compiled_call_impl = None
