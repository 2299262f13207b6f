"""Upper confidence bounds on a risk-adjusted score, for batches of points."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from botorch.acquisition.acquisition import MCSamplerMixin
from botorch.models.model import Model, ModelList
from botorch.sampling import MCSampler
from botorch.utils.objective import compute_smoothed_feasibility_indicator
from botorch.utils.transforms import concatenate_pending_points, t_batch_mode_transform
from torch import Tensor
from torch.nn import Module

from botorch_risk.acquisition.ucb import RiskUCB
from botorch_risk.core.errors import InputError, check_number
from botorch_risk.core.risk import DEFAULT_RISK, MeanVariance, RiskMeasure
from botorch_risk.core.tensors import safe_sqrt
from botorch_risk.models import MeanAndSpread
from botorch_risk.models.posterior import gaussian_posterior

Constraints = Sequence[Callable[[Tensor], Tensor]] | None
_PESSIMISM = 3.0  # In sd, of the score that an infeasible point is worth.


class qRiskUCB(RiskUCB, MCSamplerMixin):
    """`E[max_j score_j + (ucb_j - score_j) * sqrt(pi / 2) * |z_j|]` over a batch.

    `ucb` is `RiskUCB`, which this equals for one point. The `z` are standard normal
    with the correlation of the mean's posterior, as in the q-UCB of Wilson, Hutter
    and Deisenroth (2018), so a point near another one adds little.

    In a sample that breaks a constraint, a point is worth no more than the lowest
    pessimistic score of a visited configuration.

    Args:
        model: A fitted model. With `constraints`, it may be a `MeanAndSpread`, or a
            `ModelListGP` whose first model is that of the objective.
        risk: The risk measure.
        beta: The weight of exploration.
        maximize: Whether high outcomes are good.
        X_pending: `m x d` runs under way, which join every batch.
        sampler: Draws `z`; by default 512 Sobol samples.
        constraints: As in BoTorch, each maps `samples x batch x q x outputs` draws of
            the model's outputs to values that are at most 0 where it holds.
        eta: The width, in those values, over which a constraint is smoothed.
    """

    floor: Tensor

    def __init__(
        self,
        model: Model,
        risk: RiskMeasure = DEFAULT_RISK,
        beta: float = 2.0,
        maximize: bool = True,
        X_pending: Tensor | None = None,
        sampler: MCSampler | None = None,
        constraints: Constraints = None,
        eta: float = 1e-3,
    ) -> None:
        first = _objective_in(model) if constraints else model
        super().__init__(first, risk, beta, maximize, X_pending)  # type: ignore[arg-type]
        MCSamplerMixin.__init__(self, sampler)
        self.constraints, self.eta = list(constraints or ()), check_number("eta", eta)
        if eta <= 0 or not all(map(callable, self.constraints)):
            raise InputError("constraints must be functions, and eta above 0.")
        if constraints:
            self.outputs = model
            visited = self.model.train_inputs[0].unique(dim=0)
            belief = self.model.belief(visited, self.risk, self.maximize)
            self.register_buffer("floor", belief.bound(-_PESSIMISM).min())

    @concatenate_pending_points
    @t_batch_mode_transform()  # type: ignore[arg-type]
    def forward(self, X: Tensor) -> Tensor:
        """Evaluate `batch x q x d` points, giving `batch` values."""
        belief = self.model.belief(X, self.risk, self.maximize)
        score = belief.score
        bonus = (belief.bound(math.sqrt(self.beta)) - score) * math.sqrt(math.pi / 2)
        if self.constraints:
            z, feasible = self._constrained_draws(X)
            value = score + bonus * z.abs()
            value = value - (1 - feasible) * (value - self.floor).relu()
        else:
            value = score + bonus * self._draws(X).abs()
        return value.amax(-1).flatten(0, len(self.sample_shape) - 1).mean(0).to(X)

    def _draws(self, X: Tensor) -> Tensor:
        mean, covariance = self.model.mean_joint(X)
        sd = safe_sqrt(covariance.diagonal(dim1=-2, dim2=-1))
        correlation = covariance / sd[..., None] / sd[..., None, :]
        return self.get_posterior_samples(
            gaussian_posterior(torch.zeros_like(mean), correlation, False, mean.dtype)
        ).squeeze(-1)

    def _constrained_draws(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """`z`, and how far the constraints hold in the same draws of all outputs."""
        posterior: Any = self.outputs.posterior(X)
        draws = self.get_posterior_samples(posterior)
        z = (draws[..., 0] - posterior.mean[..., 0]) / posterior.variance[..., 0].sqrt()
        return z, compute_smoothed_feasibility_indicator(
            self.constraints, draws, self.eta, fat=True
        )


def _objective_in(model: Model) -> Module:
    """The model behind the first output."""
    first = model.models[0] if isinstance(model, ModelList) else model
    return first.model if isinstance(first, MeanAndSpread) else first


class qMeanVarianceUCB(qRiskUCB):
    """`MeanVarianceUCB` for batches and pending points; see `qRiskUCB`.

    Example:
        >>> acquisition = qMeanVarianceUCB(model, alpha=1.0, X_pending=running)
        >>> X, value = optimize_acqf(acquisition, bounds, 4, 10, 512)
    """

    def __init__(
        self,
        model: Model,
        alpha: float,
        beta: float = 2.0,
        maximize: bool = True,
        X_pending: Tensor | None = None,
        sampler: MCSampler | None = None,
        constraints: Constraints = None,
        eta: float = 1e-3,
    ) -> None:
        super().__init__(
            model,
            MeanVariance(alpha),
            beta,
            maximize,
            X_pending,
            sampler,
            constraints,
            eta,
        )
