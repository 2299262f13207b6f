"""Checking and calling the GPyTorch modules that a user hands to a model."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from botorch.exceptions import BotorchError
from gpytorch.kernels import InducingPointKernel, Kernel
from gpytorch.means import Mean
from torch import Tensor
from torch.nn import Module

from botorch_risk.core.errors import InputError, UnsupportedError

M = TypeVar("M", bound=Module)


def working(module: M) -> M:
    """The module itself during a fit, and else a copy in float64 that is held still.

    A posterior is worked out without gradients, and then has none in the parameters.
    """
    if torch.is_grad_enabled():
        return module
    return copy.deepcopy(module).double().requires_grad_(False).eval()


def by_rows(function: Callable[[Tensor], Tensor], U: Tensor) -> Tensor:
    """Apply a function of `n x d` points to `... x d` points."""
    values = function(U.reshape(-1, U.shape[-1]))
    return values.reshape((*U.shape[:-1], *values.shape[1:]))


def check_kind(name: str, part: object, kind: type) -> None:
    """Refuse an argument that is no instance of a GPyTorch or BoTorch class."""
    if not isinstance(part, kind):
        raise InputError(
            f"{name} must be a {kind.__module__.partition('.')[0]} {kind.__name__}, "
            f"got {part!r:.80}."
        )


@contextmanager
def trying(name: str) -> Iterator[None]:
    """Name the argument in the error of a first call to it."""
    try:
        with torch.no_grad():
            yield
    except (BotorchError, IndexError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{name} does not fit this model: {error}") from error


def check_mean(mean: Mean, levels: list[int], like: Tensor) -> Mean:
    """Return a mean on the device and with the dtype of `like`, if it can serve."""
    check_kind("mean_module", mean, Mean)
    with trying("mean_module"):
        shape = working(mean).to(like.device)(_centres(3, levels, like)).shape
    if shape != (3,):
        raise UnsupportedError("mean_module must have one output and no batch shape.")
    return mean.to(like)


def check_kernel(kernel: Kernel, levels: list[int], like: Tensor) -> Kernel:
    """Return a kernel on the device and with the dtype of `like`, if it can serve."""
    check_kind("covar_module", kernel, Kernel)
    if any(isinstance(part, InducingPointKernel) for part in kernel.modules()):
        raise UnsupportedError("The GP is exact, so it takes no InducingPointKernel.")
    with trying("covar_module"):
        trial = working(kernel).to(like.device)
        shape = trial(_centres(3, levels, like)).to_dense().shape
    if shape != (3, 3):
        raise UnsupportedError("covar_module must have one output and no batch shape.")
    for dim, n in enumerate(levels):
        if n > 2 and not _alike(trial, _centres(n, levels, like), dim):
            raise InputError(
                f"covar_module takes the labels of input {dim} to have an order. Give "
                "that input to an EffectsKernel or to BoTorch's CategoricalKernel."
            )
    with trying("covar_module"):  # Some draw their random features at the first call.
        kernel.to(like)(_centres(3, levels, like).to(like)).to_dense()
    return kernel


def _centres(n: int, levels: list[int], like: Tensor) -> Tensor:
    return like.new_full((n, len(levels)), 0.5, dtype=torch.float64)


def _alike(kernel: Kernel, U: Tensor, dim: int) -> bool:
    """Whether the first of `len(U)` labels is as close to the next as to the last."""
    U[:, dim] = torch.linspace(0, 1, len(U), dtype=U.dtype, device=U.device)
    others = kernel(U[:1], U[1:]).to_dense()[0]
    return torch.allclose(others, others[:1])
