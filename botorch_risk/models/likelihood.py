"""The model as an exact GP of its runs, which is how BoTorch cross-validates one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from botorch.models.transforms.outcome import OutcomeTransform
from botorch.posteriors import Posterior, TransformedPosterior
from gpytorch.distributions import MultivariateNormal
from gpytorch.likelihoods import _GaussianLikelihoodBase
from gpytorch.mlls import ExactMarginalLogLikelihood, MarginalLogLikelihood
from linear_operator.operators import DiagLinearOperator
from torch import Tensor

from botorch_risk.core.errors import UnsupportedError
from botorch_risk.models.quadrature import unwarped
from botorch_risk.models.warp import Warp

OWN_FIT = (
    "HeteroscedasticGP learns the variance between runs with the mean, which no "
    "marginal log likelihood of GPyTorch describes. Fit it with fit_model, or with "
    "fit_gpytorch_mll and an ExactMarginalLogLikelihood of its own likelihood."
)


class PriorAtRuns(MultivariateNormal):
    """The prior at the training inputs, which is all that `RunLikelihood` serves."""


class RunLikelihood(_GaussianLikelihoodBase):
    """Gaussian noise that has, for each training run, the model's variance there.

    Args:
        variances: Gives them, on the scale of the model's `train_targets`.
    """

    def __init__(self, variances: Callable[[], Tensor]) -> None:
        super().__init__(self._covariance)
        self._variances = variances

    @property
    def noise(self) -> Tensor:
        """The variance of each training run."""
        return self._variances()

    def marginal(self, function_dist: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(function_dist, PriorAtRuns):
            raise UnsupportedError(
                f"{OWN_FIT} To predict runs, use posterior(X, observation_noise=True)."
            )
        return super().marginal(function_dist, *args, **kwargs)

    def _covariance(self, *_: Any, shape: torch.Size) -> DiagLinearOperator:
        if shape[-1] != (noise := self.noise).shape[-1]:
            raise UnsupportedError("The likelihood is that of the training runs only.")
        return DiagLinearOperator(noise)


def check_fit(mll: MarginalLogLikelihood, options: dict[str, Any]) -> None:
    """Refuse what `fit_gpytorch_mll` was given, unless `fit_model` honours it."""
    if type(mll) is not ExactMarginalLogLikelihood or not isinstance(
        mll.likelihood, RunLikelihood
    ):
        raise UnsupportedError(OWN_FIT)
    if given := [name for name, value in options.items() if value]:
        raise UnsupportedError(f"HeteroscedasticGP's fit does not take {given}.")


class WarpTransform(OutcomeTransform):
    """Standardising and then a warp, as the outcome transform that BoTorch undoes."""

    def __init__(self, warp: Warp, offset: Tensor, scale: Tensor) -> None:
        super().__init__()
        self.warp, self.offset, self.scale = warp, offset, scale

    def forward(
        self, Y: Tensor, Yvar: Tensor | None = None, X: Tensor | None = None
    ) -> tuple[Tensor, None]:
        _refuse_variances(Yvar)
        return self.warp((Y - self.offset) / self.scale).to(Y), None

    def untransform(
        self, Y: Tensor, Yvar: Tensor | None = None, X: Tensor | None = None
    ) -> tuple[Tensor, None]:
        _refuse_variances(Yvar)
        return (self.offset + self.scale * self.warp.inverse(Y)).to(Y), None

    def untransform_posterior(
        self, posterior: Posterior, X: Tensor | None = None
    ) -> Posterior:
        def moments(mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
            y, _, spread = unwarped(self.warp, mean.double(), variance.double())
            return self.offset + self.scale * y, self.scale.square() * spread

        return TransformedPosterior(
            posterior,
            lambda samples: self.untransform(samples)[0],
            lambda mean, variance: moments(mean, variance)[0].to(mean),
            lambda mean, variance: moments(mean, variance)[1].to(mean),
        )

    @property
    def _is_linear(self) -> bool:
        # BoTorch asks this to learn whether the model's posterior is Gaussian. It is.
        return True


def _refuse_variances(Yvar: Tensor | None) -> None:
    if Yvar is not None:
        raise UnsupportedError("The warp transforms outcomes, not their variances.")
