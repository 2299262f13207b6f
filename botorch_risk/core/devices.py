"""Where the tuner computes."""

from __future__ import annotations

import copy
from typing import Any, TypeVar

import torch
from torch import Tensor

from botorch_risk.core.errors import InputError

T = TypeVar("T")

AUTO = "auto"
# With fewer configurations a suggestion's time goes on dispatching small operations,
# which a GPU does no faster. This figure is from CPU profiles, not from a GPU.
CUDA_PAYS_FROM = 400


def check_device(device: Any) -> str | None:
    """The name of a device that is present, "auto" or None."""
    if device is None or device == AUTO:
        return device
    try:
        parsed = torch.device(device)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"Unknown device {device!r}: {error}") from None
    if missing(parsed):
        raise InputError(
            f"The device {device!r} is not available here. Use 'auto' to take CUDA "
            "wherever it is found."
        )
    return str(parsed)


def missing(device: torch.device | str | None) -> bool:
    """Whether this names a CUDA device that this machine lacks."""
    if (
        device is None
        or device == AUTO
        or (parsed := torch.device(device)).type != "cuda"
    ):
        return False
    return (parsed.index or 0) >= torch.cuda.device_count()


def cuda_pays(configurations: int) -> bool:
    """Whether "auto" means CUDA for a study of this size."""
    return configurations >= CUDA_PAYS_FROM and torch.cuda.is_available()


def moved(holder: T, device: torch.device | str) -> T:
    """A shallow copy of an object, with the tensors among its attributes moved."""

    def move(value: Any) -> Any:
        if type(value) is dict:
            return {key: move(part) for key, part in value.items()}
        if type(value) is tuple:
            return tuple(map(move, value))
        return value.to(device) if isinstance(value, Tensor) else value

    result = copy.copy(holder)
    vars(result).update(move(vars(holder)))
    return result
