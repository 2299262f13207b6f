"""What a form of the heteroscedastic model provides, in standardised units."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Protocol

import gpytorch
import torch
from torch import Tensor

from botorch_risk.models.core import Factor, Prior
from botorch_risk.models.replicates import Replicates

# Hyperparameters to fit together, and the log posterior density that they maximise.
Stage = tuple[gpytorch.Module, Callable[[], Tensor]]


class Solution(Protocol):
    """A form conditioned on data. `U` holds `... x q x d` points in the unit cube."""

    @property
    def data(self) -> Replicates:
        """What it is conditioned on."""

    @property
    def level(self) -> Factor:
        """The GP of the mean, on the warped scale if there is one."""

    def moments(self, U: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The marginal mean and sd of the mean outcome, then those of the variance."""

    def mean_at(self, U: Tensor) -> Tensor:
        """The posterior mean of the GP, on the warped scale if there is one."""

    def fall(self, U: Tensor, level: Tensor, sign: int) -> Tensor:
        """How far below that `level` runs at `m` points may land, if `sign` is up."""

    def mean_joint(self, U: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and covariance of the mean outcome."""

    def variance_joint(self, U: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and covariance of the run-to-run variance."""

    def expecting(self, U: Tensor) -> Solution:
        """The solution if a run at each of `m x d` points came out as predicted."""


class Estimator(gpytorch.Module, ABC):
    """The hyperparameters of one way to model the mean and the variance."""

    @staticmethod
    def weights(count: Tensor) -> Tensor:
        """How much a run counts in standardising, by its configuration's runs."""
        return torch.ones_like(count)

    @abstractmethod
    def prior(self, data: Replicates) -> Prior:
        """The GP of the mean, before any run."""

    @abstractmethod
    def stages(self, data: Replicates) -> Iterator[Stage]:
        """The fits to make, in order; each may use the results of those before."""

    @abstractmethod
    def solve(self, data: Replicates) -> Solution:
        """Condition on the data at the current hyperparameters."""
