"""Predictions of an experiment's metrics, in the shapes that Ax stores and reads."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from ax.adapter.base import Adapter
from ax.adapter.data_utils import ExperimentData
from ax.core.arm import Arm
from ax.core.experiment import Experiment
from ax.core.observation import ObservationData, ObservationFeatures
from ax.core.search_space import SearchSpace
from ax.generators.base import Generator

from botorch_risk.ax.reading import Reading
from botorch_risk.core.errors import InputError, NoRecommendationError
from botorch_risk.core.runs import usable
from botorch_risk.models.posterior import GaussianModel


class MetricModels:
    """A model of the mean of each metric, fitted when first asked for.

    A metric that is the whole objective shares the objective's model, in which failed
    runs count as bad outcomes. The others rest on the runs that succeeded.

    Args:
        reading: The experiment.
        arms: If given, only the runs of the arms with these names are used.
        fits: Hyperparameters to start from, in place of the study's.
    """

    def __init__(
        self,
        reading: Reading,
        arms: Collection[str] | None = None,
        fits: Mapping[str, Any] | None = None,
    ) -> None:
        self.reading, self._arms = reading, arms
        optimizer = reading.optimizer
        # Evidence of its own, so that these fits are never stored with the study.
        self.evidence = optimizer.policy.evidence(
            optimizer.problem,
            optimizer.history,
            optimizer.evidence.fits_to_keep() if fits is None else fits,
        )
        self._models: dict[str, GaussianModel | None] = {}

    def predict(
        self, metric: str, points: Sequence[Mapping[str, Any]], noisy: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and its variance at each point; NaN if the metric has no data."""
        reading = self.reading
        try:
            X = self.evidence.X.new_tensor([reading.encoding.encode(p) for p in points])
        except ValueError as error:
            raise InputError(f"Cannot predict at a point: {error}.") from None
        if metric not in self._models:
            self._models[metric] = self._fit(metric)
        if (model := self._models[metric]) is None:
            return np.full(len(X), math.nan), np.full(len(X), math.nan)
        mean, covariance = model.mean_joint(X[:, None])
        variance = covariance.flatten() + noisy * model.run_variance(X)
        unit = 1.0
        if self._is_objective(metric):
            unit = self.evidence.problem.sign * reading.outcomes.weights[metric]
        mean, variance = mean.flatten() / unit, variance.clamp_min(0) / unit**2
        return mean.cpu().numpy(), variance.cpu().numpy()

    def _is_objective(self, metric: str) -> bool:
        return list(self.reading.outcomes.weights) == [metric]

    def _fit(self, metric: str) -> GaussianModel | None:
        evidence, runs = self.evidence, self.reading.finished
        if self._is_objective(metric):
            if self._arms is None:
                return self.reading.optimizer.evidence.outcome
            name, values = "objective", evidence.utilities.clone()
            values[~evidence.final] = math.nan
        else:
            reported = [usable(run.metrics.get(metric, (math.nan,))[0]) for run in runs]
            name, values = f"metric {metric}", evidence.X.new_tensor(reported)
        if self._arms is not None:
            values[[run.arm.name not in self._arms for run in runs]] = math.nan
        return None if values.isnan().all() else evidence.fit(name, values)


def best_arm_predictions(
    reading: Reading, experiment: Experiment
) -> tuple[Arm, tuple[dict[str, float], dict[str, dict[str, float]]]] | None:
    """The recommended arm, if any, and its prediction of the objective's metrics."""
    try:
        _, arm = reading.recommend()
    except NoRecommendationError:
        return None
    return arm.clone(), predict_objective(reading, experiment, arm)


def predict_objective(
    reading: Reading, experiment: Experiment, arm: Arm
) -> tuple[dict[str, float], dict[str, dict[str, float]]]:
    """The mean of each metric of the objective at an arm, and that mean's variance."""
    models, means, covariances = MetricModels(reading), {}, {}
    for signature in reading.outcomes.weights:
        name = experiment.signature_to_metric[signature].name
        mean, variance = models.predict(signature, [arm.parameters])
        means[name], covariances[name] = mean.item(), {name: variance.item()}
    return means, covariances


class _Predictive(Generator):
    can_predict = can_model_in_sample = True


class RiskAdapter(Adapter):
    """Serves `client.predict` and Ax's analyses.

    It is no `TorchAdapter` on purpose: behind one of those, Ax reports the luckiest
    single run as best whenever cross-validation looks poor.
    """

    def __init__(self, experiment: Experiment, reading: Reading) -> None:
        super().__init__(
            experiment=experiment,
            generator=_Predictive(),
            expand_model_space=False,
            fit_on_init=False,
        )
        self._models = MetricModels(reading)
        self.outcomes = sorted(
            {name for run in reading.finished for name in run.metrics}
        )
        self._metric_signatures = set(self.outcomes)

    def _predict(
        self,
        observation_features: list[ObservationFeatures],
        use_posterior_predictive: bool = False,
    ) -> list[ObservationData]:
        return self._apply(self._models, observation_features, use_posterior_predictive)

    def _cross_validate(
        self,
        search_space: SearchSpace,
        cv_training_data: ExperimentData,
        cv_test_points: list[ObservationFeatures],
        use_posterior_predictive: bool = False,
    ) -> list[ObservationData]:
        self._predict(cv_test_points)  # Fits the hyperparameters that the folds share.
        arms = set(cv_training_data.arm_data.index.get_level_values("arm_name"))
        models = MetricModels(self._models.reading, arms, self._models.evidence.fits)
        return self._apply(models, cv_test_points, use_posterior_predictive)

    def _apply(
        self, models: MetricModels, features: list[ObservationFeatures], noisy: bool
    ) -> list[ObservationData]:
        points = [feature.parameters for feature in features]
        means, variances = np.stack(
            [models.predict(metric, points, noisy) for metric in self.outcomes], axis=-1
        )
        return [
            ObservationData(self.outcomes, mean, np.diag(variance))
            for mean, variance in zip(means, variances, strict=True)
        ]
