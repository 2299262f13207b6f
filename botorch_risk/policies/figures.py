"""What Racing states of each visited configuration, from the belief it ranks by."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from scipy.special import chdtri, ndtri, stdtrit
from torch import Tensor

from botorch_risk.core.collapses import tamed
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.core.tuned import CAUTION
from botorch_risk.models import ScoreBelief
from botorch_risk.models.scores import cost_of_collapses
from botorch_risk.policies.evidence import Evidence

_SIGNIFICANT = float(ndtri(0.99))
_FEW = 16


@dataclass(frozen=True)
class Figures:
    """Utilities, one for each of some visited configurations; see `Estimate`."""

    mean: Tensor
    variance: Tensor
    score: Tensor
    low: Tensor
    high: Tensor


def cautious(belief: ScoreBelief, floor: Tensor) -> Tensor:
    """The score less `CAUTION` sd, which fades so as not to cross the `floor`.

    A configuration that sometimes leaves the floor is no worse than one that stays.
    """
    room, margin = belief.score - floor, CAUTION * belief.sd
    faded = room * -torch.expm1(-margin / room.maximum(1e-3 * margin))
    return belief.score - torch.where(room > 0, faded, margin)


def cost_of_unseen(
    risk: RiskMeasure, sd: Tensor, depth: Tensor, runs: Tensor, among: int = 1
) -> Tensor:
    """What the score may lose to collapses that so many `runs` could have missed.

    The next run is worse than all of n with odds of 1 to n. The luckiest `among` many
    configurations has had a streak that is longer by the logarithm of their number.
    """
    luck = max(1.0, math.log(among))
    return cost_of_collapses(risk, sd, depth, luck / (runs + luck))


def cost_of_wider_spread(utilities: Tensor, risk: RiskMeasure) -> float:
    """What the score of two or more runs loses if their spread is at its 95% bound."""
    n = len(utilities)
    wider = utilities.mean().lerp(utilities, math.sqrt(n / chdtri(n - 1, 0.95)))
    return risk.score(utilities) - risk.score(wider)


def _if_all_are_equal(utilities: Tensor, risk: RiskMeasure) -> float:
    """A 95% lower bound of the score, if all runs came from one distribution."""
    n = len(utilities)
    error = stdtrit(n - 1, 0.95) * float(utilities.std()) / math.sqrt(n)
    return risk.score(utilities) - math.hypot(
        error, cost_of_wider_spread(utilities, risk)
    )


def _observed(evidence: Evidence) -> Tensor:
    """The mean utility of each visited configuration's own runs."""
    data, utilities = evidence.replicates, evidence.counted_utilities
    return torch.zeros_like(data.count).index_add(0, data.index, utilities) / data.count


def merit_of(evidence: Evidence, risk: RiskMeasure) -> Tensor:
    """The score that is stated; where all outcomes are equal, the number of runs."""
    if evidence.flat:
        return evidence.replicates.count
    if evidence.deterministic:
        return _observed(evidence)
    return evidence.once(
        ("merit", risk), lambda: cautious(evidence.scores(risk), evidence.floor).cpu()
    )


def figures_at(evidence: Evidence, risk: RiskMeasure, position: int) -> Tensor:
    """The `Figures` of one visited configuration.

    Each interval looks at all configurations, and often only the winner's is wanted.
    So those of the first few are worked out apart from the rest.
    """

    def group(leading: bool) -> dict[int, Tensor]:
        order = merit_of(evidence, risk).argsort(descending=True, stable=True)
        rows = order[:_FEW] if leading else order[_FEW:]
        table = torch.stack(list(vars(figures_of(evidence, risk, rows)).values()), -1)
        return dict(zip(rows.tolist(), table, strict=True))

    found = evidence.once(("first figures", risk), lambda: group(True))
    if position not in found:
        found = evidence.once(("other figures", risk), lambda: group(False))
    return found[position]


def figures_of(evidence: Evidence, risk: RiskMeasure, rows: Tensor) -> Figures:
    """The cautious score, with the mean and spread that go with it, and its interval.

    The interval is Student's, since the variance is estimated too. Its bad end also
    allows for unseen collapses: a leader leads because its runs have been good so far.
    And until the model predicts runs that it has not seen, the lead may be noise alone.
    """
    data, measured = evidence.replicates, evidence.measured[rows]
    if evidence.flat or evidence.deterministic:  # A model could only blur the runs.
        seen = _observed(evidence)[rows]
        variance = torch.where(measured, 0 * seen, torch.nan)
        doubt = 0 if len(data.y) > 1 or evidence.exact else math.inf
        return Figures(seen, variance, seen, seen - doubt, seen + doubt)
    belief = ScoreBelief(*(v.cpu()[rows] for v in vars(evidence.scores(risk)).values()))
    score = merit_of(evidence, risk)[rows].clamp_max(evidence.ceiling)
    sd, runs = belief.variance.sqrt(), data.count[rows]
    # Under some measures, most of the caution is for the spread and not for the mean.
    mean = belief.mean - (belief.score - score).minimum(CAUTION * sd / runs.sqrt())
    freedom = belief.freedom.clamp_max(len(data.y) - 1)
    quantile = freedom.new_tensor(stdtrit(freedom.numpy(), 0.95))
    margin = quantile * belief.sd
    depth = evidence.possible_fall(evidence.points[rows])
    unseen = cost_of_unseen(risk, sd, depth, runs, len(data.U))
    low = (belief.score - margin.hypot(unseen)).minimum(score)
    if evidence.model.skill() < _SIGNIFICANT:
        low = low.clamp_max(_if_all_are_equal(tamed(evidence.counted_utilities), risk))
    return Figures(
        mean.clamp_max(evidence.ceiling),
        torch.where(measured, belief.variance, torch.nan),
        score,
        low,
        (belief.score + margin).clamp_max(evidence.ceiling),
    )
