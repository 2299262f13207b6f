"""Where trainings run. Worker processes import this, so it needs no Ax."""

from botorch_risk.workers.attempt import Attempt, Train, wanted_by
from botorch_risk.workers.runners import Runner, make_runner

__all__ = ["Attempt", "Runner", "Train", "make_runner", "wanted_by"]
