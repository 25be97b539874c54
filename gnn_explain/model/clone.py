"""Cloning of a model, so that hooks and replaced attributes never affect the user's object."""

from collections import OrderedDict
from functools import partial
from types import CellType, FunctionType, MethodType
from typing import Any

import torch
from torch import Tensor, nn

from gnn_explain.errors import InputError, UnsupportedError
from gnn_explain.model.precision import promote_dtype
from gnn_explain.torch_compat import discard_compiled_call, unwrap_compiled_module

_SCALAR_TYPES = {bool, int, float, str, type(None)}


def clone_model(model: nn.Module, device: torch.device | None = None) -> nn.Module:
    """Copy a model's modules, hooks and buffers in evaluation mode, with frozen views of its weights.

    `copy.deepcopy` would duplicate the weights, fail on a stored activation or an open file, and leave
    closures bound to the original's layers.
    """
    if not isinstance(model, nn.Module):
        raise InputError(f"model must be a torch.nn.Module, got {type(model).__name__}")
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise UnsupportedError(
            "a TorchScript model hides its layers: pass the model that it was compiled from"
        )
    clones: dict[int, Any] = {}
    module_ids = {id(module) for module in model.modules()}

    def clone_module(module: nn.Module) -> nn.Module:
        clone = clones[id(module)] = object.__new__(type(module))
        vars(clone).update({key: clone_value(value) for key, value in vars(module).items()}, training=False)
        discard_compiled_call(clone)
        for name, buffer in list(clone.named_buffers(recurse=False)):
            if not nn.parameter.is_lazy(buffer):
                setattr(clone, name, buffer.clone())
        if any(map(nn.parameter.is_lazy, (*clone.parameters(recurse=False), *clone.buffers(recurse=False)))):
            clone.register_forward_pre_hook(_reject_lazy_module, prepend=True)
        return clone

    def clone_value(value: Any) -> Any:
        value_type = type(value)
        if value_type in _SCALAR_TYPES:
            return value
        if isinstance(value, nn.Module):
            value = unwrap_compiled_module(value)
        if id(value) in clones:
            return clones[id(value)]
        if isinstance(value, nn.Module):
            return clone_module(value)
        if isinstance(value, Tensor) and not nn.parameter.is_lazy(value):
            # Autograd cannot use an inference tensor, so that one is copied.
            view = value.detach().to(device, promote_dtype(value.dtype), copy=value.is_inference())
            is_parameter = isinstance(value, nn.Parameter)
            return clones.setdefault(
                id(value), nn.Parameter(view, requires_grad=False) if is_parameter else view
            )
        if value_type in (dict, OrderedDict):
            return (
                value_type({key: clone_value(item) for key, item in value.items()}) if value else value_type()
            )
        if value_type in (list, tuple, set):
            return value_type(map(clone_value, value))
        if value_type is MethodType and isinstance(value.__self__, nn.Module):
            return MethodType(value.__func__, clone_value(value.__self__))
        if value_type is partial:
            return partial(clone_value(value.func), *clone_value(value.args), **clone_value(value.keywords))
        if value_type is FunctionType and value.__closure__:
            cells = tuple(map(rebind_cell, value.__closure__))
            function = FunctionType(value.__code__, value.__globals__, None, value.__defaults__, cells)
            function.__kwdefaults__ = value.__kwdefaults__
            vars(function).update(vars(value))
            return function
        return value

    def rebind_cell(cell: CellType) -> CellType:
        holds_module = cell != CellType() and id(cell.cell_contents) in module_ids
        return CellType(clone_value(cell.cell_contents)) if holds_module else cell

    return clone_value(model)


def _reject_lazy_module(module: nn.Module, _: Any) -> None:
    """Raise before a lazy layer initializes its weights, which would modify the user's model."""
    raise InputError(
        f"a lazy {type(module).__name__} has no weights yet: train the model, or load its weights"
    )
