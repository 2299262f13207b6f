"""Upper confidence bounds on a risk-adjusted score, for batches of points."""

from __future__ import annotations

import math

import torch
from botorch.acquisition.acquisition import MCSamplerMixin
from botorch.sampling import MCSampler
from botorch.utils.transforms import concatenate_pending_points, t_batch_mode_transform
from torch import Tensor

from botorch_risk.acquisition.ucb import RiskUCB
from botorch_risk.core.risk import DEFAULT_RISK, MeanVariance, RiskMeasure
from botorch_risk.core.tensors import safe_sqrt
from botorch_risk.models import HeteroscedasticGP
from botorch_risk.models.posterior import gaussian_posterior


class qRiskUCB(RiskUCB, MCSamplerMixin):
    """`E[max_j score_j + (ucb_j - score_j) * sqrt(pi / 2) * |z_j|]` over a batch.

    `ucb` is `RiskUCB`, which this equals for one point. The `z` are standard normal
    with the correlation of the mean's posterior, as in the q-UCB of Wilson, Hutter
    and Deisenroth (2018), so a point near another one adds little.

    Args:
        model: A fitted model.
        risk: The risk measure.
        beta: The weight of exploration.
        maximize: Whether high outcomes are good.
        X_pending: `m x d` runs under way, which join every batch.
        sampler: Draws `z`; by default 512 Sobol samples.
    """

    def __init__(
        self,
        model: HeteroscedasticGP,
        risk: RiskMeasure = DEFAULT_RISK,
        beta: float = 2.0,
        maximize: bool = True,
        X_pending: Tensor | None = None,
        sampler: MCSampler | None = None,
    ) -> None:
        super().__init__(model, risk, beta, maximize, X_pending)
        MCSamplerMixin.__init__(self, sampler)

    @concatenate_pending_points
    @t_batch_mode_transform()  # type: ignore[arg-type]
    def forward(self, X: Tensor) -> Tensor:
        """Evaluate `batch x q x d` points, giving `batch` values."""
        belief = self.model.belief(X, self.risk, self.maximize)
        mean, covariance = self.model.mean_joint(X)
        sd = safe_sqrt(covariance.diagonal(dim1=-2, dim2=-1))
        correlation = covariance / sd[..., None] / sd[..., None, :]
        z = self.get_posterior_samples(
            gaussian_posterior(torch.zeros_like(mean), correlation, False, mean.dtype)
        ).squeeze(-1)
        score = belief.score
        bonus = (belief.bound(math.sqrt(self.beta)) - score) * math.sqrt(math.pi / 2)
        best = (score + bonus * z.abs()).amax(-1)
        return best.flatten(0, len(self.sample_shape) - 1).mean(0).to(X)


class qMeanVarianceUCB(qRiskUCB):
    """`MeanVarianceUCB` for batches and pending points; see `qRiskUCB`.

    Example:
        >>> acquisition = qMeanVarianceUCB(model, alpha=1.0, X_pending=running)
        >>> X, value = optimize_acqf(acquisition, bounds, 4, 10, 512)
    """

    def __init__(
        self,
        model: HeteroscedasticGP,
        alpha: float,
        beta: float = 2.0,
        maximize: bool = True,
        X_pending: Tensor | None = None,
        sampler: MCSampler | None = None,
    ) -> None:
        super().__init__(model, MeanVariance(alpha), beta, maximize, X_pending, sampler)
