"""Hyperparameters that are carried from one decision to the next."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import torch
from torch.nn import Module
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from botorch_risk.core.errors import FitWarning
from botorch_risk.models.base import BoxModule
from botorch_risk.models.fit import FIT_FAILED, free_parameters, try_fit

_REFIT_GROWTH = 1.2  # In the number of runs, or in the spread of the outcomes.
_COLD_ITERATIONS, _WARM_ITERATIONS = 60, 20


def refit(
    model: BoxModule,
    part: Module,
    last: Mapping[str, Any] | None,
    runs: int,
    scale: float,
    device: torch.device,
) -> dict[str, Any]:
    """Give a model its last hyperparameters, and fit if the data have changed enough.

    Args:
        model: The model, which may still be on the host.
        part: Its module that holds the hyperparameters.
        last: What this returned for the model's predecessor, if it has one.
        runs: The number of its observations.
        scale: Their spread.
        device: Where the model is to compute.

    Returns:
        The hyperparameters and when they were fitted, as JSON.
    """
    model.settle()
    parameters = free_parameters(part)
    if last is not None and len(last["theta"]) != sum(p.numel() for p in parameters):
        last = None  # From another release.
    if last is not None:
        vector_to_parameters(parameters[0].new_tensor(last["theta"]), parameters)
    model.send(device)
    if last is not None:
        change = scale / last["scale"]
        if max(runs / last["runs"], change, 1 / change) < _REFIT_GROWTH:
            return dict(last)
    fitted = try_fit(model, _COLD_ITERATIONS if last is None else _WARM_ITERATIONS)
    warned = last is not None and last["warned"]
    if not (fitted or warned):
        warnings.warn(FIT_FAILED, FitWarning, stacklevel=2)
    return {
        "theta": parameters_to_vector(free_parameters(part)).tolist(),
        "runs": runs,
        "scale": scale,
        "warned": warned or not fitted,
    }
