"""BOIL and BOIL-UC, which choose a configuration and a training length together."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor

from botorch_risk.acquisition import LogEIPerEffectiveCost
from botorch_risk.acquisition.feasibility import log_feasibility
from botorch_risk.core.errors import InputError, check_integer, check_number
from botorch_risk.core.log import RunLog
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.core.tensors import with_column
from botorch_risk.models import CostModel
from botorch_risk.models.cost import cost_model_named
from botorch_risk.policies.base import Z_90, Policy
from botorch_risk.policies.curve_evidence import CurveEvidence
from botorch_risk.policies.evidence import Evidence
from botorch_risk.policies.problem import Problem
from botorch_risk.policies.situation import Choice, Situation

_LENGTHS, _ASCENT_STEPS = 10, 8


@dataclass(frozen=True)
class BOIL(Policy):
    """Nguyen, Schulze and Osborne (2020): EI of the compressed curve, for its cost.

    It needs `max_steps`, and looks for the best mean: the study's risk measure enters
    only the reported score. `BOIL(LeastSquaresCost, 0.0)` is the published method, and
    `BOIL(BayesianRidgeCost, 1.0)` is BOIL-UC.

    Args:
        cost_model: A `CostModel` subclass, or its name.
        beta: The weight of the cost's uncertainty.
        initial: How many configurations come from a Sobol design.
        min_length: The shortest run, as a share of `max_steps`.
        max_added: The most earlier points added from one curve.
        log_condition: The bound on augmentation; see `LearningCurveGP`.
    """

    cost_model: type[CostModel] | str = "LogCostModel"
    beta: float = 1.0
    initial: int = 10
    min_length: float = 0.2
    max_added: int = 10
    log_condition: float = 15.0

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "cost_model", cost_model_named(self.cost_model).__name__
        )
        check_number("beta", self.beta, minimum=0)
        check_integer("initial", self.initial)
        check_integer("max_added", self.max_added, minimum=0)
        check_number("log_condition", self.log_condition, minimum=0)
        if not 0 < check_number("min_length", self.min_length) <= 1:
            raise InputError(f"min_length must lie in (0, 1], got {self.min_length}.")

    refuses = ("tasks", "related")

    def check(self, max_steps: int | None) -> None:
        if max_steps is None:
            raise InputError("BOIL chooses training lengths, so it needs max_steps.")

    def evidence(
        self, problem: Problem, log: RunLog, fits: Mapping[str, Any]
    ) -> CurveEvidence:
        options = {"max_added": self.max_added, "log_condition": self.log_condition}
        return CurveEvidence(
            problem, log, fits, cost_model=self.cost_model, curve_options=options
        )

    def choose(self, situation: Situation) -> Choice:
        evidence, log = _curves(situation.evidence), situation.log
        full = evidence.problem.full_length
        tenths = (max(1, round(full * i / _LENGTHS)) for i in range(1, _LENGTHS + 1))
        lengths = sorted({t for t in tenths if t >= round(self.min_length * full)})
        if log.constraints:  # Only a full run shows whether they hold.
            lengths = [full]
        # The design takes the lengths in turn, from both ends.
        turn = len(log.X) % len(lengths)
        steps = lengths[turn // 2 if turn % 2 else -1 - turn // 2]
        if choice := situation.spread_out(self.initial, steps):
            return choice
        model, costs = evidence.curves, evidence.costs
        seen = model.train_Z
        if log.pending:
            pending = log.under_way(full)
            model, seen = model.expecting(pending), torch.cat([seen, pending])
        means = model.mean_joint(seen[:, None])[0][:, 0]
        feasible = log_feasibility(evidence.constraints, seen[:, :-1]) >= math.log(0.5)
        best = torch.where(feasible, means, means.min()).max()
        cheapest = float(costs.model.seconds.min())
        acquisition = LogEIPerEffectiveCost(
            model, costs.model, best, self.beta, 1e-6 * cheapest, min_cost=cheapest
        )

        def by_length(X: Tensor) -> Tensor:
            value = acquisition(with_column(X, lengths)[..., None, :])
            value = value + log_feasibility(evidence.constraints, X)[..., None]
            return torch.where(situation.affords(X, lengths), value, -math.inf)

        x, _ = situation.search(
            lambda X: by_length(X.squeeze(-2)).max(-1).values,
            self.merit(evidence, situation.risk),
            steps=_ASCENT_STEPS,
        )
        return Choice(
            x, "acquisition", lengths[int(by_length(x[None].to(seen)).argmax())]
        )

    def merit(self, evidence: Evidence, risk: RiskMeasure) -> Tensor:
        Z = with_column(evidence.X, [evidence.problem.full_length])
        return _curves(evidence).curves.mean_joint(Z)[0][:, 0]

    def estimate(self, evidence: Evidence, risk: RiskMeasure, position: int) -> Tensor:
        """The GP's prediction at full length, with one variance for all runs."""
        x = evidence.X[position, None]
        mean, error = (part.squeeze() for part in evidence.outcome.mean_joint(x))
        variance = evidence.outcome.run_variance(x).squeeze()
        score = mean - risk.penalty(variance, mean.new_tensor(risk.gaussian_shape))
        margin = Z_90 * error.clamp_min(0).sqrt()
        return torch.stack([mean, variance, score, score - margin, score + margin])


def _curves(evidence: Evidence) -> CurveEvidence:
    return cast(CurveEvidence, evidence)
