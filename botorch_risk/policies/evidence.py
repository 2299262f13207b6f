"""The models of a study's finished runs, refitted only as the data grow."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor

from botorch_risk.acquisition.feasibility import log_feasibility
from botorch_risk.core.errors import NoRecommendationError
from botorch_risk.core.log import RunLog
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.models import Belief, HeteroscedasticGP, LogCostModel, ScoreBelief
from botorch_risk.models.cost import cost_model_named
from botorch_risk.models.posterior import GaussianModel
from botorch_risk.policies.costs import Costs
from botorch_risk.policies.fits import refit
from botorch_risk.policies.problem import Problem

T = TypeVar("T")


class Evidence:
    """What the finished runs say. Outcomes are turned so that higher is better.

    Args:
        problem: The study's settings.
        log: Its runs.
        fits: What `fits_to_keep` gave at the last decision.
        model_options: Keywords for `HeteroscedasticGP`.
        cost_model: The class of the model of costs, or its name.

    Attributes:
        fits: For each model, its hyperparameters and when they were fitted, as JSON.
        final: Which finished runs have an outcome that holds at full length.
        visited: The configurations that have a `counted` run.
        screen: The steps of a short run, if they are used.
    """

    screen: int | None = None

    def __init__(
        self,
        problem: Problem,
        log: RunLog,
        fits: Mapping[str, Any],
        model_options: Mapping[str, Any] | None = None,
        cost_model: object = LogCostModel,
    ) -> None:
        self.problem, self.log, self.fits = problem, log, dict(fits)
        self._options, self._inherited = model_options or {}, dict(fits)
        self._cost_model = cost_model
        self._configuration, self._values = log.configurations(), log.column("value")
        self._known, self.final = log.column("variance"), log.column("final").bool()
        self.finished, self.version = log.finished, log.version
        self._predictions: dict[tuple[str, RiskMeasure], Any] = {}
        self.visited = self._having(self.counted).nonzero().flatten()
        self.X = log.X[self.visited]
        self.succeeded = self._having(self.counted & ~self._values.isnan())[
            self.visited
        ]

    def _having(self, runs: Tensor) -> Tensor:
        """Which of the log's configurations have one of some runs."""
        rows = self._configuration[runs]
        return torch.bincount(rows, minlength=len(self.log.X)) > 0

    @property
    def counted(self) -> Tensor:
        """Which finished runs can make a configuration the recommendation."""
        return self.final

    @cached_property
    def utilities(self) -> Tensor:
        """The outcome of each `counted` run, failures included; NaN for the rest."""
        utilities = torch.full_like(self._values, math.nan)
        utilities[self.counted] = self.problem.utilities(self._values[self.counted])
        return utilities

    @cached_property
    def varied(self) -> bool:
        """Whether the outcomes differ, or there are constraints to learn."""
        low, high = self.utilities[self.counted].aminmax()
        return bool(low < high) or bool(self.constraints)

    @cached_property
    def informative(self) -> bool:
        """Whether the runs so far tell any configuration from another."""
        return bool(self.succeeded.any()) and self.varied

    @property
    def guide(self) -> HeteroscedasticGP | None:
        """The model of early values that informs `model`, if there is one."""
        return None

    @cached_property
    def model(self) -> HeteroscedasticGP:
        """The model of the objective."""
        name = "objective" if self.guide is None else "guided"
        return self.fit(
            name, self.utilities, self._known, self._values.isnan(), self.guide
        )

    @property
    def outcome(self) -> GaussianModel:
        """What predicts the objective at full length."""
        return self.model

    @cached_property
    def costs(self) -> Costs:
        """The model of costs, and the account of the budget."""
        kind = cost_model_named(self._cost_model)
        return Costs(self.problem, self.log, kind, self.fits)

    def possible_fall(self, position: int) -> Tensor:
        """How far below its mean a run of a visited configuration might land."""
        return self.model.scale * self.model.replicates.possible_fall(position)

    @cached_property
    def constraints(self) -> list[HeteroscedasticGP]:
        """The model of each outcome constraint that has been measured."""
        return [
            self.fit(f"constraint {i}", values)
            for i, values in enumerate(self._constraint_values)
            if not values.isnan().all()
        ]

    def moments(self, risk: RiskMeasure) -> Belief:
        """The mean and variance of each visited configuration, for bounds."""
        return self._once(self.model.belief, self.X, risk)

    def scores(self, risk: RiskMeasure) -> ScoreBelief:
        """The posterior of each visited configuration's score."""
        return self._once(self.model.score_belief, None, risk)

    def _once(
        self, predict: Callable[..., T], X: Tensor | None, risk: RiskMeasure
    ) -> T:
        if (key := (predict.__name__, risk)) not in self._predictions:
            self._predictions[key] = predict(X, risk)
        return self._predictions[key]

    @cached_property
    def chance_feasible(self) -> Tensor:
        """For each visited configuration, the chance that it meets the constraints."""
        return log_feasibility(self.constraints, self.X).exp()

    def fits_to_keep(self) -> dict[str, Any]:
        """The fits to hand on, which do not depend on what has been looked at."""
        if not self.informative:
            return self._inherited
        self._fit_objective()
        _ = self.constraints, self.problem.cost_aware and self.costs
        return dict(self.fits)

    def _fit_objective(self) -> None:
        _ = self.model

    def recommendable(self) -> Tensor:
        """Which visited configurations may be recommended; at least one.

        Raises:
            NoRecommendationError: If there is none.
        """
        if not self.finished:
            raise NoRecommendationError("No run has finished yet.")
        if not self.succeeded.any() and not self._values.isnan().all():
            raise NoRecommendationError(
                "No run has succeeded at full length yet. Does the curve of a full run "
                "end at max_steps?"
            )
        if not self.succeeded.any():
            raise NoRecommendationError(
                f"Every run failed ({self.finished} so far), so there is no best."
            )
        usable = self.succeeded & self.log.within(self.problem.space)[self.visited]
        if not usable.any():
            raise NoRecommendationError("No successful run lies in the search space.")
        if len(self.constraints) < len(self._constraint_values):
            raise NoRecommendationError("An outcome constraint was never measured.")
        if not (preferred := self.preferred(usable)).any():
            raise NoRecommendationError(
                "No configuration run so far is likely to meet the outcome constraints."
            )
        return preferred

    def preferred(self, among: Tensor) -> Tensor:
        """The safest class of some visited configurations; none, if all are infeasible.

        One that has blown up comes last, since the model saw that run tamed.
        """
        sound, chance = self._sound, self.chance_feasible
        for safe in (sound & (chance >= 0.9), sound & (chance >= 0.5)):
            if (among & safe).any():
                return among & safe
        return among & (chance >= 0.5)

    @cached_property
    def _sound(self) -> Tensor:
        values = torch.where(self.counted, self._values, math.nan)
        return ~self._having(self.problem.blown_up(values))[self.visited]

    def fit(
        self,
        name: str,
        values: Tensor,
        known: Tensor | None = None,
        failed: Tensor | None = None,
        guide: HeteroscedasticGP | None = None,
    ) -> HeteroscedasticGP:
        """Model one value for each finished run, skipping NaN.

        The hyperparameters start from the last fit of that name, and stay as they
        are until the data have changed enough.
        """
        space, keep = self.problem.space, ~values.isnan()
        present = self._having(keep)
        model = HeteroscedasticGP(
            self.log.X[present.nonzero().flatten()],
            values[keep],
            None if known is None else known[keep],
            bounds=space.bounds,
            categorical=space.categorical,
            failed=None if failed is None else failed[keep],
            index=(present.cumsum(0) - 1)[self._configuration[keep]],
            guide=guide,
            **self._options,
        )
        self.fits[name] = refit(
            model, model.form, self.fits.get(name), int(keep.sum()), model.scale.item()
        )
        return model

    @cached_property
    def _constraint_values(self) -> list[Tensor]:
        """Each constraint's value in each run; NaN in failed and short ones."""
        return [self.log.slack(constraint) for constraint in self.log.constraints]
