"""The worth of one more run, for each unit of its cost."""

from __future__ import annotations

import math

import torch
from botorch.utils.transforms import t_batch_mode_transform
from torch import Tensor

from botorch_risk.acquisition.cost import EffectiveCost
from botorch_risk.acquisition.improvement import LogRiskEI
from botorch_risk.core.errors import check_number
from botorch_risk.core.risk import DEFAULT_RISK, RiskMeasure
from botorch_risk.core.tensors import with_column
from botorch_risk.models import HeteroscedasticGP


class LogRiskEIPerCost(LogRiskEI):
    """`LogRiskEI` less the log of the effective cost.

    Args:
        model: A fitted model of the default form.
        cost: The effective cost at a configuration followed by a training length.
        best_score: As in `LogRiskEI`.
        length: The training length at which costs are taken.
        risk: The risk measure.
        maximize: Whether high outcomes are good.
        budget: The most that a run is expected to cost.
    """

    def __init__(
        self,
        model: HeteroscedasticGP,
        cost: EffectiveCost,
        best_score: float | Tensor,
        length: float = 1.0,
        risk: RiskMeasure = DEFAULT_RISK,
        maximize: bool = True,
        budget: float = math.inf,
    ) -> None:
        super().__init__(model, best_score, risk, maximize)
        self.length = check_number("length", length, minimum=0)
        self.cost, self.budget = cost, budget

    def per_cost(self, X: Tensor, gain: Tensor) -> Tensor:
        """The values of log gains at `... x d` points; -inf beyond the budget."""
        mean, sd = self.cost.moments(with_column(X, [self.length]))
        value = gain - self.cost.of(mean, sd)[..., 0].log()
        return torch.where(mean[..., 0] <= self.budget, value, -math.inf)

    @t_batch_mode_transform(expected_q=1)  # type: ignore[arg-type]
    def forward(self, X: Tensor) -> Tensor:
        """Evaluate `batch x 1 x d` points, giving `batch` values."""
        return self.per_cost(X.squeeze(-2), super().forward(X)).to(X)
