"""How Ax's modular BoTorch generator builds our acquisitions."""

from __future__ import annotations

from typing import Any

from botorch.acquisition.input_constructors import acqf_input_constructor
from botorch.acquisition.objective import (
    MCAcquisitionObjective,
    PosteriorTransform,
    ScalarizedPosteriorTransform,
)
from botorch.models.model import Model
from torch import Tensor

from botorch_risk.acquisition.batch import qMeanVarianceUCB, qRiskUCB
from botorch_risk.acquisition.ucb import MeanVarianceUCB, RiskUCB
from botorch_risk.errors import InputError, UnsupportedError
from botorch_risk.risk import DEFAULT_RISK, RiskMeasure


def _maximizes(
    posterior_transform: PosteriorTransform | None,
    objective: MCAcquisitionObjective | None,
    constraints: list[Any] | None,
) -> bool:
    # Ax states the direction as the weight of a posterior transform.
    weights = [1.0] if posterior_transform is None else []
    if isinstance(posterior_transform, ScalarizedPosteriorTransform):
        weights = posterior_transform.get_buffer("weights").tolist()
    if constraints or objective is not None or weights not in ([1], [-1]):
        raise UnsupportedError(
            "In Ax's modular generator, the risk acquisitions take one metric and no "
            "outcome constraints. AdaptiveReplicationNode supports more."
        )
    return weights == [1]


@acqf_input_constructor(RiskUCB, qRiskUCB)
def _risk_inputs(
    model: Model,
    risk: RiskMeasure = DEFAULT_RISK,
    beta: float = 2.0,
    X_pending: Tensor | None = None,
    posterior_transform: PosteriorTransform | None = None,
    objective: MCAcquisitionObjective | None = None,
    constraints: list[Any] | None = None,
) -> dict[str, Any]:
    return {
        "model": model,
        "risk": risk,
        "beta": beta,
        "maximize": _maximizes(posterior_transform, objective, constraints),
        "X_pending": X_pending,
    }


@acqf_input_constructor(MeanVarianceUCB, qMeanVarianceUCB)
def _mean_variance_inputs(
    model: Model,
    alpha: float | None = None,
    beta: float = 2.0,
    X_pending: Tensor | None = None,
    posterior_transform: PosteriorTransform | None = None,
    objective: MCAcquisitionObjective | None = None,
    constraints: list[Any] | None = None,
) -> dict[str, Any]:
    if alpha is None:
        raise InputError("Give alpha in botorch_acqf_options; it has no default.")
    return {
        "model": model,
        "alpha": alpha,
        "beta": beta,
        "maximize": _maximizes(posterior_transform, objective, constraints),
        "X_pending": X_pending,
    }
