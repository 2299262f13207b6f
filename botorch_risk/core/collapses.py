"""Where failures, penalties and blow-ups lie among outcomes. Higher is better."""

from __future__ import annotations

import torch
from torch import Tensor

from botorch_risk.core.tuned import OFF_SCALE


def _range_on_scale(utilities: Tensor) -> tuple[Tensor, Tensor]:
    """The worst and the best of some outcomes, leaving out those off the scale.

    The scale ends at the first gap that dwarfs the span of all values above it. Those
    must be about half of the distinct values, and three, for their span to be a scale.
    """
    values = utilities.unique().flip(0)
    span = values[0] - values
    wide = span.diff() > OFF_SCALE * span[:-1]
    wide[: max(2, len(values) // 2 - 1)] = False
    return values[(wide.cumsum(0) == 0).sum()], values[0]


def _beyond(worst: Tensor, best: Tensor) -> Tensor:
    return worst - torch.where(best > worst, best - worst, worst.abs() + (worst == 0))


def failure_level(utilities: Tensor) -> Tensor:
    """As far below the worst outcome on the scale as the best lies above it."""
    return _beyond(*_range_on_scale(utilities))


def tamed(utilities: Tensor) -> Tensor:
    """Outcomes with those off the scale at the `failure_level`.

    Where they were, they would drown every other difference.
    """
    worst, best = _range_on_scale(utilities)
    return torch.where(utilities < worst, _beyond(worst, best), utilities)
