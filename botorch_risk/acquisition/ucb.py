"""Upper confidence bounds on a risk-adjusted score, one point at a time."""

from __future__ import annotations

import math

from botorch.utils.transforms import t_batch_mode_transform
from torch import Tensor

from botorch_risk.acquisition.base import RiskAcquisition
from botorch_risk.core.errors import check_number
from botorch_risk.core.risk import DEFAULT_RISK, MeanVariance, RiskMeasure
from botorch_risk.models import HeteroscedasticGP


class RiskUCB(RiskAcquisition):
    """The optimistic score, `ucb_f - penalty(max(lcb_v, 0))`.

    Bounds are the posterior mean plus or minus `sqrt(beta)` sd, as in BoTorch's
    `UpperConfidenceBound`. When minimising, f is the negated outcome, so that higher
    values are better either way.

    Args:
        model: A fitted model.
        risk: The risk measure.
        beta: The weight of exploration.
        maximize: Whether high outcomes are good.
        X_pending: `m x d` runs under way, taken to come out as predicted.

    Example:
        >>> acquisition = RiskUCB(model, risk=MeanDownside(1.0), beta=2.0)
        >>> x, value = optimize_acqf(acquisition, bounds, 1, 10, 512)
    """

    def __init__(
        self,
        model: HeteroscedasticGP,
        risk: RiskMeasure = DEFAULT_RISK,
        beta: float = 2.0,
        maximize: bool = True,
        X_pending: Tensor | None = None,
    ) -> None:
        super().__init__(model, risk, maximize, X_pending)
        self.beta = check_number("beta", beta, minimum=0)

    @t_batch_mode_transform(expected_q=1)  # type: ignore[arg-type]
    def forward(self, X: Tensor) -> Tensor:
        """Evaluate `batch x 1 x d` points, giving `batch` values."""
        belief = self._expecting().belief(X.squeeze(-2), self.risk, self.maximize)
        return belief.bound(math.sqrt(self.beta)).to(X)


class MeanVarianceUCB(RiskUCB):
    """RAHBO's acquisition, `ucb_f - alpha * max(lcb_v, 0)`; see `RiskUCB`.

    `alpha` has units of 1 / Y. At `alpha = 0` this is GP-UCB.
    """

    def __init__(
        self,
        model: HeteroscedasticGP,
        alpha: float,
        beta: float = 2.0,
        maximize: bool = True,
        X_pending: Tensor | None = None,
    ) -> None:
        super().__init__(model, MeanVariance(alpha), beta, maximize, X_pending)
