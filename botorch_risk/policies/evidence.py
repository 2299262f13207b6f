"""The models of a study's finished runs, refitted only as the data grow."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn import Module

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
# The chance of meeting the outcome constraints from which a configuration is preferred.
SURE = 0.9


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
        self._results: dict[Hashable, Any] = {}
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
    def counted_utilities(self) -> Tensor:
        """Those of the `counted` runs alone, in the order of `model.replicates`."""
        return self.utilities[self.counted]

    @cached_property
    def flat(self) -> bool:
        """Whether all outcomes are equal."""
        low, high = self.counted_utilities.aminmax()
        return bool(low == high)

    @property
    def varied(self) -> bool:
        """Whether the outcomes differ, or there are constraints to learn."""
        return not self.flat or bool(self.constraints)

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
        name = "level" if self.guide is None else "guided level"
        runs = self.utilities, self._known, self._values.isnan()
        return self.fit(name, *runs, self.guide, objective=True)

    @property
    def outcome(self) -> GaussianModel:
        """What predicts the objective at full length."""
        return self.model

    @cached_property
    def costs(self) -> Costs:
        """The model of costs, and the account of the budget."""
        kind = cost_model_named(self._cost_model)
        return Costs(self.problem, self.log, kind, self.fits)

    @cached_property
    def exact(self) -> bool:
        """Whether every outcome came with a SEM of 0, and no replicates belie that."""
        reported = self._known[~self._values.isnan()]
        return bool((reported == 0).all()) and not self.model.replicates.varies.any()

    @property
    def deterministic(self) -> bool:
        """Whether replicates are useless."""
        return self.exact or self.model.replicates.deterministic

    @property
    def measured(self) -> Tensor:
        """For which visited configurations the spread has been measured."""
        return (self.model.replicates.count > 1) | self.deterministic

    @cached_property
    def floor(self) -> Tensor:
        """The utility below which the model expects no run."""
        model = self.model
        return model.offset + model.scale * model.replicates.floors[1]

    @cached_property
    def ceiling(self) -> float:
        """The best utility, if more runs lie on it than on the next; else infinity.

        It takes three runs, of more than one configuration.
        """
        if not self.informative:
            return math.inf
        utilities = self.counted_utilities
        values, runs = utilities.unique(return_counts=True)
        rows = self._configuration[self.counted][utilities == values[-1]]
        piled = len(values) > 1 and runs[-1] > max(int(runs[-2]), 2)
        return float(values[-1]) if piled and rows.min() < rows.max() else math.inf

    @property
    def limit(self) -> float | None:
        """The `ceiling` as an outcome, if there is one."""
        return None if self.ceiling == math.inf else self.problem.sign * self.ceiling

    def possible_fall(self, X: Tensor) -> Tensor:
        """How far below its mean a run at each of `m x d` points might land."""
        return self.model.possible_fall(X)

    @cached_property
    def constraints(self) -> list[HeteroscedasticGP]:
        """The model of each outcome constraint that has been measured."""
        return [
            self.fit(f"slack {i}", values)
            for i, values in enumerate(self._constraint_values)
            if not values.isnan().all()
        ]

    def moments(self, risk: RiskMeasure) -> Belief:
        """The mean and variance of each visited configuration, for bounds."""
        return self.once(("moments", risk), lambda: self.model.belief(self.X, risk))

    def scores(self, risk: RiskMeasure) -> ScoreBelief:
        """The posterior of each visited configuration's score."""
        return self.once(("scores", risk), lambda: self.model.score_belief(None, risk))

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """What `compute` gives, which is kept until another run has finished."""
        if key not in self._results:
            self._results[key] = compute()
        return self._results[key]

    @cached_property
    def chance_feasible(self) -> Tensor:
        """For each visited configuration, the chance that it meets the constraints."""
        return log_feasibility(self.constraints, self.X).exp()

    def fits_to_keep(self) -> dict[str, Any]:
        """The fits to hand on, which do not depend on what has been looked at."""
        if not self.informative:
            return self._inherited
        self.fitted_models()
        return dict(self.fits)

    def fitted_models(self) -> list[Module]:
        """Every model that a decision may rest on, fitted now if it is not yet."""
        costs = [self.costs.model] if self.problem.cost_aware else []
        return [self.outcome, *self.constraints, *costs]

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
        """Those of some visited configurations that very likely meet the constraints.

        If there are none, it is those that more likely do than not.
        """
        sure = among & (self.chance_feasible >= SURE)
        return sure if sure.any() else among & (self.chance_feasible >= 0.5)

    def fit(
        self,
        name: str,
        values: Tensor,
        known: Tensor | None = None,
        failed: Tensor | None = None,
        guide: HeteroscedasticGP | None = None,
        objective: bool = False,
    ) -> HeteroscedasticGP:
        """Model one value for each finished run, skipping NaN.

        The hyperparameters start from the last fit of that name, and stay as they
        are until the data have changed enough. For an `objective`, high is good.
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
            maximize=True if objective else None,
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
