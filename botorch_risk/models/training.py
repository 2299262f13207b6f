"""Checking the training data of a model."""

from __future__ import annotations

import torch
from botorch.models.transforms import Normalize
from torch import Tensor

from botorch_risk.core.errors import InputError, UnsupportedError
from botorch_risk.core.log import MAX_CONFIGURATIONS
from botorch_risk.core.tensors import as_bounds


def check_inputs(name: str, X: Tensor) -> Tensor:
    """A copy of `runs x d` inputs, if they are valid."""
    if not (isinstance(X, Tensor) and X.is_floating_point()):
        raise InputError(f"{name} must be a floating-point tensor.")
    if X.ndim != 2 or not X.numel():
        raise InputError(
            f"{name} must have shape runs x d, not empty; got {tuple(X.shape)}."
        )
    if not X.isfinite().all():
        raise InputError(f"{name} must be finite.")
    return X.detach().clone()


def check_size(distinct: Tensor) -> None:
    """Refuse more distinct inputs than an exact GP can take."""
    if len(distinct) > MAX_CONFIGURATIONS:
        raise InputError(
            f"The limit is {MAX_CONFIGURATIONS} distinct configurations, "
            f"got {len(distinct)}."
        )


def check_training_data(
    X: Tensor,
    Y: Tensor,
    Yvar: Tensor | None,
    failed: Tensor | None = None,
    index: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Check and copy runs, and find their replicates.

    Returns:
        The distinct configurations, and for each run its row among them, its outcome
        and measurement variance (0 if unknown) in float64, and whether it failed.
    """
    X = check_inputs("train_X", X)
    if not isinstance(Y, Tensor):
        raise InputError("train_Y must be a tensor.")
    runs = len(X if index is None else index)
    Yvar = torch.zeros_like(Y) if Yvar is None else Yvar
    failed = torch.zeros_like(Y) if failed is None else failed
    for name, column in (("train_Y", Y), ("train_Yvar", Yvar), ("failed", failed)):
        if column.shape not in ((runs,), (runs, 1)):
            raise InputError(
                f"{name} must have shape {runs} x 1, got {tuple(column.shape)}."
            )
    y, known = (
        column.detach().to(X.device, torch.float64, copy=True).flatten()
        for column in (Y, Yvar)
    )
    if not (y.abs() < 1e60).all():
        raise InputError(
            "train_Y must be finite. Give failed runs a bad outcome, "
            "or let RiskAverseOptimizer do so."
        )
    if ((known < 0) | known.isinf()).any():
        raise InputError("train_Yvar must be finite and non-negative, or NaN.")
    if index is None:
        X, index = X.unique(dim=0, return_inverse=True)
    elif index.min() < 0 or index.max() >= len(X) or len(index.unique()) != len(X):
        raise InputError("index must name each row of train_X, and nothing else.")
    check_size(X)
    return (
        X,
        index,
        y,
        known.nan_to_num(),
        failed.flatten().to(X.device) != 0,
    )


def input_bounds(
    X: Tensor, bounds: Tensor | None, input_transform: Normalize | None
) -> Tensor:
    """The bounds that were given either way, or else those of the data."""
    if input_transform is not None:
        if type(input_transform) is not Normalize or bounds is not None:
            raise UnsupportedError(
                "The only input transform is a Normalize, in place of bounds. "
                "Apply others to the data beforehand."
            )
        if not input_transform.learn_bounds:
            bounds = input_transform.bounds
    if bounds is None:
        bounds = torch.stack([X.amin(0), X.amax(0)])
    return as_bounds(bounds, X.device)
