"""Learning curves as padded tensors, and BOIL's compression of them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from botorch_risk.core.curves import Curve
from botorch_risk.core.errors import InputError

MAX_POINTS = 40  # A longer curve is averaged over this many stretches.


def as_table(curves: Sequence[Curve], max_steps: float) -> Tensor:
    """The `3 x curves x points` steps, mean values and last values of stretches.

    Gaps are dropped, and a short curve is padded by repeating its end.
    """
    for number, curve in enumerate(curves):
        if not isinstance(curve, Curve) or math.isnan(curve.final):
            raise InputError(
                f"Curve {number} must be a Curve that ends on a finite value. End one "
                "that diverged on a bad outcome, or let RiskAverseOptimizer do so."
            )
        if not 0 < curve.steps[-1] <= max_steps:
            raise InputError(
                f"Curve {number} ends at step {curve.steps[-1]:g}, which is outside "
                f"(0, max_steps = {max_steps:g}]."
            )
    steps = np.concatenate([curve.steps for curve in curves])
    values = np.concatenate([curve.values for curve in curves])
    run = np.repeat(range(len(curves)), [len(curve.steps) for curve in curves])
    valid = np.isfinite(values) & (steps > 0)
    steps, values, count = steps[valid], values[valid], np.bincount(run[valid])[:, None]
    stretches = count.clip(max=MAX_POINTS)
    stretch = np.arange(stretches.max()).clip(max=stretches - 1)
    first = count.cumsum()[:, None] - count
    start, end = (first + (stretch + i) * count // stretches for i in (0, 1))
    starts, position = np.unique(start, return_inverse=True)
    means = np.add.reduceat(values, starts)[position.reshape(start.shape)] / (
        end - start
    )
    return torch.from_numpy(np.stack([steps[end - 1], means, values[end - 1]]))


def compress(times: Tensor, values: Tensor, midpoint: Tensor, growth: Tensor) -> Tensor:
    """At each point, the logistically weighted mean of the curve so far.

    A mean, where the paper has a sum, moves with the outcome's offset and so leaves
    every choice the same. `times` are shares of the full length, which the logistic
    function sees as running from -6 to 6. A point weighs as its stretch is long.
    """
    stretch = times.diff(prepend=torch.zeros_like(times[:, :1]))
    weight = stretch * ((growth * (12 * times - 6 - midpoint)).sigmoid() + 1e-30)
    # In torch's deterministic mode, CUDA has no cumsum of floats.
    so_far = weight.new_ones(weight.shape[-1], weight.shape[-1]).triu()
    return (weight * values) @ so_far / (weight @ so_far)
