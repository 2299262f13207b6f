"""Racing: every run goes to the leader or to its most promising challenger."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from botorch_risk.acquisition import LogRiskEI
from botorch_risk.acquisition.feasibility import log_feasibility
from botorch_risk.errors import InputError, check_integer, check_number
from botorch_risk.models.scores import cost_of_collapses
from botorch_risk.policies.base import Z_90, Policy
from botorch_risk.policies.evidence import Evidence
from botorch_risk.policies.situation import Choice, Situation
from botorch_risk.risk import RiskMeasure

# Precision matters little here: the next decision searches again.
_ASCENT_STEPS = 10
_BEATEN = 8  # In sd of the challenger's score.


@dataclass(frozen=True)
class Racing(Policy):
    """The default policy. Each run is its own decision.

    The *leader* is the visited configuration with the best score less half its sd,
    and is the one recommended. It runs whenever it has less than its share of all
    runs. Otherwise the *challenger* runs: the other point, visited or new, with the
    highest `LogRiskEI`. A visited challenger gives way to a leader that is less
    certain, or far ahead.

    Args:
        initial: How many configurations come from a Sobol design, with one run each.
        leader_share: The share of all runs that the leader must have had.
    """

    initial: int = 12
    leader_share: float = 0.07

    def __post_init__(self) -> None:
        check_integer("initial", self.initial)
        if check_number("leader_share", self.leader_share, minimum=0) >= 1:
            raise InputError(f"leader_share must be below 1, got {self.leader_share}.")

    def choose(self, situation: Situation) -> Choice:
        if choice := situation.spread_out(self.initial):
            return choice
        evidence, history, risk = situation.evidence, situation.history, situation.risk
        scores, merit = evidence.scores(risk).score, self.merit(evidence, risk)
        usable = situation.runnable[evidence.visited] & evidence.succeeded
        if not (eligible := evidence.preferred(usable)).any():
            x, _ = self._challenger(situation, scores.min(), None)
            return Choice(x, "no leader")
        position = torch.where(eligible, merit, -math.inf).argmax()
        leader = Choice(evidence.X[position], "leader")
        row = int(evidence.visited[position])
        if choice := self._test_for_noise(situation, row):
            return choice
        deterministic = evidence.model.replicates.deterministic
        share = self.leader_share * (history.finished + len(history.pending))
        if history.count(row) < share and not deterministic:
            return leader
        barred = history.X if deterministic else leader.x[None]
        x, value = self._challenger(situation, scores[position], barred)
        if value == -math.inf:
            return leader
        if history.find(x) is None:
            return Choice(x, "new")
        pair = situation.model.score_belief(torch.stack([leader.x, x]), risk)
        beaten = pair.score[0] - pair.score[1] > _BEATEN * pair.sd[1]
        return leader if beaten or pair.sd[0] > pair.sd[1] else Choice(x, "challenger")

    def merit(self, evidence: Evidence, risk: RiskMeasure) -> Tensor:
        belief = evidence.scores(risk)
        return belief.score - belief.sd / 2

    def estimate(self, evidence: Evidence, risk: RiskMeasure, position: int) -> Tensor:
        """The posterior, lowered and widened for a collapse that is not yet seen.

        A leader leads because its runs have been good so far: that is the winner's
        curse. So we allow that it collapses, by `Replicates.possible_fall`, with
        a chance that falls with its runs. The score allows for a likely chance and the
        interval for a high one, never below the 1 / (n + 1) of a run being the worst
        so far. The other constants are calibrated on RL tables.
        """
        belief = evidence.scores(risk)
        data, scale = evidence.model.replicates, evidence.model.scale
        n, mean = data.count[position], belief.mean[position]
        variance = belief.variance[position]
        seen = scale * data.deepest_fall()
        depth = scale * data.possible_fall(position)
        early = (12 / (n + 1).square()).clamp_max(0.5)
        chance = torch.stack([early / 5, early.maximum(1 / (n + 1))])
        likely, possible = cost_of_collapses(risk, variance.sqrt(), depth, chance)
        error = belief.sd[position].square() + 0.75 * variance / (n + 1)
        margin = Z_90 * error.sqrt()
        score = belief.score[position].minimum(mean)
        low, high = score - margin.hypot(possible), score + margin
        # The model's variance knows only of falls that have been seen.
        variance = variance + chance[0] * (depth - seen).clamp_min(0).square()
        return torch.stack([mean, variance, score - likely, low, high])

    def _challenger(
        self, situation: Situation, best_score: Tensor, barred: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        improvement = LogRiskEI(situation.model, best_score, situation.risk)
        constraints = situation.evidence.constraints
        return situation.search(
            lambda X: improvement(X) + log_feasibility(constraints, X.squeeze(-2)),
            self.merit(situation.evidence, situation.risk),
            barred,
            steps=_ASCENT_STEPS,
        )

    def _test_for_noise(self, situation: Situation, leader: int) -> Choice | None:
        """While all replicates agree, repeat the runs that look most like bad luck.

        The leader's runs may agree because they hit a ceiling, and others' because
        collapses are rare. The tests grow with the logarithm of the runs, and any run
        far below its prediction is tested at once.
        """
        evidence, history = situation.evidence, situation.history
        data = evidence.model.replicates
        suspicious = data.deterministic or len(history.results[leader]) > 1
        if data.varies.any() or not suspicious:
            return None
        counts = data.count.new_tensor(
            [history.count(row) for row in evidence.visited.tolist()]
        )
        tested, surprise = counts > 1, evidence.model.surprise()
        untested = ~tested & situation.runnable[evidence.visited]
        if (untested & data.middling).any() and not (tested & data.middling).any():
            untested &= data.middling
        elif tested.sum() >= math.log2(history.finished) - 1:
            untested &= surprise < -3
        if not untested.any():
            return None
        position = torch.where(untested, surprise, math.inf).argmin()
        return Choice(evidence.X[position], "noise test")
