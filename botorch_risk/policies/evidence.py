"""The models of a study's finished runs, refitted only as the data grow."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.functional import one_hot

from botorch_risk.acquisition.feasibility import log_feasibility
from botorch_risk.core.devices import sent
from botorch_risk.core.errors import NoRecommendationError
from botorch_risk.core.log import RunLog, as_stored
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.core.runs import Run
from botorch_risk.models import Belief, HeteroscedasticGP, LogCostModel, ScoreBelief
from botorch_risk.models.cost import cost_model_named
from botorch_risk.models.posterior import GaussianModel
from botorch_risk.models.replicates import Replicates
from botorch_risk.policies.costs import Costs
from botorch_risk.policies.endings import Endings
from botorch_risk.policies.fits import refit
from botorch_risk.policies.own_model import build, signature
from botorch_risk.policies.problem import Problem
from botorch_risk.policies.scales import Scales

T = TypeVar("T")
# The chance of meeting the outcome constraints from which a configuration is preferred.
SURE = 0.9


class Evidence:
    """What the finished runs say. Outcomes are turned so that higher is better.

    `X`, the models and their beliefs are on the device; the rest is on the host.

    Args:
        problem: The study's settings.
        log: Its runs.
        fits: What `fits_to_keep` gave at the last decision.
        model_options: Keywords for `HeteroscedasticGP`.
        cost_model: The class of the model of costs, or its name.
        estimates: Whether runs that were cut short count.
        model: The class of the models of outcomes.

    Attributes:
        fits: For each model, its hyperparameters and when they were fitted, as JSON.
        final: Which finished runs have an outcome that holds at full length.
        counted: Which ones the model of the objective has. Under `estimates`, those
            that were cut short count with the outcome that is expected of them.
        visited: The rows of the configurations that have a `counted` run.
        points: Those configurations.
        X: The same, on the device.
        succeeded: Which of those have a run that could make them the recommendation.
        scales: The common scale of the tasks, if there are several.
    """

    def __init__(
        self,
        problem: Problem,
        log: RunLog,
        fits: Mapping[str, Any],
        model_options: Mapping[str, Any] | None = None,
        cost_model: object = LogCostModel,
        estimates: bool = False,
        model: type[HeteroscedasticGP] = HeteroscedasticGP,
    ) -> None:
        self._model_class = model
        self.problem, self.log, self.fits = problem, log, dict(fits)
        self._options, self._inherited = model_options or {}, dict(fits)
        self._cost_model, self._estimates = cost_model, estimates
        self._configuration, self.final = (
            log.configurations(),
            log.column("final").bool(),
        )
        self.finished, self.version = log.finished, log.version
        self._results: dict[Hashable, Any] = {}
        values, known = log.numbers("value"), log.numbers("variance")
        counted = self._observed(log.numbers("final") > 0)
        self._failed = torch.from_numpy(np.isnan(values))
        sound = torch.from_numpy(counted) & ~self._failed
        if estimates and not counted.all():
            expected, unseen = self.endings.expected()
            guessed = ~np.isnan(expected)
            values[guessed], known[guessed] = expected[guessed], unseen[guessed]
            counted |= guessed
        self.scales: Scales | None = None
        if problem.tasks.several:
            tasks = log.numbers("task", problem.task_of).astype(int)
            self.scales = Scales.of(problem, log, np.where(counted, values, math.nan))
            values = self._comparable(values, tasks)
            known = known / self.scales.unit[tasks] ** 2
        self._values, self._known, self.counted = map(
            torch.from_numpy, (values, known, counted)
        )
        self.visited = self._having(self.counted).nonzero().flatten()
        self.points = log.points[self.visited]
        self.X = sent(self.points, problem.space.device)
        self.succeeded = self._having(sound)[self.visited]

    def _observed(self, final: np.ndarray) -> np.ndarray:
        """The runs that count as they are."""
        return final

    def _comparable(self, values: np.ndarray, tasks: np.ndarray) -> np.ndarray:
        """Outcomes on the common scale. A `failure_value` is in each task's units."""
        if self.scales is None:
            return values
        if self.problem.failure_value is not None:
            values = np.nan_to_num(values, nan=self.problem.failure_value)
        return self.scales.common(values, tasks)

    def _having(self, runs: Tensor) -> Tensor:
        """Which of the log's configurations have one of some runs."""
        rows = self._configuration[runs]
        return torch.bincount(rows, minlength=len(self.log.points)) > 0

    def outcomes_of(self, runs: Sequence[Run]) -> list[float]:
        """The outcomes of runs as a study states them; NaN for one that failed."""
        return [self.stated(run.value, run) for run in runs]

    def stated(self, value: float, run: Run) -> float:
        """A value of a run, on the common scale if there are several tasks."""
        if self.scales is None or run.task not in self.problem.tasks.names:
            return value
        return float(self.scales.common(as_stored(value), self.problem.task_of(run)))

    def utilities_of(self, runs: Sequence[Run]) -> Tensor:
        """The `utilities` that further runs would have; NaN if no run has succeeded."""
        values = np.array([run.value for run in runs], dtype=float)
        values = self._comparable(
            values, np.array(list(map(self.problem.task_of, runs)))
        )
        outcomes = torch.cat([self._values[self.counted], torch.from_numpy(values)])
        if self.problem.failure_value is None and outcomes.isnan().all():
            return outcomes[-len(runs) :]
        return self.problem.utilities(outcomes)[-len(runs) :]

    def expected_of(self, configuration: int) -> list[float]:
        """The outcomes that are expected of its runs that were cut short."""
        runs = self.counted & ~self.final & (self._configuration == configuration)
        return self._values[runs].tolist() if self._estimates else []

    @cached_property
    def endings(self) -> Endings:
        """What the curves say of how runs end."""
        return Endings(self.problem, self.log)

    @cached_property
    def full_runs(self) -> Tensor:
        """For each visited configuration, its number of full runs on each task."""
        log, count = self.log, max(len(self.problem.tasks.names), 1)
        cells = log.evidence_rows() * count + log.numbers("task", self.problem.task_of)
        cells = cells[self._observed(log.numbers("final") > 0)].astype(int)
        runs = np.bincount(cells, minlength=len(log.points) * count).reshape(-1, count)
        return torch.from_numpy(runs)[self.visited]

    @cached_property
    def complete(self) -> Tensor:
        """Which visited configurations have succeeded, and run on every task."""
        return self.succeeded & (self.full_runs > 0).all(-1)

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

    @cached_property
    def model(self) -> HeteroscedasticGP:
        """The model of the objective."""
        problem = self.problem
        options: dict[str, Any] = {"maximize": True}
        options["related"] = [other.model(problem.space) for other in problem.related]
        # To the plain form, tasks are just part of the variance between runs.
        if problem.tasks.several and self._options.get("form") != "plain":
            tasks = self.log.column("task", problem.task_of)[self.counted].long()
            options["tasks"] = one_hot(tasks, len(problem.tasks.names))
        stand_ins = self._failed | ~self.final
        return self.fit("level", self.utilities, self._known, stand_ins, **options)

    @property
    def replicates(self) -> Replicates:
        """The runs that `model` has, by visited configuration."""
        return self.model.replicates.on_host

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
        reported = self._known[self.final & ~self._failed]
        return bool((reported == 0).all()) and not self.replicates.varies.any()

    @property
    def deterministic(self) -> bool:
        """Whether replicates are useless. Runs on other tasks never are."""
        if self.problem.tasks.several:
            return False
        return self.exact or self.replicates.deterministic

    @property
    def measured(self) -> Tensor:
        """For which visited configurations the spread has been measured."""
        return (self.full_runs.sum(-1) > 1) | (self.deterministic & self.complete)

    @cached_property
    def floor(self) -> Tensor:
        """The utility below which the model expects no run, on the device."""
        model = self.model
        return model.offset + model.scale * model.replicates.floors[1]

    @cached_property
    def ceiling(self) -> float:
        """The best utility, if more runs lie on it than on the next; else infinity.

        It takes three runs, of more than one configuration.
        """
        if not self.informative or self.problem.tasks.several:
            return math.inf
        seen = self.final if self._estimates else self.counted
        values, runs = (utilities := self.utilities[seen]).unique(return_counts=True)
        rows = self._configuration[seen][utilities == values[-1]]
        piled = len(values) > 1 and runs[-1] > max(int(runs[-2]), 2)
        return float(values[-1]) if piled and rows.min() < rows.max() else math.inf

    @property
    def limit(self) -> float | None:
        """The `ceiling` as an outcome, if there is one."""
        return None if self.ceiling == math.inf else self.problem.sign * self.ceiling

    def possible_fall(self, X: Tensor) -> Tensor:
        """How far below its mean a run at each of `m x d` points might land."""
        return self.model.possible_fall(X.to(self.X)).cpu()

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
        X = self.X if self.constraints else self.points
        return log_feasibility(self.constraints, X).exp().cpu()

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
        if not self.succeeded.any() and not self._failed.all():
            raise NoRecommendationError("No run has succeeded at full length yet.")
        if not self.succeeded.any():
            raise NoRecommendationError(
                f"Every run failed ({self.finished} so far), so there is no best."
            )
        if not self.complete.any():
            raise NoRecommendationError("No configuration has run on every task yet.")
        usable = self.complete & self.log.within(self.problem.space)[self.visited]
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
        **options: Any,
    ) -> HeteroscedasticGP:
        """Model one value for each finished run, skipping NaN.

        The hyperparameters start from the last fit of that name, and stay as they
        are until the data have changed enough. `options` go to the model.
        """
        space, values = self.problem.space, values.cpu()
        keep = ~values.isnan()
        present = self._having(keep)
        model = build(
            self._model_class,
            self.log.points[present],
            values[keep],
            None if known is None else known[keep],
            bounds=space.on_host.bounds,
            categorical=space.categorical,
            failed=None if failed is None else failed[keep],
            index=(present.cumsum(0) - 1)[self._configuration[keep]],
            **options,
            **self._options,
        )
        name += signature(model)
        last, size = self.fits.get(name), (int(keep.sum()), model.scale.item())
        self.fits[name] = refit(model, model.form, last, *size, space.device)
        return model

    @cached_property
    def _constraint_values(self) -> list[Tensor]:
        """Each constraint's value in each run; NaN in failed and short ones."""
        return [self.log.slack(constraint) for constraint in self.log.constraints]
