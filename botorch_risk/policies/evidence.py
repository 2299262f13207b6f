"""The models of a study's finished runs, refitted only as the data grow."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from botorch_risk.acquisition.feasibility import log_feasibility
from botorch_risk.errors import FitWarning, NoRecommendationError
from botorch_risk.models import Belief, HeteroscedasticGP, ScoreBelief
from botorch_risk.models.fit import FIT_FAILED, try_fit
from botorch_risk.policies.history import History
from botorch_risk.policies.problem import Problem
from botorch_risk.risk import RiskMeasure

T = TypeVar("T")

_REFIT_GROWTH = 1.2  # In the number of runs, or in the spread of the outcomes.
_COLD_ITERATIONS, _WARM_ITERATIONS = 60, 20


class Evidence:
    """What the finished runs say. Outcomes are turned so that higher is better.

    Args:
        problem: The study's settings.
        history: Its runs.
        model_options: Keywords for `HeteroscedasticGP`.
        fits: What `fits_to_keep` gave at the last decision.

    Attributes:
        fits: For each model, its hyperparameters and when they were fitted, as JSON.
        visited: The configurations that have a finished run.
    """

    def __init__(
        self,
        problem: Problem,
        history: History,
        model_options: Mapping[str, Any],
        fits: Mapping[str, Any],
    ) -> None:
        self.problem, self.history, self.fits = problem, history, dict(fits)
        self._options, self._inherited = model_options, dict(fits)
        self._configuration, self._values, self._known = history.columns()
        self.finished = history.finished
        self._predictions: dict[tuple[str, RiskMeasure], Any] = {}
        self.visited = self._configuration.unique()
        self.X = history.X[self.visited]
        self.succeeded = torch.isin(
            self.visited, self._configuration[~self._values.isnan()].unique()
        )

    @cached_property
    def gains(self) -> Tensor:
        """The outcome of each finished run, failures included."""
        return self.problem.gains(self._values)

    @cached_property
    def informative(self) -> bool:
        """Whether the runs so far tell any configuration from another."""
        return bool(self.succeeded.any()) and (
            bool(self.gains.min() < self.gains.max()) or bool(self.constraints)
        )

    @cached_property
    def model(self) -> HeteroscedasticGP:
        """The model of the objective."""
        return self.fit("objective", self.gains, self._known, self._values.isnan())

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
        return self._at_visited(self.model.belief, risk)

    def scores(self, risk: RiskMeasure) -> ScoreBelief:
        """The posterior of each visited configuration's score."""
        return self._at_visited(self.model.score_belief, risk)

    def _at_visited(self, predict: Callable[..., T], risk: RiskMeasure) -> T:
        if (key := (predict.__name__, risk)) not in self._predictions:
            self._predictions[key] = predict(self.X, risk)
        return self._predictions[key]

    @cached_property
    def chance_feasible(self) -> Tensor:
        """For each visited configuration, the chance that it meets the constraints."""
        return log_feasibility(self.constraints, self.X).exp()

    def fits_to_keep(self) -> dict[str, Any]:
        """The fits to hand on, which do not depend on what has been looked at."""
        if not self.informative:
            return self._inherited
        _ = self.model, self.constraints
        return dict(self.fits)

    def recommendable(self) -> Tensor:
        """Which visited configurations may be recommended; at least one.

        Raises:
            NoRecommendationError: If there is none.
        """
        if not self.finished:
            raise NoRecommendationError("No run has finished yet.")
        if not self.succeeded.any():
            raise NoRecommendationError(
                f"Every run failed ({self.finished} so far), so there is no best."
            )
        usable = self.succeeded & self.history.within(self.problem.space)[self.visited]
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
        blown_up = self._configuration[self.problem.blown_up(self._values)]
        sound, chance = ~torch.isin(self.visited, blown_up), self.chance_feasible
        for safe in (sound & (chance >= 0.9), sound & (chance >= 0.5)):
            if (among & safe).any():
                return among & safe
        return among & (chance >= 0.5)

    def fit(
        self,
        name: str,
        values: Tensor,
        known: Tensor | None = None,
        failed: Tensor | None = None,
    ) -> HeteroscedasticGP:
        """Model one value for each finished run, skipping NaN.

        The hyperparameters start from the last fit of that name, and stay as they
        are until the data have changed enough.
        """
        space, keep = self.problem.space, ~values.isnan()
        rows, index = self._configuration[keep].unique(return_inverse=True)
        model = HeteroscedasticGP(
            self.history.X[rows],
            values[keep],
            None if known is None else known[keep],
            bounds=space.bounds,
            categorical=space.categorical,
            failed=None if failed is None else failed[keep],
            index=index,
            **self._options,
        )
        runs, scale, last = len(index), model.scale.item(), self.fits.get(name)
        size = sum(parameter.numel() for parameter in model.parameters())
        if last is not None and len(last["theta"]) != size:  # From another release.
            last = None
        if last is not None:
            vector_to_parameters(values.new_tensor(last["theta"]), model.parameters())
            change = scale / last["scale"]
            if max(runs / last["runs"], change, 1 / change) < _REFIT_GROWTH:
                return model
        fitted = try_fit(model, _COLD_ITERATIONS if last is None else _WARM_ITERATIONS)
        warned = last is not None and last["warned"]
        if not (fitted or warned):
            warnings.warn(FIT_FAILED, FitWarning, stacklevel=2)
        self.fits[name] = {
            "theta": parameters_to_vector(model.parameters()).tolist(),
            "runs": runs,
            "scale": scale,
            "warned": warned or not fitted,
        }
        return model

    @cached_property
    def _constraint_values(self) -> Tensor:
        """The `constraints x runs` values; a failed run may have none."""
        rows = self.history.constraints
        count = max(map(len, rows), default=0)
        missing = (torch.nan,) * count
        padded = [row or missing for row in rows] if count else []
        return self._values.new_tensor(padded).view(len(rows), count).T
