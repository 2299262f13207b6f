"""Racing: every run goes to the leader or to its most promising challenger."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from botorch_risk.acquisition import EffectiveCost, LogRiskEI, LogRiskEIPerCost
from botorch_risk.acquisition.feasibility import log_feasibility
from botorch_risk.core.devices import sent
from botorch_risk.core.errors import InputError, check_integer, check_number
from botorch_risk.core.log import RunLog
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.core.runs import Run
from botorch_risk.core.space import Space
from botorch_risk.core.stopping import StopRule
from botorch_risk.core.tuned import AUDIT_PERIOD, OPTIMUM_PERIOD, OVERHEAD
from botorch_risk.models import CostModel, HeteroscedasticGP
from botorch_risk.models.cost import cost_model_named
from botorch_risk.optim.local import maximize_locally
from botorch_risk.policies.base import Policy
from botorch_risk.policies.evidence import SURE, Evidence
from botorch_risk.policies.figures import figures_at, merit_of
from botorch_risk.policies.own_model import check_model, model_named
from botorch_risk.policies.problem import Problem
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
    each unit of cost. A configuration's first run may be stopped if it is hopeless, or
    be short if it cannot be stopped; replicates always train in full. A run that was
    cut short counts with the outcome that is expected of it.

    Args:
        initial: How many configurations come from the initial design, with one run
            each: the centre, then Sobol points drawn towards it. With related studies,
            half as many, among them their best.
        leader_share: The share of all runs that the leader must have had.
        screen: The length of a short run, as a share of `max_steps`; 1 for none.
        cost_model: A `CostModel` subclass, or its name.
        beta: The weight of the cost's uncertainty.
        model: A subclass of `HeteroscedasticGP` with parts of your choice, or its name,
            for the objective and the constraints. A study stores only the name, so
            the class must be defined wherever the study is loaded.
    """

    initial: int = 12
    leader_share: float = 0.07
    screen: float = 0.3
    cost_model: type[CostModel] | str = "LogCostModel"
    beta: float = 1.0
    model: type[HeteroscedasticGP] | str | None = None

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
        if self.model is not None:
            object.__setattr__(self, "model", model_named(self.model))

    def check_space(self, space: Space) -> None:
        if self.model is not None:
            check_model(model_named(self.model), space)

    def evidence(
        self, problem: Problem, log: RunLog, fits: Mapping[str, Any]
    ) -> Evidence:
        model = model_named(self.model or HeteroscedasticGP)
        return Evidence(
            problem, log, fits, cost_model=self.cost_model, estimates=True, model=model
        )

    def choose(self, situation: Situation) -> Choice:
        choice = self._initial_design(situation) or self._race(situation)
        return self._shortened(situation, choice)

    def _race(self, situation: Situation) -> Choice:
        if (leader := self._leader(situation)) is None:
            return self._challenger(situation, None)
        return (
            self._last_run(situation, leader)
            or self._bad_luck(situation)
            or self._leaders_due(situation, leader)
            or self._optimum(situation, leader)
            or self._challenger(situation, leader)
        )

    def stop_rule(self, situation: Situation, row: int, task: Any) -> StopRule | None:
        if not (_may_be_cut(row) and (leader := self._leaders_runs(situation))):
            return None
        return situation.evidence.endings.rule(task, leader)

    def merit(self, evidence: Evidence, risk: RiskMeasure) -> Tensor:
        return merit_of(evidence, risk)

    def reportable(
        self, evidence: Evidence, risk: RiskMeasure, allowed: Tensor
    ) -> Tensor:
        """A single run wins only with a score above all runs of the best tested one."""
        data, merit = evidence.replicates, self.merit(evidence, risk)
        if not (tested := allowed & evidence.measured).any():
            return allowed
        best = torch.where(tested, merit, -math.inf).argmax()
        record = evidence.counted_utilities[data.index == best].max()
        return allowed & (tested | (merit > record) | (merit < merit[best]))

    def estimate(self, evidence: Evidence, risk: RiskMeasure, position: int) -> Tensor:
        return figures_at(evidence, risk, position)

    def _initial_design(self, situation: Situation) -> Choice | None:
        """It ends early if the budget would not pay for two runs of its best."""
        evidence, size = situation.evidence, self.initial
        over = evidence.informative and len(situation.log.points) >= size
        if not over and situation.budget < math.inf and len(evidence.X) >= size / 3:
            costs = evidence.costs.expected(
                evidence.points, [evidence.problem.full_length]
            )
            size = 1 if situation.budget < 2 * float(costs.median()) else size
        if choice := self._every_task(situation) or self._favourite(situation):
            return choice
        size = math.ceil(size / 2) if evidence.problem.related else size
        return situation.spread_out(size, central=True)

    def _every_task(self, situation: Situation) -> Choice | None:
        """Until there is a configuration to recommend, one that has worked goes on."""
        evidence, log = situation.evidence, situation.log
        tasks = len(evidence.problem.tasks.names)
        if tasks < 2 or evidence.complete.any():
            return None
        rows = evidence.visited[
            evidence.succeeded & situation.runnable[evidence.visited]
        ]
        if not len(rows) or log.count(row := int(rows[0])) >= tasks:
            return None
        return Choice(log.points[row], "other task")

    def _favourite(self, situation: Situation) -> Choice | None:
        """The best new point by all related studies together, then by each of them."""
        space, log = situation.space, situation.log
        models = [other.model(space) for other in situation.evidence.problem.related]
        turns = [models, *([model] for model in models if len(models) > 1)]
        if not models or len(log.X) >= min(len(turns), math.ceil(self.initial / 3)):
            return None
        chosen = turns[len(log.X)]

        def promise(X: Tensor) -> Tensor:
            beliefs = [m.score_belief(X.squeeze(-2), situation.risk) for m in chosen]
            return torch.stack([b.warped - b.warped_sd for b in beliefs]).mean(0)

        known = space.repair(torch.cat([model.train_inputs[0] for model in chosen]))
        known = torch.cat(
            [known[space.contains(known)].unique(dim=0), space.sample(8, 0)]
        )
        near = known[promise(known[:, None]).topk(4).indices]
        x, value = maximize_locally(
            promise, space, situation.seed, near=near, include=near, exclude=log.X
        )
        return Choice(x, "related") if value > -math.inf else None

    def _shortened(self, situation: Situation, choice: Choice) -> Choice:
        """A new configuration's run, with a rule to stop by or else perhaps short.

        A short run is trained again if it is not hopeless. So it pays only where it
        rules out more configurations than its share of the length.
        """
        evidence, log = situation.evidence, situation.log
        problem, row = evidence.problem, len(log.X)
        saving = problem.max_steps is not None and problem.stop_early is not False
        if not (saving and _may_be_cut(row) and log.find(choice.x) is None):
            return choice
        task = situation.task_for(choice.x)
        if problem.stop_early:
            return replace(choice, rule=self.stop_rule(situation, row, task))
        steps = max(1, round(self.screen * problem.full_length))
        leader = self._leaders_runs(situation)
        share = evidence.endings.hopeless_share(steps, task, leader) if leader else 0
        return replace(choice, steps=steps) if share > self.screen else choice

    def _leaders_runs(self, situation: Situation) -> list[Run]:
        """Its full runs. While there are none to beat, no run is hopeless."""
        evidence = situation.evidence
        if not evidence.informative or (leader := self._leader(situation)) is None:
            return []
        return situation.log.results[int(evidence.visited[leader])]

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
        x = situation.evidence.points[leader]
        return None if situation.affords(x[None]) else Choice(x, "leader")

    def _bad_luck(self, situation: Situation) -> Choice | None:
        """While replicates agree, the single run furthest below its prediction.

        They may agree because they hit a ceiling, or because collapses are rare. These
        repeats grow with the logarithm of the runs, but a run that falls short by more
        than the sd of all outcomes is repeated at once.
        """
        evidence, log = situation.evidence, situation.log
        data = evidence.replicates
        if data.varies.any() or not (data.count > 1).any() or evidence.exact:
            return None
        waiting = evidence.visited.new_tensor(log.pending_rows)
        repeated = (data.count > 1) | torch.isin(evidence.visited, waiting)
        shortfall = -evidence.model.residuals().cpu()
        suspect = ~repeated & situation.runnable[evidence.visited]
        suspect &= evidence.full_runs.any(-1)
        suspect &= situation.affords(evidence.points)[:, 0]
        if repeated.sum() >= math.log2(len(data.y)) - 1:
            suspect &= shortfall > 1
        if not suspect.any():
            return None
        position = torch.where(suspect, shortfall, -math.inf).argmax()
        return Choice(evidence.points[position], "bad luck")

    def _leaders_due(self, situation: Situation, leader: int) -> Choice | None:
        evidence, log = situation.evidence, situation.log
        tasks = len(evidence.problem.tasks.names)
        due = max(2, tasks, self.leader_share * _training(evidence))
        if evidence.deterministic or log.count(int(evidence.visited[leader])) >= due:
            return None
        return Choice(evidence.points[leader], "leader")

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
        barred = torch.cat([evidence.X, log.at(log.pending_rows)])
        x, score = situation.search(score_at, scores, barred, scores, local=True)
        return Choice(x, "optimum") if score > scores[leader] else None

    def _challenger(self, situation: Situation, leader: int | None) -> Choice:
        """The best run against the leader; without one, against the worst score."""
        evidence, log = situation.evidence, situation.log
        scores = evidence.scores(situation.risk)
        rival = int(scores.score.argmin()) if leader is None else leader
        improvement = self._improvement(situation, rival)
        feasible = sent(evidence.chance_feasible, situation.space.device)
        at_most = improvement.at(scores) + feasible.log()
        if isinstance(improvement, LogRiskEIPerCost):
            at_most = improvement.per_cost(evidence.X, at_most)
        # Whether a short run deserves a full one shows only when it has ended.
        barred = log.at([log.pending[number] for number in log.short])
        if evidence.deterministic:
            done = log.at(evidence.visited[evidence.full_runs.any(-1)])
            barred = torch.cat([done, log.at(log.pending_rows)])
        x, value = situation.search(
            lambda X: improvement(X) + log_feasibility(evidence.constraints, X[:, 0]),
            self.merit(evidence, situation.risk),
            barred,
            at_most,
            local=True,
        )
        if value == -math.inf and leader is not None:
            x = evidence.points[leader]
        if (row := log.find(x)) is None:
            return Choice(x, "new")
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
        costs, length = evidence.costs, problem.full_length
        overhead = OVERHEAD * float(costs.expected(evidence.X[rival], [length]))
        cost = EffectiveCost(costs.model, self.beta, overhead)
        return LogRiskEIPerCost(
            situation.model, cost, score, length, risk, budget=situation.budget
        )


def _may_be_cut(row: int) -> bool:
    """Whether the first run of the log's configuration `row` need not train in full."""
    return row % AUDIT_PERIOD > 0


def _training(evidence: Evidence) -> float:
    """The training begun so far, counted in full runs."""
    log, length = evidence.log, evidence.problem.max_steps or math.inf
    saved = np.nansum(1 - log.numbers("reached") / length)
    return log.finished + len(log.pending) - float(saved)
