"""Expectations over runs that are normal on the warped scale."""

from __future__ import annotations

import math

import numpy as np
from torch import Tensor

from botorch_risk.core.tensors import constant
from botorch_risk.models.warp import Warp

# A standard normal as 12 even steps, which reach far enough into the tail for CVaR.
_STEPS = np.linspace(-2.75, 2.75, 12)
_DENSITY = np.exp(-(_STEPS**2) / 2)
RUN_WEIGHTS = tuple(_DENSITY / _DENSITY.sum())
RUN_NODES = tuple(_STEPS / math.sqrt(_STEPS**2 @ RUN_WEIGHTS))


def unwarped(
    warp: Warp, level: Tensor, variance: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The mean of the outcomes, its slope in the level, and their variance.

    The slope is from Stein's lemma, `E[h'(z)] = E[h(z) (z - level)] / variance`.
    """
    nodes, weights = (constant(n, level.device) for n in (RUN_NODES, RUN_WEIGHTS))
    sd = variance.sqrt()
    y = warp.inverse(level[..., None] + sd[..., None] * nodes)
    mean = y @ weights
    deviation = y - mean[..., None]
    return mean, deviation @ (weights * nodes) / sd, deviation.square() @ weights
