"""Cost as a line in the inputs: the models of BOIL and BOIL-UC."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from botorch_risk.core.tensors import safe_sqrt
from botorch_risk.models.cost import CostModel
from botorch_risk.models.latent import corners


@dataclass(frozen=True)
class _Line:
    """Weights on centred features, with covariance `root @ root.T`, and the noise."""

    weights: Tensor
    root: Tensor
    noise: Tensor


class _LinearCost(CostModel):
    """With `bounds`, the line is fitted in the unit cube; else on the raw inputs."""

    def __init__(
        self,
        train_Z: Tensor,
        seconds: Tensor,
        bounds: Tensor | None = None,
        *,
        categorical: Sequence[int] = (),
    ) -> None:
        super().__init__(train_Z, seconds, bounds, categorical=categorical)
        self._raw = bounds is None

    @abstractmethod
    def _solve(self, F: Tensor, y: Tensor) -> _Line:
        """Fit centred costs to centred `runs x p` features."""

    def moments(self, Z: Tensor) -> tuple[Tensor, Tensor]:
        mean, spread = self._predict(Z)
        return mean, safe_sqrt(spread.square().sum(-1) + self._line.noise)

    def mean_joint(self, X: Tensor) -> tuple[Tensor, Tensor]:
        mean, spread = self._predict(X)
        return mean, spread @ spread.mT

    def run_variance(self, X: Tensor) -> Tensor:
        return self._line.noise.expand(X.shape[:-1])

    @property
    def _line(self) -> _Line:
        y = self.seconds.double()
        return self._cached(
            "line", lambda: self._solve(self._centred(self.train_Z), y - y.mean())
        )

    def _predict(self, Z: Tensor) -> tuple[Tensor, Tensor]:
        F, line = self._centred(Z), self._line
        return self.seconds.double().mean() + F @ line.weights, F @ line.root

    def _centred(self, Z: Tensor) -> Tensor:
        centre = self._cached("centre", lambda: self._features(self.train_Z).mean(0))
        return self._features(Z) - centre

    def _features(self, Z: Tensor) -> Tensor:
        U = self._unit(Z)
        numeric = [dim for dim, n in enumerate(self.levels) if not n]
        labels = [corners(U[..., dim], n) for dim, n in enumerate(self.levels) if n]
        return torch.cat([(Z.double() if self._raw else U)[..., numeric], *labels], -1)


class LeastSquaresCost(_LinearCost):
    """BOIL's cost model: the least-squares line, with its usual prediction error.

    The arguments are those of `CostModel`.
    """

    def _solve(self, F: Tensor, y: Tensor) -> _Line:
        inverse = torch.linalg.pinv(F)
        weights = inverse @ y
        freedom = len(y) - 1 - (inverse * F.T).sum().round()
        squares = (y - F @ weights).square().sum()
        # A line that passes through every run says nothing of its own error.
        noise = torch.where(
            freedom > 0, squares / freedom.clamp_min(1), y.square().mean()
        )
        root = torch.linalg.qr(inverse.T, mode="r").R.T * noise.sqrt()
        return _Line(weights, root, noise * (1 + 1 / len(y)))


class BayesianRidgeCost(_LinearCost):
    """BOIL-UC's cost model: Bayesian ridge regression (MacKay, 1992; Tipping, 2001).

    Without `bounds`, its mean and sd are those of scikit-learn's `BayesianRidge` at
    its defaults. The arguments are those of `CostModel`.

    Example:
        >>> cost = fit_model(BayesianRidgeCost(train_Z, seconds))
        >>> run = cost.posterior(Z, observation_noise=True)
        >>> run.mean, run.variance.sqrt()
    """

    _HYPERPRIOR, _TOLERANCE, _ITERATIONS = 1e-6, 1e-3, 300

    def _solve(self, F: Tensor, y: Tensor) -> _Line:
        """Raise the evidence by fixed-point steps on the two precisions."""
        spectrum, basis = torch.linalg.eigh(F.T @ F)
        spectrum, rotated = spectrum.clamp_min(0), F @ basis
        projection, prior = y @ rotated, 2 * self._HYPERPRIOR
        of_noise = 1 / (y.square().mean() + torch.finfo(y.dtype).eps)
        of_weights, last = torch.ones_like(of_noise), None
        for _ in range(self._ITERATIONS):
            shrunk = spectrum + of_weights / of_noise
            weights, used = projection / shrunk, (spectrum / shrunk).sum()
            squares = (y - rotated @ weights).square().sum()
            of_weights = (used + prior) / (weights @ weights + prior)
            of_noise = (len(y) - used + prior) / (squares + prior)
            if (
                last is not None
                and (basis @ (weights - last)).norm(1) < self._TOLERANCE
            ):
                break
            last = weights
        precision = of_noise * spectrum + of_weights
        weights = basis @ (of_noise * projection / precision)
        return _Line(weights, basis / precision.sqrt(), 1 / of_noise)
