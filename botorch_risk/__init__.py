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
from botorch_risk.verdicts import Advice, Gain

if TYPE_CHECKING:
    from botorch_risk.study import Study, compare, tune

__all__ = [
    "Advice",
    "BudgetSpentError",
    "CVaR",
    "Curve",
    "Estimate",
    "FitWarning",
    "Gain",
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
    "compare",
    "tune",
]


def __getattr__(name: str) -> Any:
    # These need pandas and SQLAlchemy, which workers and tensor users do not.
    if name in ("Study", "compare", "tune"):
        from botorch_risk import study

        return getattr(study, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
