"""How much better the winner is than the baseline, and than its runners-up."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist

from botorch_risk.core.recommendation import Estimate, Recommendation
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.policies.base import Z_90

# The share of the margins that is left on a chosen winner's good side. With it, the
# gain lies above its interval about as often as below, on the tuning learners.
_HOPE = 2 / 3


@dataclass(frozen=True)
class Gain:
    """The winner's score against the baseline's. Positive is always better.

    Attributes:
        gain: The difference of their scores.
        interval: Its 90% interval.
        chance: The chance that the winner is truly better.
        verdict: "better" or "worse" if the interval leaves out 0, "same" if the
            baseline is the winner, and else "cannot tell".
        baseline: The baseline's figures.
        fresh: Whether the winner's side rests on confirming runs.
    """

    gain: float
    interval: tuple[float, float]
    chance: float
    verdict: str
    baseline: Recommendation
    fresh: bool


def margins(estimate: Estimate) -> tuple[float, float, float]:
    """The score, turned so that higher is better, and its margins down and up."""
    sign = 1 if estimate.maximize else -1
    low, high = sorted(sign * end for end in estimate.interval)
    score = sign * estimate.score
    return score, max(score - low, 0.0), max(high - score, 0.0)


def difference(a: Estimate, b: Estimate) -> tuple[float, tuple[float, float], float]:
    """How far `a` is ahead, a 90% interval of that, and the chance that it is ahead.

    Each end combines the two margins that point its way, so that lopsided intervals
    stay so: the method of variance estimates recovery (Zou and Donner, 2008).
    """
    (first, down_a, up_a), (second, down_b, up_b) = margins(a), margins(b)
    lead, down, up = first - second, math.hypot(down_a, up_b), math.hypot(up_a, down_b)
    margin = down if lead > 0 else up
    chance = NormalDist().cdf(Z_90 * lead / margin) if margin else float(lead > 0)
    return lead, (lead - down, lead + up), chance


def versus_baseline(optimizer: RiskAverseOptimizer) -> Gain | None:
    """None without a baseline, or before it has had a run."""
    if (baseline := optimizer.baseline_figures()) is None:
        return None
    best = optimizer.recommend()
    if best.trials == baseline.trials:
        return Gain(0.0, (0.0, 0.0), 0.0, "same", baseline, False)
    # One fresh run has no spread, and says less than the search does.
    fresh = (confirmation := optimizer.confirmation(best)) and confirmation.runs > 1
    gain, (low, high), chance = difference(
        confirmation if confirmation and fresh else best, baseline
    )
    if not fresh:
        # The winner was chosen for its luck, so it is seldom better than it looks. The
        # baseline was not, so it needs no allowance for a lucky streak.
        hope = math.hypot(margins(best)[2], min(margins(baseline)[1:]))
        high = gain + _HOPE * hope
    verdict = "better" if low > 0 else "worse" if high < 0 else "cannot tell"
    return Gain(gain, (low, high), chance, verdict, baseline, bool(fresh))


def ties(optimizer: RiskAverseOptimizer) -> list[Recommendation]:
    """The runners-up whose distance from the winner has an interval that holds 0."""
    best, *others = optimizer.ranking()
    return [other for other in others if difference(best, other)[1][0] <= 0]
