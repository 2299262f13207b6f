"""BoTorch posteriors from a plain mean and covariance."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from botorch.posteriors import GPyTorchPosterior, Posterior
from gpytorch.distributions import MultitaskMultivariateNormal, MultivariateNormal
from linear_operator.operators import DenseLinearOperator
from torch import Tensor

from botorch_risk.core.errors import InputError


class _Normal(MultivariateNormal):
    """Without GPyTorch's floor on variances, which is wrong for small units."""

    @property
    def variance(self) -> Tensor:
        diagonal = self.lazy_covariance_matrix.diagonal(dim1=-2, dim2=-1)
        return diagonal.clamp_min(torch.finfo(diagonal.dtype).tiny).expand_as(self.loc)


class _Normals(MultitaskMultivariateNormal, _Normal):
    """The same for several outputs."""


def gaussian_posterior(
    mean: Tensor, covariance: Tensor, noise: Tensor | bool, dtype: torch.dtype
) -> GPyTorchPosterior:
    """The posterior at `... x q` points, with `... x q x 1` noise if it is a tensor."""
    diagonal = covariance.diagonal(dim1=-2, dim2=-1)
    # A relative jitter lets repeated points be sampled, whatever the units.
    extra = diagonal.abs() * max(1e-9, 64 * torch.finfo(dtype).eps)
    if isinstance(noise, Tensor):
        extra = extra + noise.squeeze(-1)
    covariance = (covariance + extra.diag_embed()).expand(*mean.shape, mean.shape[-1])
    return GPyTorchPosterior(
        _Normal(mean.to(dtype), DenseLinearOperator(covariance.to(dtype)))
    )


def independent_outputs(outputs: Sequence[GPyTorchPosterior]) -> GPyTorchPosterior:
    """One posterior for independent outputs at the same `... x q` points."""
    mean = torch.cat([output.mean for output in outputs], dim=-1)
    blocks = torch.stack([o.distribution.covariance_matrix for o in outputs], dim=-1)
    # ... x q x outputs x q x outputs
    covariance = blocks.diag_embed().transpose(-3, -2).flatten(-2).flatten(-3, -2)
    return GPyTorchPosterior(_Normals(mean, DenseLinearOperator(covariance)))


class GaussianModel(Model, ABC):
    """A single-output BoTorch model defined by its mean, covariance and noise."""

    @abstractmethod
    def mean_joint(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and covariance behind `posterior`, as plain float64 tensors."""

    @abstractmethod
    def run_variance(self, X: Tensor) -> Tensor:
        """The expected run-to-run variance at `... x d` points, in float64."""

    @property
    def num_outputs(self) -> int:
        return 1

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: PosteriorTransform | None = None,
    ) -> Posterior:
        """The posterior of the mean outcome at `batch x q x d` points.

        With `observation_noise=True` it is that of one new run at each point; a
        `batch x q x 1` tensor gives the variances to add instead.
        """
        if output_indices is not None:
            _check_one_output(output_indices)
        if not isinstance(observation_noise, bool | Tensor):
            raise InputError("observation_noise must be True, False or a tensor.")
        if observation_noise is True:
            observation_noise = self.run_variance(X)[..., None]
        posterior = gaussian_posterior(*self.mean_joint(X), observation_noise, X.dtype)
        if posterior_transform is None:
            return posterior
        return posterior_transform(posterior=posterior, X=X)

    def subset_output(self, idcs: list[int]) -> Self:
        """A copy of the model, given `[0]` for its one output."""
        _check_one_output(idcs)
        return copy.deepcopy(self)


def _check_one_output(indices: Sequence[int]) -> None:
    if list(indices) not in ([0], [-1]):
        raise InputError(f"There is one output, got the indices {indices}.")
