"""The choice between a full run and a short one, by gain for each unit of cost."""

from __future__ import annotations

import math

import torch
from botorch.utils.transforms import t_batch_mode_transform
from torch import Tensor

from botorch_risk.acquisition.cost import EffectiveCost
from botorch_risk.acquisition.improvement import LogRiskEI
from botorch_risk.core.errors import InputError, check_number
from botorch_risk.core.risk import DEFAULT_RISK, RiskMeasure
from botorch_risk.core.tensors import find_rows, with_column
from botorch_risk.models import HeteroscedasticGP


class LogRiskEIPerCost(LogRiskEI):
    """`LogRiskEI` less the log of the effective cost, at the better of two lengths.

    A short run gains `sqrt(rho_short / rho)` of what a full one does, where each `rho`
    is the share of the level's uncertainty that the run removes. Only a full run can
    claim a lead that is already expected, so a short one is valued as if that lead were
    a lag. It is offered where there has been no run, by a model with a `guide`.

    Args:
        model: A fitted model of the default form.
        cost: The effective cost at a configuration followed by a training length.
        best_score: As in `LogRiskEI`.
        lengths: The full length, and the short one if there is one.
        risk: The risk measure.
        maximize: Whether high outcomes are good.
        budget: The most that a run is expected to cost. A short run must leave room
            for the full one that it would lead to.
    """

    def __init__(
        self,
        model: HeteroscedasticGP,
        cost: EffectiveCost,
        best_score: float | Tensor,
        lengths: tuple[float, ...] = (1.0,),
        risk: RiskMeasure = DEFAULT_RISK,
        maximize: bool = True,
        budget: float = math.inf,
    ) -> None:
        super().__init__(model, best_score, risk, maximize)
        if len(lengths) not in (1, 2):
            raise InputError(f"Give a full length and perhaps a short one: {lengths}.")
        self.lengths = [check_number("A length", t, minimum=0) for t in lengths]
        self.cost, self.budget = cost, budget

    def by_length(self, X: Tensor) -> Tensor:
        """The `... x lengths` values at `... x d` points."""
        belief = self._expecting().score_belief(X, self.risk, self.maximize)
        lead, guide = belief.warped - self.warped_best, self.model.guide
        if len(self.lengths) == 1 or guide is None:
            gain = self.at(belief)[..., None]
        else:
            full, short = self._value(belief, torch.stack([lead, -lead.abs()]))
            share = (belief.screenable / belief.learnable).clamp(1e-30, 1)
            seen = torch.cat([guide.replicates.U, self.model.replicates.U])
            new = find_rows(guide._unit(X), seen) < 0
            short = torch.where(new, short + share.log() / 2, -math.inf)
            gain = torch.stack([full, short], dim=-1)
        return self.per_cost(X, gain)

    def per_cost(self, X: Tensor, gain: Tensor) -> Tensor:
        """The values of `... x lengths` log gains; -inf beyond the budget."""
        mean, sd = self.cost.moments(with_column(X, self.lengths[: gain.shape[-1]]))
        value = gain - self.cost.of(mean, sd).log()
        return torch.where(mean.cumsum(-1) <= self.budget, value, -math.inf)

    @t_batch_mode_transform(expected_q=1)  # type: ignore[arg-type]
    def forward(self, X: Tensor) -> Tensor:
        """Evaluate `batch x 1 x d` points, giving `batch` values."""
        return self.by_length(X.squeeze(-2)).max(-1).values.to(X)
