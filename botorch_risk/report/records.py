"""The runs behind a configuration's figures, the confirming ones too."""

from __future__ import annotations

import math

from botorch_risk.core.log import RunLog
from botorch_risk.core.recommendation import Estimate, Recommendation
from botorch_risk.core.runs import Run
from botorch_risk.report.digits import count


def searching(log: RunLog, entry: Recommendation) -> list[Run]:
    """The runs of any length that a configuration had in the search."""
    trials = set(entry.trials)
    return [run for run in log.runs if run.label in trials]


def confirming(log: RunLog, entry: Recommendation) -> list[Run]:
    """A configuration's confirming runs that have a result."""
    return [run for run in log.confirming(entry.x, entry.parameters) if run.has_result]


def full_runs(log: RunLog, entry: Recommendation) -> list[Run]:
    """A configuration's runs at full length: the search's, then the confirming."""
    return [run for run in searching(log, entry) if run.final] + confirming(log, entry)


def failures(estimate: Estimate) -> int:
    """How many of the runs behind an estimate failed."""
    return round(estimate.failure_rate * estimate.runs)


def measured_spread(estimate: Estimate) -> float:
    """Its spread, or NaN where it has had no second run to show one."""
    return estimate.std if estimate.runs > 1 or estimate.std == 0 else math.nan


def tally(runs: int, failed: int, noun: str = "run") -> str:
    """A number of runs, and how many of them failed if any did."""
    return count(runs, noun) + f", {failed} failed" * bool(failed)


def tally_of(estimate: Estimate) -> str:
    """That of the runs behind a recommendation, or behind its confirmation."""
    noun = "run" if isinstance(estimate, Recommendation) else "confirming run"
    return tally(estimate.runs, failures(estimate), noun)
