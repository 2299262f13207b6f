"""What a study has to say, in the words that the printout and the page share."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING

from botorch_risk.core.errors import NoRecommendationError
from botorch_risk.core.recommendation import Estimate, Recommendation
from botorch_risk.core.risk import CVaR, MeanDownside, MeanStd, MeanVariance
from botorch_risk.report import records, verdict
from botorch_risk.report.causes import causes_of
from botorch_risk.report.digits import UNKNOWN, Digits, count
from botorch_risk.report.standings import Row, as_json, standings
from botorch_risk.report.verdict import Finding
from botorch_risk.study.export import side_metrics

if TYPE_CHECKING:
    from botorch_risk.study.study import Study

_FEW, _LISTED = 5, 8  # Runs: too few to rely on, and as many as are listed.
_PENALTIES = {
    MeanDownside: "runs that are worse than it",
    MeanStd: "the spread",
    MeanVariance: "the variance",
}


class Answer:
    """A study's result as plain text, in parts.

    Attributes:
        ranking: What could be recommended, best first. If it is empty, only `heading`,
            `obstacle` and `causes` apply.
        obstacle: Why it is empty.
        causes: Why runs failed, whatever their purpose.
    """

    def __init__(self, study: Study) -> None:
        self._study, self._optimizer = study, study.optimizer
        self.ranking, self.obstacle = [], ""
        try:
            self.ranking = study.ranking()
        except NoRecommendationError as error:
            self.obstacle = str(error)
        self.causes = causes_of(self._optimizer.log.runs)
        self._gain = study.versus_baseline if self.ranking else None
        self._fresh = study.confirmation if self.ranking else None

    @property
    def best(self) -> Recommendation:
        return self.ranking[0]

    @cached_property
    def _ties(self) -> list[Recommendation]:
        return self._study.ties

    @property
    def _digits(self) -> Digits:
        estimates = filter(None, [self.best, self._fresh])
        return Digits.following(*(Digits.of(estimate).spread for estimate in estimates))

    @property
    def heading(self) -> list[str]:
        """What was tuned and in which direction, and how many runs it had."""
        study, runs = self._study, self._optimizer.log.runs
        direction = "higher" if self._optimizer.problem.maximize else "lower"
        subject = f"{study.task}: " if study.task else "Outcome: "
        tally = "Interrupted after " * study.interrupted + study.tally
        if later := [r for r in runs if r.purpose == "confirmation" and r.has_result]:
            failed = sum(run.status == "failed" for run in later)
            tally += f"; then {records.tally(len(later), failed, 'confirming run')}"
        if running := sum(run.status == "pending" for run in runs):
            tally += f"; {running} more not ended, so the answer may still change"
        return [f"{subject}{study.metric}, {direction} is better.", f"{tally}."]

    @property
    def findings(self) -> list[Finding]:
        """The verdict, the weightiest part first."""
        gain, fresh = self._gain, self._fresh
        versus = verdict.against_baseline(gain) if gain else None
        if not gain and self._optimizer.baseline is not None and self.best.tasks:
            versus = verdict.BASELINE_UNFINISHED
        doubt = verdict.contradiction(self.best, fresh) if fresh else None
        first = [versus, doubt] if gain and gain.fresh else [doubt, versus]
        return [
            *filter(None, first),
            verdict.against_rivals(self.ranking, self._ties),
            verdict.next_step(self._study.advice),
        ]

    @property
    def winner(self) -> str:
        """Its name, and what its figures rest on."""
        if self._fresh:
            return f"{self.best.label}, as measured on fresh seeds"
        return f"{self.best.label}, as estimated from the search"

    @property
    def facts(self) -> list[tuple[str, str]]:
        """The winner's figures under short titles, from its confirming runs if any."""
        best, fresh, gain = self.best, self._fresh, self._gain
        lead, digits = fresh or best, self._digits
        facts = [
            ("Expect", self._expectation(lead, digits)),
            ("Score", self._score(lead, digits)),
            ("Runs", self._runs(lead, digits)),
        ]
        if lead.tasks:
            facts.append(("Scale", self._common_scale()))
        for task, figures in lead.tasks.items():
            weakest = " (the weakest)" * (task == lead.weakest)
            facts.append(("Task", f"{task}: {figures}{weakest}"))
        if fresh:
            facts.append(("Search", _in_brief(best, digits)))
        if gain and gain.verdict != "same":
            facts.append(("Baseline", _in_brief(gain.baseline, digits)))
        if metrics := self._side_metrics():
            facts.append(("Metrics", "; ".join(metrics)))
        if folders := self._study.folders:
            more = f", and {len(folders) - 1} more of its runs beside it" * (
                len(folders) > 1
            )
            facts.append(("Files", f"{folders[0]}{more}"))
        return facts

    @property
    def caution(self) -> str:
        """Why the figures are not to be relied on yet, if so."""
        if self.best.observed < 1 and not self._fresh:
            return (
                f"It has been trained for only {self.best.observed:.0%} of the full "
                "length, so these figures are an extrapolation."
            )
        runs = self.best.runs + (self._fresh.runs if self._fresh else 0)
        evidence = self._study.optimizer.evidence
        if runs < _FEW and not (evidence.informative and evidence.deterministic):
            return (
                "So few runs say little about how dependable it is. Continue the "
                "study, or confirm the winner, before you rely on it."
            )
        return ""

    @property
    def configuration(self) -> str:
        """The winner, as one line of JSON."""
        return as_json(self.best.parameters)

    @property
    def code(self) -> str:
        """Code that trains the winner, if the learner gives any."""
        snippet = self._study.snippet
        return snippet(self.best.parameters) if snippet else ""

    @property
    def rows(self) -> list[Row]:
        """The table of configurations."""
        baseline = self._gain.baseline if self._gain else None
        return standings(
            self._optimizer, self.ranking, self._ties, baseline, self._digits
        )

    @property
    def in_order_of_score(self) -> bool:
        """Whether the ranking follows the score, as not every policy's does."""
        scores = [self._optimizer.problem.sign * entry.score for entry in self.ranking]
        return scores == sorted(scores, reverse=True)

    def _common_scale(self) -> str:
        if self._optimizer.problem.tasks.bounds:
            return "the figures above are 0 and 1 at each task's bounds"
        return (
            "the figures above are 0 at each task's average run in this study, and "
            "count in that task's standard deviations"
        )

    def _expectation(self, lead: Estimate, digits: Digits) -> str:
        if lead.failure_rate == 1:
            return "a failure: no confirming run gave an outcome"
        start = f"about {digits(lead.mean)} from a new seed"
        start += " on any of the tasks" * bool(lead.tasks)
        if math.isnan(records.measured_spread(lead)):
            return f"{start}; the spread between seeds is {UNKNOWN}"
        return f"{start}, give or take {digits(lead.std)} (one standard deviation)"

    def _score(self, lead: Estimate, digits: Digits) -> str:
        problem = self._optimizer.problem
        if isinstance(risk := problem.risk, CVaR):
            meaning = f"the mean of the worst {100 * risk.level:g}% of runs"
        else:
            penalty = _PENALTIES.get(type(risk), "risk")
            turn = "less" if problem.maximize else "plus"
            meaning = f"the mean, {turn} a penalty for {penalty}"
        score = digits.within(lead.score, lead.interval)
        return f"{UNKNOWN if lead.failure_rate == 1 else score}: {meaning}, by {risk}"

    def _runs(self, lead: Estimate, digits: Digits) -> str:
        words = records.tally_of(lead)
        finished = [value for value in lead.values if not math.isnan(value)]
        if len(finished) > _LISTED:
            words += f": from {digits(min(finished))} to {digits(max(finished))}"
        elif finished:
            words += f": {', '.join(map(digits, finished))}"
        if lead is self.best and self.best.short_runs:
            words += f"; also {count(self.best.short_runs, 'short run')}"
        if lead.failure_rate and finished:
            words += ". Each failure counts above as a very bad outcome"
        return words

    def _side_metrics(self) -> list[str]:
        """The mean and spread of each, over the winner's runs that finished."""
        words, found = [], side_metrics(self._optimizer.log, self.best)
        for name, (mean, spread) in found.items():
            digits = Digits.following(spread or math.nan)
            varies = f", give or take {digits(spread)}" if spread > 0 else ""
            words.append(f"{name} {digits(mean)}{varies}")
        return words


def _in_brief(estimate: Estimate, digits: Digits) -> str:
    if estimate.failure_rate == 1:
        return records.tally_of(estimate)
    return (
        f"score {digits.within(estimate.score, estimate.interval)}, mean "
        f"{digits(estimate.mean)}, spread {digits(records.measured_spread(estimate))}; "
        f"{records.tally_of(estimate)}"
    )
