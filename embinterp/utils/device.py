"""Validation of torch devices."""

import math

import torch

from embinterp.errors import SettingsError


def resolve_device(name: str | torch.device) -> torch.device:
    """Return the device `name`, or raise a `SettingsError` that lists the available devices."""
    try:
        device = torch.device(name)
    except RuntimeError:
        raise SettingsError(f"{name!r} is not a device; use cpu, cuda or cuda:N") from None
    if device.type == "cpu":
        return device
    accelerator = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    available = (
        [f"{accelerator.type}:{i}" for i in range(torch.accelerator.device_count())] if accelerator else []
    )
    if f"{device.type}:{device.index or 0}" not in available:
        raise SettingsError(f"the device {name} is absent; torch here has {', '.join(['cpu', *available])}")
    return device


def get_free_memory(device: torch.device) -> float:
    """Return the bytes that torch can still allocate on a CUDA device, or infinity for other devices."""
    if device.type != "cuda":
        return math.inf
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached
