"""Functions drawn from the posterior of the mean outcome, for pathwise sampling."""

from __future__ import annotations

import copy
from typing import Any, NoReturn

import torch
from botorch.sampling.pathwise import draw_kernel_feature_paths, gaussian_update
from botorch.sampling.pathwise.paths import SamplePath
from botorch.sampling.pathwise.posterior_samplers import DrawMatheronPaths
from linear_operator.utils.cholesky import psd_safe_cholesky
from torch import Tensor
from torch.quasirandom import SobolEngine

from botorch_risk.core.errors import UnsupportedError
from botorch_risk.core.tensors import safe_sqrt
from botorch_risk.models.core import Embedded, with_noise
from botorch_risk.models.heteroscedastic import HeteroscedasticGP
from botorch_risk.models.posterior import GaussianModel

_ANCHORS = 512  # Sobol points, and at most as many visited configurations.
_JITTER = 1e-8


class PosteriorPaths(SamplePath):
    """Draws of the mean outcome, each a smooth function with any kernel.

    A draw is exact at some anchors: visited configurations and Sobol points. Between
    them it is the expectation given those values, widened to the posterior's sd. So
    every point has its exact distribution, and only correlations are approximate.
    """

    anchors: Tensor
    normals: Tensor

    def __init__(self, model: HeteroscedasticGP, sample_shape: torch.Size) -> None:
        super().__init__()
        self.model = copy.deepcopy(model).settle()
        U = self.model.replicates.U
        spread = SobolEngine(U.shape[1], scramble=True).draw(_ANCHORS, dtype=U.dtype)
        for dim, n in enumerate(model.levels):
            if n:
                spread[:, dim] = (spread[:, dim] * n).floor() / max(n - 1, 1)
        visited = U[torch.randperm(len(U), device=U.device)[:_ANCHORS]]
        self.register_buffer("anchors", torch.cat([visited, spread.to(U)]))
        shape = *sample_shape, len(self.anchors)
        self.register_buffer("normals", U.new_empty(shape).normal_())

    def forward(self, X: Tensor) -> Tensor:
        """The values at `... x q x d` points; `...` broadcasts with the draws."""
        model = self.model
        anchors, theirs, root = model._cached("anchors", self._prepare)
        level, U = model._solution.level, model._unit(X).reshape(-1, X.shape[-1])
        points = level.prior.embed(U)
        cross = level.prior.covariance(points, anchors)
        cross = cross - level.project(points)[1] @ theirs.T
        features = torch.linalg.solve_triangular(root.T, cross, upper=True, left=False)
        features = features / safe_sqrt(features.square().sum(-1, keepdim=True))
        # As one product for each draw, and not a copy of the features for each.
        z = torch.einsum(
            "...qa,...a->...q",
            features.reshape(*X.shape[:-1], -1),
            self.normals.double(),
        )
        mean, sd, *_ = (part.view(X.shape[:-1]) for part in model._solution.moments(U))
        return (model.offset + model.scale * (mean + sd * z)).to(X)

    def set_ensemble_as_batch(self, ensemble_as_batch: bool) -> None:
        """The model is no ensemble, so both settings mean the same."""

    def _prepare(self) -> tuple[Embedded, Tensor, Tensor]:
        level = self.model._solution.level
        points = level.prior.embed(self.anchors.double())
        whitened = level.project(points)[1]
        K = level.prior.covariance(points, points)
        covariance = with_noise(K - whitened @ whitened.T, _JITTER * K.diagonal())
        return points, whitened, psd_safe_cholesky(covariance)


@DrawMatheronPaths.register(HeteroscedasticGP)
def _draw(
    model: HeteroscedasticGP,
    *,
    sample_shape: torch.Size,
    prior_sampler: Any,
    update_strategy: Any,
) -> PosteriorPaths:
    if (prior_sampler, update_strategy) != (draw_kernel_feature_paths, gaussian_update):
        raise UnsupportedError(
            "HeteroscedasticGP draws paths in its own way, so it takes no "
            "prior_sampler or update_strategy."
        )
    return PosteriorPaths(model, sample_shape)


@DrawMatheronPaths.register(GaussianModel)
def _refuse(model: GaussianModel, **_: Any) -> NoReturn:
    raise UnsupportedError(
        f"A {type(model).__name__} has no paths. Sample its posterior at given points, "
        "as MaxPosteriorSampling does."
    )
