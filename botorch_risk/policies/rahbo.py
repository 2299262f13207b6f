"""RAHBO and ERAHBO, which give each chosen configuration a round of runs."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from botorch_risk.acquisition import RiskUCB
from botorch_risk.acquisition.feasibility import log_feasibility, weigh_by_feasibility
from botorch_risk.core.errors import InputError, check_integer, check_number
from botorch_risk.core.log import RunLog
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.policies.base import Z_90, Policy
from botorch_risk.policies.evidence import Evidence
from botorch_risk.policies.problem import Problem
from botorch_risk.policies.situation import Choice, Situation

Schedule = float | Sequence[float] | Callable[[int], float]


class _RoundPolicy(Policy):
    """Opens a round at the highest `ucb_MV`, and reports the highest `lcb_MV`.

    The memory lists the open rounds as `[configuration, its runs before, number]`.
    Runs made one at a time keep one round open. In parallel, a round that awaits its
    results stays open while another begins.
    """

    beta: float
    initial: int

    def __post_init__(self) -> None:
        check_number("beta", self.beta, minimum=0)
        check_integer("initial", self.initial)

    refuses = ("related",)

    def evidence(
        self, problem: Problem, log: RunLog, fits: Mapping[str, Any]
    ) -> Evidence:
        return Evidence(problem, log, fits, {"form": "plain", "beta": self.beta})

    def merit(self, evidence: Evidence, risk: RiskMeasure) -> Tensor:
        return evidence.moments(risk).bound(-math.sqrt(self.beta))

    def estimate(self, evidence: Evidence, risk: RiskMeasure, position: int) -> Tensor:
        belief = evidence.moments(risk)
        scores = [belief.quantile(z) for z in (0, -Z_90, Z_90)]
        return torch.stack([belief.mean, belief.variance, *scores])[:, position]

    def choose(self, situation: Situation) -> Choice:
        log, memory = situation.log, situation.memory
        rounds = memory.setdefault("rounds", [])
        # With several tasks, only what has run on each can be recommended.
        problem = situation.evidence.problem
        tasks = len(problem.tasks.names) * problem.tasks.several
        for entry in list(rounds):
            row, before, number = entry
            if row >= len(log.X) or not situation.runnable[row]:
                continue
            runs = log.count(row)
            if runs < tasks or self._continues(situation, row, runs - before, number):
                return Choice(log.X[row], "replicate")
            if not log.waiting(row):
                rounds.remove(entry)
        choice = self._open(situation)
        row = log.find(choice.x)
        row, before = (len(log.X), 0) if row is None else (row, log.count(row))
        # Round 0 is the initial design.
        memory["number"] = memory.get("number", 0) + (choice.reason != "initial")
        rounds[:] = [entry for entry in rounds if entry[0] != row]
        rounds.append([row, before, memory["number"] * (choice.reason != "initial")])
        return choice

    def _open(self, situation: Situation) -> Choice:
        if choice := situation.spread_out(self.initial):
            return choice
        evidence = situation.evidence
        ucb = RiskUCB(situation.model, situation.risk, self.beta)
        scores = evidence.moments(situation.risk).score

        def weighed(value: Tensor, X: Tensor) -> Tensor:
            if not evidence.constraints:
                return value
            log_chance = log_feasibility(evidence.constraints, X)
            return weigh_by_feasibility(
                value, log_chance, scores.min(), evidence.model.scale
            )

        x, _ = situation.search(
            lambda X: weighed(ucb(X), X.squeeze(-2)), weighed(scores, evidence.X)
        )
        return Choice(x, "acquisition")

    @abstractmethod
    def _continues(
        self, situation: Situation, row: int, size: int, number: int
    ) -> bool:
        """Whether round `number`, with `size` runs begun, gets another one now."""


@dataclass(frozen=True)
class RAHBO(_RoundPolicy):
    """Makarova, Usmanova, Bogunovic and Krause (2021): `k` runs at each choice.

    With `MeanVariance(0.0)` as the risk measure, this is GP-UCB.

    Args:
        k: The runs of each chosen configuration.
        beta: Bounds are the posterior mean plus or minus `sqrt(beta)` sd.
        initial: How many configurations come from a Sobol design.
    """

    k: int = 10
    beta: float = 1.0
    initial: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("k", self.k)

    def _continues(
        self, situation: Situation, row: int, size: int, number: int
    ) -> bool:
        return size < self.k


@dataclass(frozen=True)
class ERAHBO(_RoundPolicy):
    """Che, Tseng, Eimer, Lindauer and von Rohr (2026): RAHBO that stops poor rounds.

    A chosen configuration gets `k_min` runs, then one at a time until its `ucb_MV` is
    no higher than the best `lcb_MV` of the others, or it has `k_max`. The initial
    design gets `k_min` each, as does everything once replicates prove to be equal.

    Args:
        k_min: The fewest runs in a round.
        k_max: The most runs in a round.
        beta: Bounds are the posterior mean plus or minus `sqrt(beta)` sd.
        initial: How many configurations come from a Sobol design.
        stop_beta: The `beta` of the stopping rule, if it is to differ: a number, a
            sequence over rounds whose last value stays, or a function of the round's
            number. Rounds count from 1, after the initial design.
    """

    k_min: int = 2
    k_max: int = 20
    beta: float = 1.0
    initial: int = 5
    stop_beta: Schedule | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if check_integer("k_min", self.k_min) > check_integer("k_max", self.k_max):
            raise InputError(f"k_min ({self.k_min}) exceeds k_max ({self.k_max}).")
        rounds = 1
        if isinstance(self.stop_beta, Sequence):
            object.__setattr__(self, "stop_beta", tuple(self.stop_beta))
            rounds = check_integer("The length of stop_beta", len(self.stop_beta))
        for number in range(1, rounds + 1):
            self.stop_beta_at(number)

    def stop_beta_at(self, number: int) -> float:
        """The stopping rule's `beta` in a round."""
        value = self.beta if self.stop_beta is None else self.stop_beta
        if callable(value):
            value = value(number)
        elif isinstance(value, Sequence):
            value = value[min(number, len(value)) - 1]
        return check_number("stop_beta", value, minimum=0)

    def _continues(
        self, situation: Situation, row: int, size: int, number: int
    ) -> bool:
        if size < self.k_min:
            return True
        if size >= self.k_max or number == 0 or situation.log.waiting(row):
            return False
        evidence = situation.evidence
        feasible, this = evidence.chance_feasible >= 0.5, evidence.visited == row
        if evidence.deterministic or not (feasible & this).any():
            return False
        z = math.sqrt(self.stop_beta_at(number))
        others = evidence.moments(situation.risk).bound(-z)[feasible & ~this]
        return bool((evidence.moments(situation.risk).bound(z)[this] > others).all())
