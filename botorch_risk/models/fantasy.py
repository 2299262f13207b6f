"""A batch of models, each conditioned on imagined runs, for look-ahead acquisitions."""

from __future__ import annotations

import torch
from botorch.models.model import FantasizeMixin
from linear_operator.utils.cholesky import psd_safe_cholesky
from torch import Tensor

from botorch_risk.models.likelihood import RunLikelihood
from botorch_risk.models.posterior import GaussianModel


class FantasyModel(GaussianModel, FantasizeMixin):  # type: ignore[misc]
    """The mean outcome of `parent`, given `batch x m x 1` runs at `... x m x d` points.

    The runs have the parent's expected variance, unless `noise` has a number there.
    """

    X: Tensor
    y: Tensor
    noise: Tensor | None

    def __init__(
        self, parent: GaussianModel, X: Tensor, Y: Tensor, noise: Tensor | None
    ) -> None:
        super().__init__()
        self.parent = parent
        known = None if noise is None else noise.squeeze(-1)
        for name, data in (("X", X), ("y", Y.squeeze(-1)), ("noise", known)):
            self.register_buffer(name, data, persistent=False)

    @property
    def batch_shape(self) -> torch.Size:
        own = self.X.shape[:-2], self.y.shape[:-1]
        return torch.broadcast_shapes(self.parent.batch_shape, *own)

    @property
    def likelihood(self) -> RunLikelihood:
        """The noise of the imagined runs. `fantasize` and `ModelListGP` ask for it."""
        return RunLikelihood(self._noise)

    def condition_on_observations(  # type: ignore[override]
        self, X: Tensor, Y: Tensor, noise: Tensor | None = None
    ) -> FantasyModel:
        """The batch, given further runs."""
        return FantasyModel(self, X, Y, noise)

    def run_variance(self, X: Tensor) -> Tensor:
        return self.parent.run_variance(X)

    def mean_joint(self, X: Tensor) -> tuple[Tensor, Tensor]:
        m = self.X.shape[-2]
        batch = torch.broadcast_shapes(self.X.shape[:-2], X.shape[:-2])
        both = torch.cat([part.expand(*batch, -1, -1) for part in (self.X, X)], dim=-2)
        mean, covariance = self.parent.mean_joint(both)
        L = psd_safe_cholesky(covariance[..., :m, :m] + self._noise().diag_embed())
        gain = torch.cholesky_solve(covariance[..., :m, m:], L).mT
        mean = mean[..., m:] + (gain @ (self.y - mean[..., :m])[..., None])[..., 0]
        return mean, covariance[..., m:, m:] - gain @ covariance[..., :m, m:]

    def _noise(self) -> Tensor:
        usual = self.run_variance(self.X)
        if self.noise is None:
            return usual
        return torch.where(self.noise.isnan(), usual, self.noise)
