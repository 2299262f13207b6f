"""Small operations on float64 tensors: reading users' numbers, finding rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from botorch_risk.core.errors import InputError


def as_double(name: str, value: Any, device: torch.device | str | None) -> Tensor:
    """Copy `value` to a float64 tensor; with no `device`, a tensor keeps its own."""
    if device is None:
        device = value.device if isinstance(value, Tensor) else "cpu"
    try:
        tensor = torch.as_tensor(value, dtype=torch.float64, device=device)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only: {error}") from None
    return tensor.detach().clone()


def as_bounds(value: Any, device: torch.device | str | None = None) -> Tensor:
    """Read and check `2 x d` bounds. Equal bounds fix a dimension."""
    bounds = as_double("bounds", value, device)
    if bounds.ndim != 2 or len(bounds) != 2 or not bounds.numel():
        raise InputError(
            "bounds must have shape 2 x d (lower row, upper row), "
            f"got {tuple(bounds.shape)}."
        )
    if not bounds.isfinite().all() or (bounds[0] > bounds[1]).any():
        raise InputError(
            f"bounds must be finite with lower <= upper, got {bounds.tolist()}."
        )
    return bounds


def widths(bounds: Tensor) -> Tensor:
    """The length of each side of a box; 1 for a fixed dimension."""
    width = bounds[1] - bounds[0]
    return torch.where(width > 0, width, 1.0)


def find_rows(U: Tensor, rows: Tensor) -> Tensor:
    """The position in `n x d` rows of each of `... x d` points, or -1.

    Both are in the unit cube, where points closer than 1e-7 count as the same.
    """
    if not len(rows):
        return torch.full(U.shape[:-1], -1, device=U.device)
    U = U.detach()
    nearest = (U @ rows.T).sub_(rows.square().sum(-1), alpha=0.5).max(-1).indices
    return torch.where((U - rows[nearest]).abs().amax(-1) < 1e-7, nearest, -1)


def safe_sqrt(value: Tensor) -> Tensor:
    """A square root whose gradient is finite at zero and below."""
    return value.clamp_min(1e-200).sqrt()


def standardisation(y: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """The weighted mean and sd of values; for equal ones, their size or 1 as the sd."""
    offset = weight @ y / weight.sum()
    spread = safe_sqrt(weight @ (y - offset).square() / weight.sum())
    size = y.detach().abs().amax()
    varies = (spread > 1e-13 * size) & (size > 0)
    return offset, torch.where(varies, spread, size + (size == 0))


def with_column(X: Tensor, values: Sequence[float]) -> Tensor:
    """`... x d` points, each followed by each of `m` values: `... x m x (d + 1)`."""
    shape = (*X.shape[:-1], len(values), -1)
    column = constant(tuple(values), X.device).to(X)[:, None]
    return torch.cat([X[..., None, :].expand(shape), column.expand(shape)], dim=-1)


@lru_cache(256)
def constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """Numbers as a shared float64 tensor, which is sent to each device only once."""
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=torch.float64, device=device)
