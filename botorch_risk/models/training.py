"""Checking the training data of a model."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from botorch.models.transforms import ChainedInputTransform, Normalize
from torch import Tensor

from botorch_risk.core.devices import refuse_mps
from botorch_risk.core.errors import InputError
from botorch_risk.core.log import MAX_CONFIGURATIONS
from botorch_risk.core.tensors import as_bounds


def check_inputs(name: str, X: Tensor) -> Tensor:
    """A copy of `runs x d` inputs, if they are valid."""
    if not (isinstance(X, Tensor) and X.is_floating_point()):
        raise InputError(f"{name} must be a floating-point tensor.")
    refuse_mps(X.device)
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


def check_labels(X: Tensor, bounds: Tensor, categorical: Sequence[int]) -> None:
    """Refuse labels that rounding would mix up."""
    for dim in categorical:
        label = X[:, dim] - bounds[0, dim]
        if (label - label.round()).abs().max() > 1e-3 and label.min() < label.max():
            raise InputError(
                f"Input {dim} is categorical, so its labels must be whole numbers, "
                "counted from its lower bound."
            )


def check_tasks(tasks: Tensor, runs: int) -> None:
    """Refuse what does not name one of several tasks for each run."""
    if not (
        isinstance(tasks, Tensor)
        and tasks.shape[:-1] == (runs,)
        and tasks.shape[1] > 1
        and ((tasks == 0) | (tasks == 1)).all()
        and (tasks.sum(-1) == 1).all()
    ):
        raise InputError(
            f"tasks must have shape {runs} x tasks, for two or more, with one-hot rows."
        )


def input_bounds(X: Tensor, bounds: Tensor | None) -> Tensor:
    """The bounds that were given, or else those of the data."""
    if bounds is None:
        bounds = torch.stack([X.amin(0), X.amax(0)])
    return as_bounds(bounds, X.device)


def bounds_in(transform: object, bounds: Tensor | None) -> Tensor | None:
    """`bounds`, or those of a `Normalize` of all inputs that starts a transform."""
    while isinstance(transform, ChainedInputTransform):
        transform = next(iter(transform.values()), None)
    if (
        not isinstance(transform, Normalize)
        or transform.learn_bounds
        or transform.reverse
        or transform.batch_shape
    ):
        return bounds
    d, indices = transform.get_init_args()["d"], getattr(transform, "indices", None)
    if indices is not None and indices.tolist() != list(range(d)):
        return bounds
    own = transform.bounds + (transform.center - 0.5) * transform.ranges
    if bounds is not None:
        given = as_bounds(bounds, own.device).to(own)
        if given.shape != own.shape or not torch.allclose(given, own):
            raise InputError("The bounds of the Normalize differ from `bounds`.")
    return own if bounds is None else bounds
