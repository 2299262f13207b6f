"""What doubling a study is likely to gain, and whether that is worth its runs."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import islice

import numpy as np

from botorch_risk.core.collapses import tamed
from botorch_risk.core.errors import NoRecommendationError
from botorch_risk.core.recommendation import Recommendation
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.policies.base import Z_90
from botorch_risk.verdicts.comparison import margins

_LEADERS, _DRAWS = 6, 4000
# Doubling the runs halves the variance of a leader's score. The other half is how far
# that score will move.
_REVEALED = math.sqrt(1 / 2)
# It says stop when the chance of gaining the tolerance is below this.
_UNLIKELY = 0.1
# By default, a gain matters from this share of the way from an early run to the best.
_SHARE = 0.1
_FEWEST_RUNS = 20
# A rival takes a run on each task, so with fewer runs for each there are hardly any.
_FEWEST_ON_EACH_TASK = 5
# Before this many noisy runs, quiet leaders may mean that the best region is unfound.
_TRUSTED_RUNS = 50


@dataclass(frozen=True)
class Advice:
    """Whether more runs are worth their cost.

    Attributes:
        stop: Whether doubling the runs is unlikely to gain `tolerance`.
        expected_gain: What it is expected to gain in score; NaN while that is unknown.
        tolerance: The gain that would matter.
        text: The same in a sentence.
    """

    stop: bool
    expected_gain: float
    tolerance: float
    text: str

    def __str__(self) -> str:
        return self.text


def advise(optimizer: RiskAverseOptimizer, tolerance: float | None = None) -> Advice:
    """The advice for a gain of `tolerance` in score, or for a default one."""
    runs = optimizer.log.finished
    try:
        leaders = list(islice(optimizer.ranking(), _LEADERS))
    except NoRecommendationError:
        leaders = []
    if tolerance is None:
        tolerance = (
            _usual_tolerance(optimizer, leaders[0]) if leaders and runs else math.nan
        )
    evidence, gains = optimizer.evidence, None
    fewest = max(
        _FEWEST_RUNS, _FEWEST_ON_EACH_TASK * len(optimizer.problem.tasks.names)
    )
    if leaders and runs >= fewest and evidence.succeeded.any():
        if evidence.flat:
            text = "Go on: all runs of the search so far have given the same outcome."
            return Advice(False, math.nan, tolerance, text)
        gains = (
            _last_gain(optimizer, leaders[0])
            if evidence.deterministic
            else _possible_gains(leaders)
        )
    if gains is None:
        text = "Go on: there are too few runs to tell what more would gain."
        return Advice(False, math.nan, tolerance, text)
    expected, stop = float(gains.mean()), bool((gains > tolerance).mean() < _UNLIKELY)
    if stop and runs < _TRUSTED_RUNS and not evidence.deterministic:
        text = (
            f"Go on: doubling the runs would gain about {expected:.2g} in score, but "
            f"that is not to be trusted before {_TRUSTED_RUNS} runs."
        )
        return Advice(False, expected, tolerance, text)
    text = (
        f"{'Stop' if stop else 'Go on'}: doubling the runs would gain about "
        f"{expected:.2g} in score, and {'is unlikely to' if stop else 'may'} gain more "
        f"than {tolerance:.2g}."
    )
    return Advice(stop, expected, tolerance, text)


def _usual_tolerance(optimizer: RiskAverseOptimizer, best: Recommendation) -> float:
    """From the median of the first runs that worked, which no penalty moves."""
    evidence, runs = optimizer.evidence, optimizer.log.evidence()[:_FEWEST_RUNS]
    first = optimizer.problem.sign * evidence.X.new_tensor(evidence.outcomes_of(runs))
    first = first[~first.isnan()]
    typical = float(first[tamed(first) == first].median()) if len(first) else math.nan
    return _SHARE * float(np.nanmax([abs(margins(best)[0] - typical), best.std, 0.0]))


def _last_gain(
    optimizer: RiskAverseOptimizer, best: Recommendation
) -> np.ndarray | None:
    """What the last doubling gained. Exact outcomes leave no doubt to go by."""
    try:
        before = optimizer.after(optimizer.log.finished // 2).recommend()
    except NoRecommendationError:
        return None
    return np.array([max(margins(best)[0] - margins(before)[0], 0)])


def _possible_gains(leaders: list[Recommendation]) -> np.ndarray | None:
    """Draws of how far the best of the leaders lies above the winner."""
    if math.isnan(leaders[0].std):
        return None
    score, down, up = np.array(list(map(margins, leaders))).T
    z = np.random.default_rng(0).normal(size=(_DRAWS, len(leaders))) / Z_90
    draws = score + z * np.where(z < 0, down, up) * _REVEALED
    gains = draws.max(1) - draws[:, 0]
    return gains if np.isfinite(gains).all() else None
