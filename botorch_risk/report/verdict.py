"""The verdict in plain words: against the baseline, against rivals, and what next."""

from __future__ import annotations

import math
from typing import NamedTuple

from scipy.special import chdtr

from botorch_risk.core.recommendation import Estimate, Recommendation
from botorch_risk.policies.base import Z_90
from botorch_risk.report.digits import Digits, count
from botorch_risk.report.records import failures
from botorch_risk.verdicts import Advice, Gain

_NAMED = 3  # The ties that are named.
# Confirming runs contradict the search's mean from this many standard errors, and its
# spread from this factor, if chance would so rarely give that.
_ERRORS, _FACTOR, _RARELY = 3, 2, 0.01
_HEADLINES = {
    "better": "Better than the baseline",
    "worse": "Worse than the baseline",
    "cannot tell": "Cannot tell it from the baseline",
}


class Finding(NamedTuple):
    """A few words, and the sentence that backs them."""

    headline: str
    reason: str


BASELINE_UNFINISHED = Finding(
    "Not compared with the baseline", "It has not yet run on every task."
)


def against_baseline(gain: Gain) -> Finding:
    """Whether the winner beats what the user had."""
    if gain.verdict == "same":
        return Finding("Keep the baseline", "Nothing that was tried ranks above it.")
    if gain.baseline.failure_rate == 1:  # Its score is then only a stand-in.
        return Finding(_HEADLINES[gain.verdict], "Every run of the baseline failed.")
    low, high = gain.interval
    size = Digits.following((high - low) / 2).within(gain.gain, gain.interval)
    source = "On fresh seeds the" if gain.fresh else "The"
    reason = f"{source} winner's gain in score is {size}"
    if gain.verdict == "cannot tell" and math.isfinite(high - low):
        reason += f", with a {gain.chance:.0%} chance that it is better"
    return Finding(_HEADLINES[gain.verdict], f"{reason}.")


def against_rivals(
    ranking: list[Recommendation], ties: list[Recommendation]
) -> Finding:
    """Whether the winner stands out."""
    name = ranking[0].label
    if len(ranking) == 1:
        return Finding("No rival", f"Only {name} can be recommended.")
    if not ties:
        return Finding("A clear winner", f"{name} is ahead of every runner-up.")
    names = [entry.label for entry in ties[:_NAMED]]
    if len(ties) > _NAMED:
        names.append(count(len(ties) - _NAMED, "other"))
    return Finding("No clear winner", f"{name} leads, but is tied with {_all(names)}.")


def next_step(advice: Advice) -> Finding:
    """Whether to stop or go on."""
    headline = "Stop" if advice.stop else "Go on"
    reason = advice.text.removeprefix(f"{headline}: ")
    return Finding(headline, reason[:1].upper() + reason[1:])


def contradiction(best: Recommendation, fresh: Estimate) -> Finding | None:
    """Where the winner's confirming runs disagree with the search, if they do."""
    digits, failed, points = Digits.of(best), failures(fresh), []
    if failed == fresh.runs or (failed and not best.failure_rate):
        points.append(
            f"{failed} of {fresh.runs} failed, against {failures(best)} of "
            f"{best.runs} in the search"
        )
    if failed < fresh.runs:
        (low, high), (fresh_low, fresh_high) = best.interval, fresh.interval
        error = math.hypot(best.std / math.sqrt(fresh.runs), (high - low) / 2 / Z_90)
        gap = abs(fresh.mean - best.mean)
        if digits(fresh.score) != digits(best.score) and (
            fresh_high < low or high < fresh_low or gap > _ERRORS * error
        ):
            points.append(
                f"They score {digits(fresh.score)}, where the search expected "
                f"{digits(best.score)}"
            )
        if best.std > 0 and (ratio := fresh.std / best.std) > _FACTOR:
            freedom = fresh.runs - 1
            if 1 - chdtr(freedom, freedom * ratio**2) < _RARELY:
                points.append(
                    f"Their spread is {digits(fresh.std)}, not {digits(best.std)}"
                )
    if not points:
        return None
    reason = f"{'. '.join(points)}. They took no part in the choice, so go by them."
    return Finding("The confirming runs contradict the search", reason)


def _all(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
