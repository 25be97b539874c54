"""A second torch device that computes on the CPU, but is as strict as a GPU.

Its tensors cannot be read by NumPy or mixed with the CPU's, and `cpu()` makes a copy. Importing this module
registers the device for the whole process.
"""

from functools import partial

import torch
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("fakegpu")
DEVICE = torch.device("fakegpu:0")

aten = torch.ops.aten
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}  # indices may be on the CPU
_COPYING = {aten._to_copy, aten.copy_}


class FakeDeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner):
        layout = {"strides": inner.stride(), "storage_offset": inner.storage_offset(), "dtype": inner.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, inner.shape, device=DEVICE, **layout)
        tensor.inner = inner
        return tensor

    def tolist(self):
        return self.inner.tolist()

    def __repr__(self):
        return f"FakeDeviceTensor({self.inner})"

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        result = _run_on_cpu(func, *args, **(kwargs or {}))
        is_inplace_view = torch.Tag.inplace_view in func.tags
        return return_and_correct_aliasing(func, args, kwargs or {}, result) if is_inplace_view else result


def _run_on_cpu(func, *args, **kwargs):
    tensors = [value for value in tree_leaves((args, kwargs)) if isinstance(value, torch.Tensor)]
    checked = [args[0], *args[2:3]] if func.overloadpacket in _INDEXING else tensors
    cpu_tensors = [value for value in checked if not isinstance(value, FakeDeviceTensor) and value.dim()]
    if cpu_tensors and func.overloadpacket not in _COPYING:
        raise RuntimeError(f"{func} got tensors on two devices")

    def unwrap_value(value):
        if isinstance(value, torch.device):
            return torch.device("cpu")
        return value.inner if isinstance(value, FakeDeviceTensor) else value

    inputs_by_id = {id(unwrap_value(value)): value for value in tensors}

    def wrap_value(value):
        if not isinstance(value, torch.Tensor):
            return value
        return (
            inputs_by_id[id(value)]
            if id(value) in inputs_by_id and func._schema.is_mutable
            else FakeDeviceTensor(value)
        )

    result = func(*tree_map(unwrap_value, args), **tree_map(unwrap_value, kwargs))
    return result if kwargs.get("device") == torch.device("cpu") else tree_map(wrap_value, result)


def _copy_from(source, destination, non_blocking=False):
    return _run_on_cpu(aten.copy_.default, destination, source)


# Factory functions have no `FakeDeviceTensor` to dispatch on.
_library = torch.library.Library("aten", "IMPL")
_library.impl("_copy_from", _copy_from, "PrivateUse1")
for _factory in (
    *(aten.empty.memory_format, aten.empty_strided.default),
    *(aten.arange.default, aten.arange.start, aten.arange.start_step, aten.eye.default),
):
    _library.impl(_factory, partial(_run_on_cpu, _factory), "PrivateUse1")
