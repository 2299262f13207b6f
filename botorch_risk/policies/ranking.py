"""The configurations that a study could recommend, with their figures."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator, Sequence

from botorch_risk.core.recommendation import Recommendation
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.core.runs import Run
from botorch_risk.policies.base import Policy
from botorch_risk.policies.confirmation import by_task, summarise
from botorch_risk.policies.evidence import Evidence


def ranked(
    policy: Policy, evidence: Evidence, risk: RiskMeasure
) -> Iterator[Recommendation]:
    """Those in the space, best first, each with the `x` and parameters of its log."""
    problem, log = evidence.problem, evidence.log
    allowed = policy.reportable(evidence, risk, evidence.recommendable())
    order = policy.merit(evidence, risk).cpu().argsort(descending=True, stable=True)
    for position in order[allowed[order]].tolist():
        row = int(evidence.visited[position])
        figures = policy.estimate(evidence, risk, position)
        mean, variance, score, *ends = (problem.sign * figures).tolist()
        full, short = log.results[row], []
        if log.screened[row]:
            short = [run for run in log.evidence(row) if not run.final]
        longest = max((run.reached or 0 for run in short), default=0)
        yield Recommendation(
            x=log.first[row].x,
            mean=mean,
            std=math.sqrt(abs(variance)),
            score=score,
            interval=(min(ends), max(ends)),
            values=tuple(evidence.outcomes_of(full)),
            seeds=tuple(run.seed for run in full),
            maximize=problem.maximize,
            limit=evidence.limit,
            tasks=by_task(evidence, full),
            expected=tuple(evidence.expected_of(row) if short else ()),
            parameters=log.first[row].parameters,
            trials=tuple(run.label for run in [*full, *short]),
            short_runs=len(short),
            observed=1.0 if full else longest / problem.full_length,
        )


def from_own_runs(
    evidence: Evidence, runs: Sequence[Run], risk: RiskMeasure | None
) -> Recommendation:
    """A configuration that no model ranks."""
    return Recommendation(
        **vars(summarise(evidence, runs, risk)),
        x=runs[0].x,
        parameters=copy.deepcopy(runs[0].parameters),
        trials=tuple(run.label for run in runs),
    )
