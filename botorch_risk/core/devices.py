"""Where the tuner computes.

The log, masks, counts and summaries of runs stay on the *host*, the CPU. The device has
the models' linear algebra and the search, so that the host seldom waits for it.
"""

from __future__ import annotations

import copy
import time
from functools import cache
from typing import Any, Self, TypeVar

import torch
from torch import Tensor

from botorch_risk.core.errors import InputError

T = TypeVar("T")

AUTO = "auto"
# With fewer configurations a suggestion's time goes on dispatching small operations,
# which a GPU does no faster, so CUDA is not even started. This is from CPU profiles.
CUDA_PAYS_FROM = 400
_LARGEST_TRIAL = 1600  # Configurations; a larger trial would no longer be quick.
_WORTHWHILE = 1.5  # How much quicker the GPU must be, since training wants it too.
# Where CUDA or one of its libraries cannot allocate, torch raises a plain RuntimeError.
_FULL = ("out of memory", "ALLOC_FAILED")


def check_device(device: Any) -> str | None:
    """The name of a device that is present, "auto" or None."""
    if device is None or device == AUTO:
        return device
    try:
        parsed = torch.device(device)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"Unknown device {device!r}: {error}") from None
    refuse_mps(parsed)
    if missing(parsed):
        raise InputError(
            f"The device {device!r} is not available here. Use 'auto' to take CUDA "
            "wherever it is found."
        )
    return str(parsed)


def refuse_mps(device: torch.device | str) -> None:
    """Refuse Apple's GPU."""
    if torch.device(device).type == "mps":
        raise InputError(
            "The device 'mps' has no float64, which the models need. Use 'cpu' for "
            "the tuner and its tensors; your training may still use 'mps'."
        )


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
    if configurations < CUDA_PAYS_FROM or not torch.cuda.is_available():
        return False
    doublings = (configurations // CUDA_PAYS_FROM).bit_length() - 1
    return _cuda_is_quicker(min(CUDA_PAYS_FROM << doublings, _LARGEST_TRIAL))


def out_of_memory(error: RuntimeError) -> bool:
    """Whether an error says that a GPU is full."""
    said = any(words in str(error) for words in _FULL)
    return said or isinstance(error, torch.OutOfMemoryError)


@cache
def _cuda_is_quicker(size: int) -> bool:
    """Measured once: in float64, many a GPU is slower than its CPU."""
    try:
        return _WORTHWHILE * _trial_seconds(size, "cuda") < _trial_seconds(size, "cpu")
    except RuntimeError as error:
        if not out_of_memory(error):
            raise
        return False


def _trial_seconds(size: int, device: str) -> float:
    """The best of three times for work like a suggestion's; the first warms up."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        x = torch.linspace(0, 1, size, dtype=torch.float64, device=device)
        K = (x - x[:, None]).abs_().neg_().exp_()
        L = torch.linalg.cholesky(K + torch.ones_like(x).diag())
        y = torch.linalg.solve_triangular(L, K, upper=False).sum(0)
        for _ in range(1000):  # On a GPU, each small operation is a launch.
            y = y + x
        y.sum().item()
        times.append(time.perf_counter() - start)
    return min(times)


def sent(tensor: Tensor, device: torch.device | str) -> Tensor:
    """A tensor on a device. Only on the way to the host is that waited for."""
    return tensor.to(device, non_blocking=torch.device(device).type != "cpu")


def all_sent(value: Any, device: torch.device | str) -> Any:
    """`sent`, for every tensor and `Twinned` object in some dicts and tuples."""
    if type(value) is dict:
        return {key: all_sent(part, device) for key, part in value.items()}
    if type(value) is tuple:
        return tuple(all_sent(part, device) for part in value)
    if isinstance(value, Twinned):
        return value.to(device)
    return sent(value, device) if isinstance(value, Tensor) else value


def moved(holder: T, device: torch.device | str) -> T:
    """A shallow copy of an object, with the tensors among its attributes moved."""
    result = copy.copy(holder)
    vars(result).update(all_sent(vars(holder), device))
    return result


class Twinned:
    """An object of tensors that, on another device, keeps a twin on the host.

    The twin answers what Python must branch on, without a wait for the device.
    """

    device: torch.device

    @property
    def on_host(self) -> Self:
        """The object itself, or its twin."""
        if self.device.type == "cpu":
            return self
        if "_twin" not in vars(self):
            vars(self)["_twin"] = self._moved("cpu")
        return vars(self)["_twin"]

    def to(self, device: torch.device | str) -> Self:
        """A copy on another device."""
        result = self.on_host._moved(device)
        if result.device.type != "cpu":
            vars(result)["_twin"] = self.on_host
        return result

    def _moved(self, device: torch.device | str) -> Self:
        return moved(self, device)
