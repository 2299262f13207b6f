"""Predictions of an experiment's metrics, in the shapes that Ax stores and reads."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from ax.core.arm import Arm
from ax.core.observation import ObservationData, ObservationFeatures
from ax.generators.base import Generator

from botorch_risk.ax.private import AdapterHooks
from botorch_risk.ax.reader import TrialReader
from botorch_risk.core.errors import InputError, NoRecommendationError
from botorch_risk.core.log import as_stored
from botorch_risk.core.runs import Run
from botorch_risk.models.posterior import GaussianModel


class MetricModels:
    """A model of the mean of each metric, fitted when first asked for.

    A metric that is the whole objective shares the objective's model, in which failed
    runs count as bad outcomes. The others rest on the runs that succeeded. With
    several tasks, each task has models of its own, in its own units.

    Args:
        reader: The experiment.
        arms: If given, only the runs of the arms with these names are used.
        fits: Hyperparameters to start from, in place of the study's.
    """

    def __init__(
        self,
        reader: TrialReader,
        arms: Collection[str] | None = None,
        fits: Mapping[str, Any] | None = None,
    ) -> None:
        self.reader, self._arms = reader, arms
        optimizer = reader.optimizer
        # Evidence of its own, so that these fits are never stored with the study.
        self.evidence = optimizer.policy.evidence(
            optimizer.problem,
            optimizer.log,
            reader.metric_fits | optimizer.evidence.fits_to_keep()
            if fits is None
            else fits,
        )
        self._models: dict[tuple[str, Any], GaussianModel | None] = {}

    def predict(
        self, metric: str, points: Sequence[Mapping[str, Any]], noisy: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and its variance at each point; NaN if the metric has no data."""
        split = list(map(self.reader.task.split, points))
        tasks, moments = [task for _, task in split], np.empty((2, len(points)))
        for task in dict.fromkeys(tasks):
            at = [i for i, own in enumerate(tasks) if own == task]
            moments[:, at] = self._on_task(
                metric, task, [split[i][0] for i in at], noisy
            )
        return moments[0], moments[1]

    def _on_task(
        self, metric: str, task: Any, points: Sequence[Mapping[str, Any]], noisy: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        reader = self.reader
        try:
            X = self.evidence.X.new_tensor([reader.names.encode(p) for p in points])
        except ValueError as error:
            raise InputError(f"Cannot predict at a point: {error}.") from None
        if (metric, task) not in self._models:
            self._models[metric, task] = self._fit(metric, task)
        if (model := self._models[metric, task]) is None:
            return np.full(len(X), math.nan), np.full(len(X), math.nan)
        mean, covariance = model.mean_joint(X[:, None])
        variance = covariance.flatten() + noisy * model.run_variance(X)
        unit = 1.0
        if self._is_objective(metric):
            unit = self.evidence.problem.sign * reader.objective.weights[metric]
        mean, variance = mean.flatten() / unit, variance.clamp_min(0) / unit**2
        return mean.cpu().numpy(), variance.cpu().numpy()

    def _is_objective(self, metric: str) -> bool:
        alone = not self.evidence.problem.tasks.several
        return alone and list(self.reader.objective.weights) == [metric]

    def _fit(self, metric: str, task: Any) -> GaussianModel | None:
        if self._is_objective(metric) and self._arms is None:
            return self.reader.optimizer.evidence.outcome
        evidence, runs = self.evidence, self.reader.optimizer.log.evidence()
        if self._is_objective(metric):
            name, values = "level", evidence.utilities.clone()
            values[~evidence.final] = math.nan
        else:
            reported = [
                as_stored(_final_metrics(run).get(metric, math.nan)) for run in runs
            ]
            name, values = f"metric {metric} {task}", evidence.X.new_tensor(reported)
            values[[run.task != task for run in runs]] = math.nan
        if self._arms is not None:
            values[
                [self.reader.arms[run.number].name not in self._arms for run in runs]
            ] = math.nan
        if values.isnan().all():
            return None
        return evidence.fit(name, values, maximize=self._is_objective(metric) or None)


def best_arm_predictions(
    reader: TrialReader,
) -> tuple[Arm, tuple[dict[str, float], dict[str, dict[str, float]]]] | None:
    """The recommended arm, if any, and its prediction of the objective's metrics."""
    try:
        arm = reader.arm_of(reader.optimizer.recommend())
    except NoRecommendationError:
        return None
    return arm.clone(), predict_objective(reader, arm)


def predict_objective(
    reader: TrialReader, arm: Arm
) -> tuple[dict[str, float], dict[str, dict[str, float]]]:
    """The mean of each metric of the objective at an arm, and that mean's variance."""
    models, means, covariances = MetricModels(reader), {}, {}
    for signature in reader.objective.weights:
        name = reader.experiment.signature_to_metric[signature].name
        mean, variance = models.predict(signature, [arm.parameters])
        means[name], covariances[name] = mean.item(), {name: variance.item()}
    reader.metric_fits = models.evidence.fits
    return means, covariances


class _Predictive(Generator):
    can_predict = can_model_in_sample = True


class RiskAdapter(AdapterHooks):
    """Serves `client.predict` and Ax's analyses.

    It is no `TorchAdapter` on purpose: behind one of those, Ax reports the luckiest
    single run as best whenever cross-validation looks poor.
    """

    def __init__(self, reader: TrialReader) -> None:
        super().__init__(
            experiment=reader.experiment,
            generator=_Predictive(),
            expand_model_space=False,
            fit_on_init=False,
        )
        self._models = MetricModels(reader)
        runs = reader.optimizer.log.evidence()
        self.set_outcomes(sorted(set().union(*map(_final_metrics, runs))))

    def observations(
        self, features: list[ObservationFeatures], noisy: bool, arms: set[str] | None
    ) -> list[ObservationData]:
        models, points = self._models, [feature.parameters for feature in features]
        if arms is not None:
            # This fits the hyperparameters that the folds share.
            self.observations(features, noisy, None)
            models = MetricModels(models.reader, arms, models.evidence.fits)
        means, variances = np.stack(
            [models.predict(metric, points, noisy) for metric in self.outcomes], axis=-1
        )
        return [
            ObservationData(self.outcomes, mean, np.diag(variance))
            for mean, variance in zip(means, variances, strict=True)
        ]


def _final_metrics(run: Run) -> dict[str, float]:
    return run.metrics if run.final and run.error is None else {}
