"""The table of configurations, best first."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from botorch_risk.core.recommendation import Estimate, Recommendation
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.report.digits import UNKNOWN, Digits
from botorch_risk.report.records import failures, measured_spread

HEADERS = ("Score", "90% interval", "Mean", "Spread", "Runs", "Failed")
_LEADERS = 6


class Row(NamedTuple):
    """A configuration, or the confirming runs of the one above.

    Attributes:
        label: Its name.
        note: Whether it is the winner, tied with it, or the baseline.
        cells: Its figures, under `HEADERS`.
        parameters: The configuration; None for confirming runs.
    """

    label: str
    note: str
    cells: tuple[str, ...]
    parameters: dict[str, Any] | None


def as_json(parameters: Mapping[str, Any]) -> str:
    """A configuration on one line, with all its digits."""
    return json.dumps(parameters, default=repr)


def standings(
    optimizer: RiskAverseOptimizer,
    ranking: Sequence[Recommendation],
    ties: Sequence[Recommendation],
    baseline: Recommendation | None,
    digits: Digits,
) -> list[Row]:
    """The leaders and the baseline; all, where given configurations are compared."""
    listed = optimizer.names.listed if optimizer.names else ()
    entries = list(ranking if listed else ranking[:_LEADERS])
    if baseline and all(entry.trials != baseline.trials for entry in entries):
        entries.append(baseline)
    tied, rows = {tie.trials for tie in ties}, []
    for entry in entries:
        notes = {
            "winner": entry is entries[0],
            "tied": entry.trials in tied,
            "baseline": baseline and entry.trials == baseline.trials,
        }
        note = ", ".join(word for word, holds in notes.items() if holds)
        rows.append(Row(entry.label, note, _cells(entry, digits), entry.parameters))
        if fresh := optimizer.confirmation(entry):
            rows.append(Row(entry.label, "confirming", _cells(fresh, digits), None))
    ranked = [entry.parameters for entry in entries]
    return rows + [
        _unranked(optimizer, given) for given in listed if given not in ranked
    ]


def _cells(estimate: Estimate, digits: Digits) -> tuple[str, ...]:
    counts = str(estimate.runs), str(failures(estimate))
    if estimate.failure_rate == 1:
        return (*[UNKNOWN] * 4, *counts)
    return (
        digits(estimate.score),
        digits.between(estimate.interval),
        digits(estimate.mean),
        digits(measured_spread(estimate)),
        *counts,
    )


def _unranked(optimizer: RiskAverseOptimizer, parameters: dict[str, Any]) -> Row:
    """One that has not run, has always failed, or breaks an outcome constraint."""
    runs = [r for r in optimizer.log.evidence() if r.parameters == parameters]
    failed = sum(run.status == "failed" for run in runs)
    cells = (*[UNKNOWN] * 4, str(len(runs)), str(failed))
    if not runs:
        return Row("-", "not run", cells, parameters)
    return Row(f"#{runs[0].label}", "ruled out", cells, parameters)
