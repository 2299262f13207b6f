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
from botorch_risk.core.tuned import OPTIMUM_PERIOD, OVERHEAD
from botorch_risk.models import CostModel
from botorch_risk.models.cost import cost_model_named
from botorch_risk.policies.base import Policy
from botorch_risk.policies.evidence import SURE, Evidence
from botorch_risk.policies.figures import Figures, figures_of, merit_of
from botorch_risk.policies.problem import Problem
from botorch_risk.policies.screening import ScreenedEvidence
from botorch_risk.policies.situation import Choice, Situation


@dataclass(frozen=True)
class Racing(Policy):
    """The default policy. Each run is its own decision.

    The *leader* is the visited configuration with the best cautious score. After the
    initial design, the first of these rules that applies gives the next run:

    1. While no replicates have differed, a run that looks like bad luck is repeated.
    2. The leader runs until it has two runs, and its share of all runs.
    3. Every fourth run goes to the model's optimum, so that it can be recommended.
    4. Otherwise the *challenger* runs: the point, visited or new, with the highest
       `LogRiskEI` over the leader.

    With `max_steps` or a budget of seconds, the challenger is chosen by its gain for
    each unit of cost. With `max_steps`, a new one may also run short, and the early
    part of every curve informs the model of the outcome at full length. Short runs
    get at most half of all training, which bounds the loss where they mislead.

    Args:
        initial: How many configurations come from the initial design, with one run
            each: the centre, then Sobol points drawn towards it. With short runs, the
            first third are at full length and the rest short.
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
        if choice := self._initial_design(situation):
            return choice
        if (leader := self._leader(situation)) is None:
            return self._challenger(situation, None)
        return (
            self._last_run(situation, leader)
            or self._bad_luck(situation)
            or self._leaders_due(situation, leader)
            or self._optimum(situation, leader)
            or self._challenger(situation, leader)
        )

    def merit(self, evidence: Evidence, risk: RiskMeasure) -> Tensor:
        return merit_of(evidence, risk)

    def reportable(
        self, evidence: Evidence, risk: RiskMeasure, allowed: Tensor
    ) -> Tensor:
        """A single run wins only with a score above all runs of the best tested one."""
        data, merit = evidence.model.replicates, self.merit(evidence, risk)
        if not (tested := allowed & evidence.measured).any():
            return allowed
        best = torch.where(tested, merit, -math.inf).argmax()
        record = evidence.counted_utilities[data.index == best].max()
        return allowed & (tested | (merit > record) | (merit < merit[best]))

    def estimate(self, evidence: Evidence, risk: RiskMeasure, position: int) -> Tensor:
        figures = vars(_figures(evidence, risk)).values()
        return torch.stack([figure[position] for figure in figures])

    def _initial_design(self, situation: Situation) -> Choice | None:
        """It ends early if the budget would not pay for two runs of its best."""
        evidence, size = situation.evidence, self.initial
        if situation.budget < math.inf and len(evidence.X) >= size / 3:
            costs = evidence.costs.expected(evidence.X, [evidence.problem.full_length])
            size = 1 if situation.budget < 2 * float(costs.median()) else size
        short = self.initial / 3 <= len(situation.log.X) < self.initial
        return situation.spread_out(
            size, evidence.screen if short else None, central=True
        )

    def _leader(self, situation: Situation) -> int | None:
        """Its position among the visited; None if none of them could be recommended."""
        evidence = situation.evidence
        usable = situation.runnable[evidence.visited] & evidence.succeeded
        if not (eligible := evidence.preferred(usable)).any():
            return None
        merit = self.merit(evidence, situation.risk)
        return int(torch.where(eligible, merit, -math.inf).argmax())

    def _last_run(self, situation: Situation, leader: int) -> Choice | None:
        """A leader that no longer fits the budget ends the study: a race needs it."""
        x = situation.evidence.X[leader]
        return None if situation.affords(x[None]) else Choice(x, "leader")

    def _bad_luck(self, situation: Situation) -> Choice | None:
        """While replicates agree, the single run furthest below its prediction.

        They may agree because they hit a ceiling, or because collapses are rare. These
        repeats grow with the logarithm of the runs, but a run that falls short by more
        than the sd of all outcomes is repeated at once.
        """
        evidence, log = situation.evidence, situation.log
        data = evidence.model.replicates
        if data.varies.any() or not (data.count > 1).any() or evidence.exact:
            return None
        waiting = evidence.visited.new_tensor(log.pending_rows)
        repeated = (data.count > 1) | torch.isin(evidence.visited, waiting)
        shortfall = -evidence.model.residuals()
        suspect = ~repeated & situation.runnable[evidence.visited]
        suspect &= situation.affords(evidence.X)[:, 0]
        if repeated.sum() >= math.log2(len(data.y)) - 1:
            suspect &= shortfall > 1
        if not suspect.any():
            return None
        position = torch.where(suspect, shortfall, -math.inf).argmax()
        return Choice(evidence.X[position], "bad luck")

    def _leaders_due(self, situation: Situation, leader: int) -> Choice | None:
        evidence, log = situation.evidence, situation.log
        share = self.leader_share / (1 if evidence.screen is None else 2)
        due = max(2, share * sum(self._training(log)))
        if evidence.deterministic or log.count(int(evidence.visited[leader])) >= due:
            return None
        return Choice(evidence.X[leader], "leader")

    def _optimum(self, situation: Situation, leader: int) -> Choice | None:
        """The new, likely feasible point of the best score, if it beats the leader."""
        evidence, log, risk = situation.evidence, situation.log, situation.risk
        if log.asked % OPTIMUM_PERIOD:
            return None

        def score_at(X: Tensor) -> Tensor:
            X = X.squeeze(-2)
            feasible = log_feasibility(evidence.constraints, X) >= math.log(SURE)
            allowed = feasible & situation.affords(X)[:, 0]
            score = evidence.model.score_belief(X, risk).score
            return torch.where(allowed, score, -math.inf)

        scores = evidence.scores(risk).score
        barred = torch.cat([evidence.X, log.X[log.pending_rows]])
        x, score = situation.search(score_at, scores, barred, scores, local=True)
        return Choice(x, "optimum") if score > scores[leader] else None

    def _challenger(self, situation: Situation, leader: int | None) -> Choice:
        """The best run against the leader; without one, against the worst score."""
        evidence, log = situation.evidence, situation.log
        scores = evidence.scores(situation.risk)
        rival = int(scores.score.argmin()) if leader is None else leader
        improvement = self._improvement(situation, rival)
        at_most = improvement.at(scores) + evidence.chance_feasible.log()
        if isinstance(improvement, LogRiskEIPerCost):
            at_most = improvement.per_cost(evidence.X, at_most[:, None])[:, 0]
        # Whether a short run deserves a full one shows only when it has ended.
        barred = log.X[[log.pending[number] for number in log.short]]
        if evidence.deterministic:
            barred = torch.cat([evidence.X, log.X[log.pending_rows]])
        x, value = situation.search(
            lambda X: improvement(X) + log_feasibility(evidence.constraints, X[:, 0]),
            self.merit(evidence, situation.risk),
            barred,
            at_most,
            local=True,
        )
        if value == -math.inf and leader is not None:
            x = evidence.X[leader]
        if (row := log.find(x)) is None:
            short = (
                isinstance(improvement, LogRiskEIPerCost)
                and improvement.by_length(x).argmax()
            )
            return Choice(x, "new", evidence.screen if short else None)
        if log.screened[row] and not log.count(row):
            return Choice(x, "promoted")
        leads = leader is not None and row == evidence.visited[leader]
        return Choice(x, "leader" if leads else "challenger")

    def _improvement(self, situation: Situation, rival: int) -> LogRiskEI:
        """The acquisition over a visited configuration; per cost, if that counts."""
        evidence, risk = situation.evidence, situation.risk
        score, problem = evidence.scores(risk).score[rival], evidence.problem
        if not problem.cost_aware:
            return LogRiskEI(situation.model, score, risk)
        costs, lengths = evidence.costs, [problem.full_length]
        overhead = OVERHEAD * float(costs.expected(evidence.X[rival], lengths))
        full, short = self._training(situation.log)
        if evidence.screen is not None and short < full:
            lengths.append(evidence.screen)
        cost = EffectiveCost(costs.model, self.beta, overhead)
        return LogRiskEIPerCost(
            situation.model, cost, score, tuple(lengths), risk, budget=situation.budget
        )

    def _training(self, log: RunLog) -> tuple[float, float]:
        """The training begun in full runs and in short ones, counted in full runs."""
        short = int(log.column("reached").isfinite().sum()) + len(log.short)
        return log.finished + len(log.pending) - short, self.screen * short


def _figures(evidence: Evidence, risk: RiskMeasure) -> Figures:
    return evidence.once(("figures", risk), lambda: figures_of(evidence, risk))
