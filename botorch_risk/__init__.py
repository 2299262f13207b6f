"""Tune noisy learners for configurations that are good and dependable."""

from typing import TYPE_CHECKING, Any

from botorch_risk.core.curves import Curve
from botorch_risk.core.errors import (
    BudgetSpentError,
    FitWarning,
    InputError,
    NoRecommendationError,
    OutageError,
    RiskError,
    StorageError,
    UnsupportedError,
    UnusedTrialWarning,
    WorkerError,
)
from botorch_risk.core.recommendation import Estimate, Recommendation
from botorch_risk.core.risk import (
    CVaR,
    MeanDownside,
    MeanStd,
    MeanVariance,
    RiskMeasure,
)
from botorch_risk.core.runs import Run, RunSpec
from botorch_risk.core.space import Space
from botorch_risk.optimizer import RiskAverseOptimizer

if TYPE_CHECKING:
    from botorch_risk.study import Study, tune

__all__ = [
    "BudgetSpentError",
    "CVaR",
    "Curve",
    "Estimate",
    "FitWarning",
    "InputError",
    "MeanDownside",
    "MeanStd",
    "MeanVariance",
    "NoRecommendationError",
    "OutageError",
    "Recommendation",
    "RiskAverseOptimizer",
    "RiskError",
    "RiskMeasure",
    "Run",
    "RunSpec",
    "Space",
    "StorageError",
    "Study",
    "UnsupportedError",
    "UnusedTrialWarning",
    "WorkerError",
    "tune",
]


def __getattr__(name: str) -> Any:
    # These two need pandas and SQLAlchemy, which workers and tensor users do not.
    if name in ("Study", "tune"):
        from botorch_risk import study

        return getattr(study, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
