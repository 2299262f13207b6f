"""Any program, in any language, as a learner."""

from botorch_risk.scripts.script import Script

__all__ = ["Script"]
