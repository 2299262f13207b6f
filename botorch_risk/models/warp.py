"""A monotone map from outcomes to the scale on which the GP works."""

from __future__ import annotations

from typing import Self

import torch
from torch import Tensor
from torch.nn import Module

from botorch_risk.core.tensors import standardisation
from botorch_risk.core.tuned import BEND

_STEEPEST = 40.0  # Keeps sinh finite at predictions far below any outcome.


class Warp(Module):
    """The identity, for standardised values that have no good or bad end."""

    def forward(self, y: Tensor) -> Tensor:
        """Outcomes on the warped scale."""
        return y

    def inverse(self, z: Tensor) -> Tensor:
        """The outcomes at values of the warped scale."""
        return z

    def over(self, y: Tensor) -> Self:
        """The warp for a model whose runs have these standardised outcomes."""
        return self


class LogTailWarp(Warp):
    """Linear among the usual outcomes, and logarithmic far beyond their bad end.

    With the quartile `q` at that end and `t = (y - q) / (BEND * (best - q))`, it is `t`
    on the good side of `q` and `asinh(t)` on the bad one, standardised. Losses that
    span decades then leave room for the differences between good configurations.

    Args:
        y: Standardised outcomes. Equal ones count once in the quartile, so that neither
            a floor nor a ceiling decides it.
        weight: How much each counts in standardising.
        sign: 1 if high outcomes are good, and else -1.
    """

    quartile: Tensor
    width: Tensor
    offset: Tensor
    scale: Tensor

    def __init__(self, y: Tensor, weight: Tensor, sign: int) -> None:
        super().__init__()
        values = (sign * y).unique()
        quartile = values[(len(values) - 1) // 4]
        width = BEND * (values[-1] - quartile)
        self.register_buffer("quartile", sign * quartile)
        self.register_buffer("width", sign * torch.where(width > 0, width, 1.0))
        offset, scale = standardisation(self._bend(y), weight)
        self.register_buffer("offset", offset)
        self.register_buffer("scale", sign * scale)

    def _bend(self, y: Tensor) -> Tensor:
        t = (y - self.quartile) / self.width
        return torch.where(t < 0, t.asinh(), t)

    def forward(self, y: Tensor) -> Tensor:
        return (self._bend(y) - self.offset) / self.scale

    def inverse(self, z: Tensor) -> Tensor:
        t = z * self.scale + self.offset
        return (t.clamp(-_STEEPEST, 0).sinh() + t.relu()) * self.width + self.quartile
