"""The expected improvement of a risk-adjusted score that one more run can reveal."""

from __future__ import annotations

import math

import torch
from botorch.utils.transforms import t_batch_mode_transform
from torch import Tensor

from botorch_risk.acquisition.base import RiskAcquisition
from botorch_risk.acquisition.log_ei import log_improvement
from botorch_risk.core.errors import check_number
from botorch_risk.core.risk import DEFAULT_RISK, RiskMeasure
from botorch_risk.core.tensors import constant
from botorch_risk.models import HeteroscedasticGP, ScoreBelief


class LogRiskEI(RiskAcquisition):
    """The log of `sqrt(rho) * (EI(2/3 sd) + rho^2 / 100 * EI(4 sd))`; Racing's search.

    `EI(s)` is the expected improvement over `best_score` of a normal score with
    standard deviation `s`, and `sd` is that of the score's posterior. `rho` is the
    share of the uncertainty that one more run removes, which weighs a replicate
    against a new point beside it. The wide term stands for the rare configuration
    that is far better than the model expects, and keeps the search from closing.
    With `c` pending runs at or around a point, its value is divided by `(1 + c)^3`:
    they may show that the model is wrong there.

    Args:
        model: A fitted model of the default form.
        best_score: The score to beat, as `score_belief` gives it: higher is better.
        risk: The risk measure.
        maximize: Whether high outcomes are good.
        X_pending: `m x d` runs under way, taken to come out as predicted.

    Example:
        >>> best = model.score_belief(train_X, risk).score.max()
        >>> x, value = optimize_acqf(LogRiskEI(model, best, risk), bounds, 1, 10, 512)
    """

    _log = True

    def __init__(
        self,
        model: HeteroscedasticGP,
        best_score: float | Tensor,
        risk: RiskMeasure = DEFAULT_RISK,
        maximize: bool = True,
        X_pending: Tensor | None = None,
    ) -> None:
        super().__init__(model, risk, maximize, X_pending)
        self.best_score = check_number("best_score", float(best_score))

    @t_batch_mode_transform(expected_q=1)  # type: ignore[arg-type]
    def forward(self, X: Tensor) -> Tensor:
        """Evaluate `batch x 1 x d` points, giving `batch` values."""
        belief = self._expecting().score_belief(X.squeeze(-2), self.risk, self.maximize)
        return self.at(belief).to(X)

    def at(self, belief: ScoreBelief) -> Tensor:
        """The value, given the belief at some points."""
        return self._value(belief, belief.score - self.best_score)

    def _value(self, belief: ScoreBelief, gain: Tensor) -> Tensor:
        """The value at an expected `gain`, which may have leading dimensions."""
        sd = belief.sd[..., None] * constant((2 / 3, 4), gain.device)
        narrow, wide = log_improvement(gain[..., None], sd).unbind(-1)
        log_rho = belief.learnable.log()
        both = torch.logaddexp(narrow, wide + 2 * log_rho - math.log(100))
        return both + log_rho / 2 - 3 * belief.crowding.log1p()
