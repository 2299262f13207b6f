"""What the acquisitions on a risk-adjusted score share."""

from __future__ import annotations

from botorch.acquisition import AcquisitionFunction
from torch import Tensor

from botorch_risk.core.errors import InputError, check_flag
from botorch_risk.core.risk import RiskMeasure, check_risk
from botorch_risk.models import HeteroscedasticGP


class RiskAcquisition(AcquisitionFunction):
    """An acquisition function of a `HeteroscedasticGP` and a risk measure."""

    model: HeteroscedasticGP

    def __init__(
        self,
        model: HeteroscedasticGP,
        risk: RiskMeasure,
        maximize: bool,
        X_pending: Tensor | None,
    ) -> None:
        if not isinstance(model, HeteroscedasticGP):
            raise InputError(
                f"{type(self).__name__} needs a model of the variance between runs, "
                f"a HeteroscedasticGP; got a {type(model).__name__}."
            )
        super().__init__(model)
        self.risk, self.maximize = check_risk(risk), check_flag("maximize", maximize)
        self.set_X_pending(X_pending)

    def _expecting(self) -> HeteroscedasticGP:
        """The model, taking the pending runs to come out as predicted."""
        if self.X_pending is None:
            return self.model
        return self.model.expecting(self.X_pending)
