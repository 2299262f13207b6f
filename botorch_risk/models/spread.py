"""The mean outcome and the spread between runs, as two outputs of one model."""

from __future__ import annotations

import copy

import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from botorch.posteriors import GPyTorchPosterior, Posterior
from torch import Tensor

from botorch_risk.core.errors import InputError, UnsupportedError
from botorch_risk.core.tensors import safe_sqrt
from botorch_risk.models.heteroscedastic import HeteroscedasticGP
from botorch_risk.models.posterior import GaussianModel, independent_outputs


class _Spread(GaussianModel):
    """The standard deviation between runs."""

    def __init__(self, model: HeteroscedasticGP) -> None:
        super().__init__()
        self.model = model

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    def mean_joint(self, X: Tensor) -> tuple[Tensor, Tensor]:
        variance, covariance = self.model.variance_joint(X)
        error = safe_sqrt(covariance.diagonal(dim1=-2, dim2=-1))
        # The root's secant over one sd, since its tangent is vertical at zero.
        slope = 1 / (safe_sqrt(variance + error) + safe_sqrt(variance))
        return safe_sqrt(variance), slope[..., None] * covariance * slope[..., None, :]

    def run_variance(self, X: Tensor) -> Tensor:
        raise UnsupportedError(
            "One run shows no spread, so it has no observation noise."
        )


class MeanAndSpread(Model):
    """A model with two outputs: the mean outcome, and the sd between runs.

    Their posteriors are Gaussian and independent. BoTorch maximises every output, so
    give the spread a weight of -1 in the objective.

    Args:
        model: A fitted model. Later changes to it show here too.

    Example:
        >>> objective = WeightedMCMultiOutputObjective(torch.tensor([1.0, -1.0]))
        >>> qLogNoisyExpectedHypervolumeImprovement(
        ...     MeanAndSpread(model), ref_point, train_X, objective=objective
        ... )
    """

    def __init__(self, model: HeteroscedasticGP) -> None:
        if not isinstance(model, HeteroscedasticGP):
            raise InputError(
                f"MeanAndSpread needs a HeteroscedasticGP, got {model!r:.60}."
            )
        super().__init__()
        self.model = model

    @property
    def num_outputs(self) -> int:
        return 2

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: PosteriorTransform | None = None,
    ) -> Posterior:
        """The posterior of the mean and the sd at `batch x q x d` points."""
        outputs = self._outputs([0, 1] if output_indices is None else output_indices)
        noises: list[bool | Tensor] = [observation_noise] * len(outputs)
        if isinstance(observation_noise, Tensor):
            noises = [
                *observation_noise.expand(*X.shape[:-1], len(outputs)).split(1, -1)
            ]
        each: list[GPyTorchPosterior] = [
            output.posterior(X, observation_noise=noise)  # type: ignore[misc]
            for output, noise in zip(outputs, noises, strict=True)
        ]
        posterior = each[0] if len(each) == 1 else independent_outputs(each)
        if posterior_transform is None:
            return posterior
        return posterior_transform(posterior=posterior, X=X)

    def subset_output(self, idcs: list[int]) -> Model:
        """A copy with the mean, `[0]`, the spread, `[1]`, or both, `[0, 1]`."""
        outputs = self._outputs(idcs)
        return copy.deepcopy(outputs[0] if len(outputs) == 1 else self)

    def _outputs(self, indices: list[int]) -> list[GaussianModel]:
        if list(indices) not in ([0], [1], [0, 1]):
            raise InputError(f"The outputs are [0], [1] or [0, 1], got {indices}.")
        return [_Spread(self.model) if index else self.model for index in indices]
