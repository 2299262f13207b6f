"""Small operations on float64 tensors: reading users' numbers, finding rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from botorch_risk.core.devices import refuse_mps, sent
from botorch_risk.core.errors import InputError

# The entries of a strip of a matrix, which on a CPU stay in the cache. On a GPU, fewer
# launches are better.
_CPU_ENTRIES, _GPU_ENTRIES = 100_000, 2**25


def as_double(name: str, value: Any, device: torch.device | str | None) -> Tensor:
    """Copy `value` to a float64 tensor; with no `device`, a tensor keeps its own."""
    if device is None:
        device = value.device if isinstance(value, Tensor) else "cpu"
    refuse_mps(device)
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


def same_point(A: Tensor, B: Tensor, width: Tensor | float = 1.0) -> Tensor:
    """Whether `... x d` points are one configuration, in a box with sides of `width`.

    They are if they are equal up to float32 rounding. This is the only such rule.
    """
    rounding = (2e-7 * A.abs() + 1e-12 * width).clamp_max(1e-3 * width)
    return ((A - B).abs() <= rounding).all(-1)


def strips(like: Tensor, width: int) -> Iterator[slice]:
    """The rows of a tensor in even parts, for a matrix with so many columns."""
    n, most = len(like), _CPU_ENTRIES if like.device.type == "cpu" else _GPU_ENTRIES
    count = min(n * width // most + 1, max(n, 1))
    return (slice(n * i // count, n * (i + 1) // count) for i in range(count))


def find_rows(X: Tensor, rows: Tensor, bounds: Tensor | None = None) -> Tensor:
    """The position in `n x d` rows of each of `... x d` points, or -1.

    Both lie in a box with `bounds`, by default the unit cube.
    """
    if not len(rows):
        return torch.full(X.shape[:-1], -1, device=X.device)
    X, width = X.detach(), 1.0 if bounds is None else widths(bounds)
    U, V = (X, rows) if bounds is None else ((P - bounds[0]) / width for P in (X, rows))
    flat, half = U.reshape(-1, U.shape[-1]), V.square().sum(-1) / 2
    parts = (flat[part] for part in strips(flat, len(V)))
    nearest = torch.cat([(P @ V.T).sub_(half).max(-1).indices for P in parts])
    nearest = nearest.view(U.shape[:-1])
    return torch.where(same_point(X, rows[nearest], width), nearest, -1)


def distinct_rows(X: Tensor) -> tuple[Tensor, Tensor]:
    """`X.unique(dim=0, return_inverse=True)`, which copies each row by itself."""
    rows = X.detach().cpu().numpy()
    order = np.lexsort(rows.T[::-1])
    new = np.ones(len(rows), dtype=bool)
    new[1:] = (rows[order[1:]] != rows[order[:-1]]).any(-1)
    position = np.empty_like(order)
    position[order] = new.cumsum() - 1
    distinct, inverse = map(torch.from_numpy, (rows[order[new]], position))
    return sent(distinct, X.device), sent(inverse, X.device)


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
        return sent(torch.tensor(values, dtype=torch.float64, device="cpu"), device)
