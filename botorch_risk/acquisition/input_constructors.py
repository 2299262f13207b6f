"""How Ax's modular BoTorch generator builds our acquisitions."""

from __future__ import annotations

from typing import Any

import torch
from botorch.acquisition.input_constructors import acqf_input_constructor
from botorch.acquisition.objective import (
    MCAcquisitionObjective,
    PosteriorTransform,
    ScalarizedPosteriorTransform,
)
from botorch.models.model import Model
from botorch.utils.datasets import SupervisedDataset
from torch import Tensor

from botorch_risk.acquisition.batch import qMeanVarianceUCB, qRiskUCB
from botorch_risk.acquisition.cost import LogEIPerEffectiveCost, qLogEIPerEffectiveCost
from botorch_risk.acquisition.ucb import MeanVarianceUCB, RiskUCB
from botorch_risk.core.errors import InputError, UnsupportedError
from botorch_risk.core.risk import DEFAULT_RISK, RiskMeasure
from botorch_risk.models import LogCostModel, fit_model
from botorch_risk.models.cost import cost_model_named


def _maximizes(
    posterior_transform: PosteriorTransform | None,
    objective: MCAcquisitionObjective | None,
    constraints: list[Any] | None,
) -> bool:
    # Ax states the direction as the weight of a posterior transform.
    weights = [1.0] if posterior_transform is None else []
    if isinstance(posterior_transform, ScalarizedPosteriorTransform):
        weights = posterior_transform.get_buffer("weights").tolist()
    if constraints or objective is not None or weights not in ([1], [-1]):
        raise UnsupportedError(
            "In Ax's modular generator, the risk acquisitions take one metric and no "
            "outcome constraints. AdaptiveReplicationNode supports more."
        )
    return weights == [1]


@acqf_input_constructor(RiskUCB, qRiskUCB)
def _risk_inputs(
    model: Model,
    risk: RiskMeasure = DEFAULT_RISK,
    beta: float = 2.0,
    X_pending: Tensor | None = None,
    posterior_transform: PosteriorTransform | None = None,
    objective: MCAcquisitionObjective | None = None,
    constraints: list[Any] | None = None,
) -> dict[str, Any]:
    return {
        "model": model,
        "risk": risk,
        "beta": beta,
        "maximize": _maximizes(posterior_transform, objective, constraints),
        "X_pending": X_pending,
    }


@acqf_input_constructor(MeanVarianceUCB, qMeanVarianceUCB)
def _mean_variance_inputs(
    model: Model,
    alpha: float | None = None,
    beta: float = 2.0,
    X_pending: Tensor | None = None,
    posterior_transform: PosteriorTransform | None = None,
    objective: MCAcquisitionObjective | None = None,
    constraints: list[Any] | None = None,
) -> dict[str, Any]:
    if alpha is None:
        raise InputError("Give alpha in botorch_acqf_options; it has no default.")
    return {
        "model": model,
        "alpha": alpha,
        "beta": beta,
        "maximize": _maximizes(posterior_transform, objective, constraints),
        "X_pending": X_pending,
    }


def _fitted_cost(
    data: list[SupervisedDataset],
    bounds: list[tuple[float, float]],
    kind: object,
    metric: str,
    length: str | None,
) -> Model:
    tracked = {name: dataset for dataset in data for name in dataset.outcome_names}
    if metric not in tracked:
        raise InputError(
            f"The cost metric {metric!r} is not among the modelled {list(tracked)}. "
            "Track it, or give a fitted cost_model."
        )
    dataset = tracked[metric]
    Z, names = dataset.X, dataset.feature_names
    seconds = dataset.Y[:, dataset.outcome_names.index(metric)]
    if (seconds <= 0).any():
        raise InputError(
            f"The values of {metric!r} are not all positive. Ax rescales them unless "
            'generator_kwargs has "transforms": MBM_X_trans.'
        )
    if length is not None and length not in names:
        raise InputError(f"length_parameter {length!r} is not among {names}.")
    cls, options = cost_model_named(kind), {}
    if issubclass(cls, LogCostModel):
        options["length_dim"] = None if length is None else names.index(length)
    return fit_model(cls(Z, seconds, Z.new_tensor(bounds).T, **options))  # type: ignore[arg-type]


@acqf_input_constructor(LogEIPerEffectiveCost, qLogEIPerEffectiveCost)
def _per_cost_inputs(
    model: Model,
    training_data: SupervisedDataset | dict[Any, SupervisedDataset],
    bounds: list[tuple[float, float]],
    cost_model: Model | type | str = "LogCostModel",
    cost_metric: str = "seconds",
    length_parameter: str | None = None,
    best_f: float | None = None,
    beta: float = 1.0,
    X_pending: Tensor | None = None,
    posterior_transform: PosteriorTransform | None = None,
    objective: MCAcquisitionObjective | None = None,
    constraints: list[Any] | None = None,
) -> dict[str, Any]:
    """The cost model is given, or fitted to a metric; `best_f` is the highest mean."""
    if constraints or objective is not None:
        raise UnsupportedError(
            "In Ax's modular generator, the cost acquisitions take no outcome "
            "constraints. CostAwareNode supports them."
        )
    several = isinstance(training_data, dict)
    data: Any = list(training_data.values()) if several else [training_data]  # type: ignore[union-attr]
    if not isinstance(cost_model, Model):
        cost_model = _fitted_cost(
            data, bounds, cost_model, cost_metric, length_parameter
        )
    if best_f is None:
        X = torch.cat([dataset.X for dataset in data])[:, None]
        with torch.no_grad():
            seen: Any = model.posterior(X, posterior_transform=posterior_transform)
        best_f = float(seen.mean.max())
    return {
        "model": model,
        "cost_model": cost_model,
        "best_f": best_f,
        "beta": beta,
        "posterior_transform": posterior_transform,
        **({} if X_pending is None else {"X_pending": X_pending}),
    }
