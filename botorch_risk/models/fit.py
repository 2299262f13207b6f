"""Fitting hyperparameters, starting from those that the model holds."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar, runtime_checkable

import numpy as np
import torch
from botorch.optim.utils.timeout import minimize_with_timeout
from gpytorch.constraints import Interval
from linear_operator.utils.errors import NanError, NotPSDError
from scipy.optimize import Bounds
from torch import Tensor
from torch.nn import Module, Parameter
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from botorch_risk.core.errors import FitWarning, InputError
from botorch_risk.models.estimator import Stage
from botorch_risk.models.latent import Hyperparameters
from botorch_risk.models.priors import supports

FIT_FAILED = "A fit did not converge; the last good hyperparameters stay in use."
_LIMIT = 16.0  # On our own parameters, most of which are logarithms.


@runtime_checkable
class Fittable(Protocol):
    """A torch module that says what to maximise."""

    def fit_stages(self) -> Iterator[Stage]: ...


M = TypeVar("M", bound=Module)


def fit_model(model: M, max_iterations: int = 60) -> M:
    """Fit one of this package's models in place, by maximum a posteriori.

    The fit starts from the model's hyperparameters, so it is quick after
    `load_state_dict` or `condition_on_observations`. If it breaks down, they are
    kept, with a `FitWarning`. In a module that the model was given, parameters that
    require no gradient stay as they are.

    Args:
        model: The model.
        max_iterations: The most L-BFGS iterations for each of its GPs.

    Returns:
        The same model, in evaluation mode.
    """
    if not try_fit(model, max_iterations):
        warnings.warn(FIT_FAILED, FitWarning, stacklevel=2)
    return model


def try_fit(model: Module, max_iterations: int) -> bool:
    """Fit like `fit_model`, and return whether that worked instead of warning."""
    if not isinstance(model, Fittable):
        raise InputError(
            f"fit_model fits botorch_risk's models, not a {type(model).__name__}; "
            "use botorch.fit_gpytorch_mll for that."
        )
    before = copy.deepcopy(model.state_dict())
    fitted = False
    try:
        for module, log_density in model.train().fit_stages():
            _maximize(module, log_density, max_iterations)
        fitted = True
    except (NanError, NotPSDError):
        pass
    finally:
        if not fitted:
            model.load_state_dict(before)
        model.eval()
    return fitted


def _maximize(
    module: Module, log_density: Callable[[], Tensor], max_iterations: int
) -> None:
    parameters = free_parameters(module)
    dtype, device = parameters[0].dtype, parameters[0].device
    limit, bounds = _ranges(module, parameters)
    required = [parameter.requires_grad for parameter in parameters]

    def assign(vector: np.ndarray) -> None:
        vector_to_parameters(torch.tensor(vector, device=device), parameters)

    def loss(vector: np.ndarray) -> tuple[float, np.ndarray]:
        # Bounds would do too, but with them L-BFGS-B's first step is the raw gradient.
        assign(vector.clip(-limit, limit))
        with torch.enable_grad():
            value = -log_density()
            slopes = torch.autograd.grad(value, parameters, materialize_grads=True)
        gradient = torch.cat([slope.flatten() for slope in slopes])
        if not (value.isfinite() and gradient.isfinite().all()):
            raise NanError("The marginal likelihood is not finite.")
        return value.item(), gradient.cpu().numpy() * (abs(vector) <= limit)

    try:
        if dtype != torch.float64:
            module.double()
        for parameter in parameters:
            parameter.requires_grad_(True)
        start = parameters_to_vector(parameters).detach().cpu().numpy()
        result = minimize_with_timeout(
            loss,  # type: ignore[arg-type]
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options={"maxiter": max_iterations, "ftol": 1e-6, "gtol": 1e-2},
        )
        assign(result.x.clip(-limit, limit))
    finally:
        for parameter, flag in zip(parameters, required, strict=True):
            parameter.requires_grad_(flag)
        if dtype != torch.float64:
            module.to(dtype)


def free_parameters(module: Module) -> list[Parameter]:
    """The parameters that a fit moves, in their order."""
    resting = {
        id(parameter)
        for part in module.modules()
        if isinstance(part, Hyperparameters) and part.resting
        for parameter in part.parameters(recurse=False)
    }
    every = list(module.parameters())
    # A user's own cost model may leave it to the fit to ask for gradients.
    return [p for p in every if p.requires_grad or id(p) in resting] or every


def _ranges(
    module: Module, parameters: list[Parameter]
) -> tuple[np.ndarray, Bounds | None]:
    """The limit on the size of each number in the parameters, and their bounds.

    Bounds come from constraints that have no transform to enforce them, as BoTorch's,
    and from priors on our own parameters.
    """
    rows = {}
    for part in module.modules():
        for name, parameter in part.named_parameters(recurse=False):
            row = np.empty((3, *parameter.shape))
            row[0] = _LIMIT if isinstance(part, Hyperparameters) else np.inf
            row[1], row[2] = -np.inf, np.inf
            interval = getattr(part, f"{name}_constraint", None)
            if isinstance(interval, Interval) and not interval.enforced:
                row[1], row[2] = (end.cpu().numpy() for end in interval)
            rows[id(parameter)] = row.reshape(3, -1)
    for bounded, *ends in supports(module):
        for row, end in zip(rows[id(bounded)][1:], ends, strict=True):
            row[:] = end.numpy()
    limit, low, high = np.concatenate([rows[id(p)] for p in parameters], axis=1)
    return limit, Bounds(low, high) if np.isfinite([low, high]).any() else None
