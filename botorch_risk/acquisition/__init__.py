"""Acquisition functions that weigh the mean outcome against its spread."""

from botorch_risk.acquisition import input_constructors as _input_constructors  # noqa: F401
from botorch_risk.acquisition.batch import qMeanVarianceUCB, qRiskUCB
from botorch_risk.acquisition.improvement import LogRiskEI
from botorch_risk.acquisition.ucb import MeanVarianceUCB, RiskUCB

__all__ = ["LogRiskEI", "MeanVarianceUCB", "RiskUCB", "qMeanVarianceUCB", "qRiskUCB"]
