"""The whole tuning loop in one call."""

from botorch_risk.study.study import Study
from botorch_risk.study.tuning import compare, tune

__all__ = ["Study", "compare", "tune"]
