"""Racing: every run goes to the leader or to its most promising challenger."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from botorch_risk.acquisition import EffectiveCost, LogRiskEI, LogRiskEIPerCost
from botorch_risk.acquisition.feasibility import log_feasibility
from botorch_risk.core.errors import InputError, check_integer, check_number
from botorch_risk.core.log import RunLog
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.core.runs import short_length
from botorch_risk.models import CostModel
from botorch_risk.models.cost import cost_model_named
from botorch_risk.models.scores import cost_of_collapses
from botorch_risk.policies.base import Z_90, Policy
from botorch_risk.policies.evidence import Evidence
from botorch_risk.policies.problem import Problem
from botorch_risk.policies.screening import ScreenedEvidence
from botorch_risk.policies.situation import Choice, Situation

# Precision matters little here: the next decision searches again.
ASCENT_STEPS = 5
_BEATEN = 8  # In sd of the challenger's score.
# This share of the leader's cost is added to every cost. Without it, configurations
# that cost next to nothing would be run without end, however poor they are.
_OVERHEAD = 0.02
_RESERVE = 2  # In full runs.


@dataclass(frozen=True)
class Racing(Policy):
    """The default policy. Each run is its own decision.

    The *leader* is the visited configuration with the best score less half its sd,
    and is the one recommended. It runs whenever it has less than its share of all
    runs. Otherwise the *challenger* runs: the other point, visited or new, with the
    highest `LogRiskEI`. A visited challenger gives way to a leader that is less
    certain, or far ahead.

    With `max_steps` or a budget of seconds, the challenger is chosen by its gain for
    each unit of cost. With `max_steps`, a new one may also run short, and the early
    part of every curve informs the model of the outcome at full length. Short runs
    get at most half of all training, which bounds the loss where they mislead.

    Args:
        initial: How many configurations come from a Sobol design, with one run each.
            With short runs, the first third are at full length and the rest short.
        leader_share: The share of all runs that the leader must have had. With short
            runs, it needs half that share of all training.
        screen: The length of a short run, as a share of `max_steps`; 1 for none.
        cost_model: A `CostModel` subclass, or its name.
        beta: The weight of the cost's uncertainty.
    """

    initial: int = 12
    leader_share: float = 0.07
    screen: float = 0.3
    cost_model: type[CostModel] | str = "LogCostModel"
    beta: float = 1.0

    def __post_init__(self) -> None:
        check_integer("initial", self.initial)
        if check_number("leader_share", self.leader_share, minimum=0) >= 1:
            raise InputError(f"leader_share must be below 1, got {self.leader_share}.")
        if not 0 < check_number("screen", self.screen) <= 1:
            raise InputError(f"screen must lie in (0, 1], got {self.screen}.")
        object.__setattr__(
            self, "cost_model", cost_model_named(self.cost_model).__name__
        )
        check_number("beta", self.beta, minimum=0)

    def evidence(
        self, problem: Problem, log: RunLog, fits: Mapping[str, Any]
    ) -> Evidence:
        screen = max(1, round(self.screen * problem.full_length))
        if short_length(screen, problem.max_steps) is None:
            return Evidence(problem, log, fits, cost_model=self.cost_model)
        return ScreenedEvidence(
            problem, log, fits, cost_model=self.cost_model, screen=screen
        )

    def choose(self, situation: Situation) -> Choice:
        evidence, log, risk = situation.evidence, situation.log, situation.risk
        short = self.initial / 3 <= len(log.X) < self.initial
        initial = 1 if self._nearly_spent(situation) else self.initial
        if choice := situation.spread_out(initial, evidence.screen if short else None):
            return choice
        scores, merit = evidence.scores(risk).score, self.merit(evidence, risk)
        usable = situation.runnable[evidence.visited] & evidence.succeeded
        if not (eligible := evidence.preferred(usable)).any():
            x, steps, _ = self._challenger(situation, scores.argmin(), None)
            return Choice(x, "no leader", steps)
        position = torch.where(eligible, merit, -math.inf).argmax()
        leader = Choice(evidence.X[position], "leader")
        row = int(evidence.visited[position])
        if not situation.affords(leader.x[None]):
            return leader  # This ends the study: a race needs the leader to run too.
        choice = self._test_for_noise(situation, row)
        if choice and situation.affords(choice.x[None]):
            return choice
        deterministic = evidence.model.replicates.deterministic
        share = self.leader_share / (1 if evidence.screen is None else 2)
        if log.count(row) < share * sum(self._training(log)) and not deterministic:
            return leader
        barred = [leader.x[None]]
        if deterministic:
            barred += [evidence.X, log.X[log.pending_rows]]
        # Whether a short run deserves a full one shows only when it has ended.
        barred.append(log.X[[log.pending[key] for key in log.short]])
        x, steps, value = self._challenger(situation, position, torch.cat(barred))
        if value == -math.inf:
            return leader
        if (known := log.find(x)) is None:
            return Choice(x, "new", steps)
        if log.screened[known] and not log.count(known):
            return Choice(x, "promoted")
        pair = situation.model.score_belief(torch.stack([leader.x, x]), risk)
        beaten = pair.score[0] - pair.score[1] > _BEATEN * pair.sd[1]
        return leader if beaten or pair.sd[0] > pair.sd[1] else Choice(x, "challenger")

    def _nearly_spent(self, situation: Situation) -> bool:
        """Whether what is left had better go on the best so far than on the design."""
        evidence = situation.evidence
        if situation.budget == math.inf or len(evidence.X) < self.initial / 3:
            return False
        costs = evidence.costs.expected(evidence.X, [evidence.problem.full_length])
        return situation.budget < _RESERVE * float(costs.median())

    def _training(self, log: RunLog) -> tuple[float, float]:
        """The training begun in full runs and in short ones, counted in full runs."""
        short = int(log.column("reached").isfinite().sum()) + len(log.short)
        return log.finished + len(log.pending) - short, self.screen * short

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
        depth = evidence.possible_fall(position)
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
        self, situation: Situation, rival: Tensor, barred: Tensor | None
    ) -> tuple[Tensor, int | None, Tensor]:
        """The best run against a visited configuration: where, how long, its value."""
        evidence, risk = situation.evidence, situation.risk
        score, problem = evidence.scores(risk).score[rival], evidence.problem
        improvement = LogRiskEI(situation.model, score, risk)
        ceiling = improvement.at(evidence.scores(risk)) + evidence.chance_feasible.log()
        if problem.cost_aware:
            costs, lengths = evidence.costs, [problem.full_length]
            overhead = _OVERHEAD * float(costs.expected(evidence.X[rival], lengths))
            full, short = self._training(situation.log)
            if evidence.screen is not None and short < full:
                lengths.append(evidence.screen)
            improvement = LogRiskEIPerCost(
                situation.model,
                EffectiveCost(costs.model, self.beta, overhead),
                score,
                tuple(lengths),
                risk,
                budget=situation.budget,
            )
            ceiling = improvement.per_cost(evidence.X, ceiling[:, None])[:, 0]
        constraints = evidence.constraints
        x, value = situation.search(
            lambda X: improvement(X) + log_feasibility(constraints, X.squeeze(-2)),
            self.merit(evidence, risk),
            barred,
            ceiling,
            steps=ASCENT_STEPS,
        )
        if (
            isinstance(improvement, LogRiskEIPerCost)
            and improvement.by_length(x).argmax()
        ):
            return x, evidence.screen, value
        return x, None, value

    def _test_for_noise(self, situation: Situation, leader: int) -> Choice | None:
        """While all replicates agree, repeat the runs that look most like bad luck.

        The leader's runs may agree because they hit a ceiling, and others' because
        collapses are rare. The tests grow with the logarithm of the runs, and any run
        far below its prediction is tested at once.
        """
        evidence, log = situation.evidence, situation.log
        data = evidence.model.replicates
        suspicious = data.deterministic or len(log.results[leader]) > 1
        if data.varies.any() or not suspicious:
            return None
        counts = data.count.new_tensor(
            [log.count(row) for row in evidence.visited.tolist()]
        )
        tested, surprise = counts > 1, evidence.model.surprise()
        untested = ~tested & situation.runnable[evidence.visited]
        if (untested & data.middling).any() and not (tested & data.middling).any():
            untested &= data.middling
        elif tested.sum() >= math.log2(len(data.y)) - 1:
            untested &= surprise < -3
        if not untested.any():
            return None
        position = torch.where(untested, surprise, math.inf).argmin()
        return Choice(evidence.X[position], "noise test")
