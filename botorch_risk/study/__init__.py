"""The whole tuning loop in one call."""

from botorch_risk.study.loop import tune
from botorch_risk.study.study import Study

__all__ = ["Study", "tune"]
