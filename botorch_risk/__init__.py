"""Tune noisy learners for configurations that are good and dependable."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from botorch_risk.core.errors import (
    BudgetSpentError,
    FitWarning,
    InputError,
    NoRecommendationError,
    OutageError,
    RiskError,
    ScriptError,
    StorageError,
    UnsupportedError,
    UnusedTrialWarning,
    WorkerError,
)

if TYPE_CHECKING:
    from botorch_risk.core.curves import Curve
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
    from botorch_risk.scripts import Script
    from botorch_risk.study import Study, compare, tune
    from botorch_risk.verdicts import Advice, Gain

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
    "Script",
    "ScriptError",
    "Space",
    "StorageError",
    "Study",
    "UnsupportedError",
    "UnusedTrialWarning",
    "WorkerError",
    "compare",
    "tune",
]

# These load torch or more, which `--help` must do without.
_LAZY = {
    "core.curves": ("Curve",),
    "core.recommendation": ("Estimate", "Recommendation"),
    "core.risk": ("CVaR", "MeanDownside", "MeanStd", "MeanVariance", "RiskMeasure"),
    "core.runs": ("Run", "RunSpec"),
    "core.space": ("Space",),
    "optimizer": ("RiskAverseOptimizer",),
    "scripts": ("Script",),
    "study": ("Study", "compare", "tune"),
    "verdicts": ("Advice", "Gain"),
}
_SUBPACKAGES = ("acquisition", "models", "optim", "policies")


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    for module, names in _LAZY.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
