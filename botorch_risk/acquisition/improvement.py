"""The expected improvement of a risk-adjusted score that one more run can reveal."""

from __future__ import annotations

from botorch.utils.transforms import t_batch_mode_transform
from torch import Tensor

from botorch_risk.acquisition.base import RiskAcquisition
from botorch_risk.acquisition.log_ei import log_improvement
from botorch_risk.core.errors import check_number
from botorch_risk.core.risk import DEFAULT_RISK, RiskMeasure
from botorch_risk.core.tuned import CROWDING, DOUBT
from botorch_risk.models import HeteroscedasticGP, ScoreBelief


class LogRiskEI(RiskAcquisition):
    """The log of `rho * EI`, the worth of one more run; Racing's search.

    `EI` is the expected improvement over `best_score` on the model's warped scale, with
    the score's standard deviation widened by 60%. `rho` is the share of
    the uncertainty that one more run removes, which weighs a replicate against a new
    point beside it. With `c` pending runs at or around a point, its value is divided
    by `(1 + c)^3`: they may show that the model is wrong there.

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

    @property
    def warped_best(self) -> Tensor:
        """`best_score` on the model's warped scale."""
        best = self.model.scale.double().new_full((), self.best_score)
        return self.model.warped(best, self.maximize)

    @t_batch_mode_transform(expected_q=1)  # type: ignore[arg-type]
    def forward(self, X: Tensor) -> Tensor:
        """Evaluate `batch x 1 x d` points, giving `batch` values."""
        belief = self._expecting().score_belief(X.squeeze(-2), self.risk, self.maximize)
        return self.at(belief).to(X)

    def at(self, belief: ScoreBelief) -> Tensor:
        """The value, given the belief at some points."""
        return self._value(belief, belief.warped - self.warped_best)

    def _value(self, belief: ScoreBelief, lead: Tensor) -> Tensor:
        """The value at an expected `lead`, which may have leading dimensions."""
        improvement = log_improvement(lead, DOUBT * belief.warped_sd)
        crowded = CROWDING * belief.crowding.log1p()
        return improvement + belief.learnable.log() - crowded
