"""Acquisition functions that weigh the mean outcome against its spread and cost."""

from botorch_risk.acquisition import input_constructors as _input_constructors  # noqa: F401
from botorch_risk.acquisition.batch import qMeanVarianceUCB, qRiskUCB
from botorch_risk.acquisition.cost import (
    EffectiveCost,
    LogEIPerEffectiveCost,
    qLogEIPerEffectiveCost,
)
from botorch_risk.acquisition.improvement import LogRiskEI
from botorch_risk.acquisition.per_cost import LogRiskEIPerCost
from botorch_risk.acquisition.ucb import MeanVarianceUCB, RiskUCB

__all__ = [
    "EffectiveCost",
    "LogEIPerEffectiveCost",
    "LogRiskEI",
    "LogRiskEIPerCost",
    "MeanVarianceUCB",
    "RiskUCB",
    "qLogEIPerEffectiveCost",
    "qMeanVarianceUCB",
    "qRiskUCB",
]
