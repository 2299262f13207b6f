"""What a model believes about the score at some points."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from botorch_risk.core.risk import RiskMeasure


@dataclass(frozen=True)
class Belief:
    """Marginal posteriors of the mean and of the run-to-run variance.

    Higher is better here: when minimising, `mean` is that of the negated outcome.
    """

    risk: RiskMeasure
    mean: Tensor
    mean_sd: Tensor
    variance: Tensor
    variance_sd: Tensor
    shape: Tensor

    @property
    def score(self) -> Tensor:
        """The estimate of the score."""
        return self.bound(0.0)

    def bound(self, z: float) -> Tensor:
        """The score with both mean and variance `z` sd better (worse, if negative)."""
        return self.mean + z * self.mean_sd - self._penalty(z)

    def quantile(self, z: float) -> Tensor:
        """The score `z` sd from its estimate, taking both errors as independent."""
        from_variance = self._penalty(0.0) - self._penalty(z)
        distance = torch.hypot(z * self.mean_sd, from_variance)
        return self.score + (distance if z > 0 else -distance)

    def _penalty(self, z: float) -> Tensor:
        variance = (self.variance - z * self.variance_sd).clamp_min(0)
        return self.risk.penalty(variance, self.shape)
