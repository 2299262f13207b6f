"""A GPU that the CPU pretends to be, to count where a real one would be waited for.

Tensors that are sent to "cuda" stay in main memory, with a mark on their storage that
results inherit. Mixing marked and unmarked tensors raises, as it would on CUDA.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from botorch_risk.core import tensors
from botorch_risk.optim import local, search

GPU = torch.device("cuda", 0)
# On CUDA these read a result back: a number, a shape, or a code of success.
_READS = {
    *("_local_scalar_dense", "is_nonzero", "equal", "allclose", "isin", "bincount"),
    *("nonzero", "masked_select", "_unique2", "unique_dim", "unique_consecutive"),
    *("_linalg_check_errors", "_linalg_svd", "_linalg_eigh", "linalg_pinv"),
    "cholesky_inverse",
}
_FROM_DATA = {"tensor", "as_tensor", "new_tensor"}
_TAKE_EITHER = {"__set__", "_has_compatible_shallow_copy_type"}


def _tensors(*values: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def _on_gpu(tensor: Tensor) -> bool:
    return hasattr(tensor.untyped_storage(), "on_gpu")


def _placed(result: Any, on_gpu: bool) -> Any:
    for tensor in _tensors(result) if on_gpu else ():
        tensor.untyped_storage().on_gpu = True
    return result


class _Reads(TorchDispatchMode):
    """Notes the reads within one call, whose `host` arguments are free to read."""

    def __init__(self, gpu: PretendGPU, host: list[Tensor]) -> None:
        super().__init__()
        self._gpu, self._host = gpu, host

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.overloadpacket.__name__, kwargs or {}
        masked = name.startswith("index") and any(
            index.dtype == torch.bool for index in _tensors(args[1])
        )
        unsized = name == "repeat_interleave" and kwargs.get("output_size") is None
        free = args and any(args[0] is tensor for tensor in self._host)
        if (name in _READS or masked or unsized) and not free:
            self._gpu.wait(name)
        return func(*args, **kwargs)


class PretendGPU(TorchFunctionMode):
    """Sees every call into torch.

    Attributes:
        syncs: Each wait for the device, and the line of the package that caused it. A
            copy to the device counts too, unless it is `non_blocking`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.syncs: list[str] = []

    def wait(self, cause: str) -> None:
        frame = sys._getframe()
        while frame.f_back and "botorch_risk." not in frame.f_globals["__name__"]:
            frame = frame.f_back
        self.syncs.append(f"{cause} at {frame.f_globals['__name__']}:{frame.f_lineno}")

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, dict(kwargs or {})
        if name in ("to", "cpu"):
            return self._to(*args, **kwargs) if name == "to" else self._to(*args, "cpu")
        given = _tensors(args, kwargs)
        host = [tensor for tensor in given if not _on_gpu(tensor)]
        there = len(host) < len(given)
        if name == "__get__" and there and func.__self__.__name__ == "device":
            return GPU
        if name == "_parse_to" and there:  # From `Module.to(tensor)`.
            return GPU, *func(*args, **kwargs)[1:]
        if name in _TAKE_EITHER or not (there or kwargs.get("device")):
            return func(*args, **kwargs)
        if name in _FROM_DATA:
            device = kwargs.get("device") or GPU
            made = func(*args, **kwargs | {"device": "cpu"})
            return self._to(made, device)
        if kwargs.get("device"):
            there, kwargs["device"] = (
                torch.device(kwargs["device"]).type != "cpu",
                "cpu",
            )
            return _placed(func(*args, **kwargs), there)
        self._check(name, args, host)
        with _Reads(self, host):
            return _placed(func(*args, **kwargs), True)

    def _check(self, name: str, args: tuple, host: list[Tensor]) -> None:
        if name in ("__getitem__", "__setitem__") and _on_gpu(args[0]):
            index = args[1] if isinstance(args[1], tuple) else args[1:2]
            lists = [part for part in index if isinstance(part, list) and part]
            if lists or any(tensor.ndim and tensor.numel() for tensor in host):
                self.wait("upload")
        elif name == "tolist":
            self.wait(name)
        # A number on the host may be an operand, but not be joined to others.
        elif name in ("numpy", "__array__") or any(
            tensor.ndim or name in ("stack", "cat") for tensor in host
        ):
            raise RuntimeError(f"{name} mixes the CPU and the GPU.")

    def _to(self, tensor: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        copy = kwargs.pop("copy", False)
        device, dtype, non_blocking, _ = torch._C._nn._parse_to(*args, **kwargs)
        before = after = _on_gpu(tensor)
        if like := _tensors(args[:1]):
            after = _on_gpu(like[0])
        elif device is not None:
            after = device.type != "cpu"
        if before != after and tensor.numel() and (before or not non_blocking):
            self.wait("download" if before else "upload")
        result = tensor.to(dtype or tensor.dtype, copy=copy or before != after)
        return _placed(result, after)


@contextmanager
def pretend_gpu() -> Iterator[PretendGPU]:
    """Within it, the device "cuda" exists. Searches keep the size that a CPU's have."""
    tensors.constant.cache_clear()
    with (
        patch("torch.cuda.device_count", lambda: 1),
        patch.object(local, "_GPU_SAMPLES", local._CPU_SAMPLES),
        patch.object(search, "_GPU_EFFORT", search._CPU_EFFORT),
        PretendGPU() as gpu,
    ):
        try:
            yield gpu
        finally:
            tensors.constant.cache_clear()
