"""A batch of independent models, as BoTorch's `batch_cross_validation` builds one."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import Any

import torch
from gpytorch.mlls import MarginalLogLikelihood
from gpytorch.models import GP
from torch import Tensor
from torch.nn import ModuleList

from botorch_risk.core.errors import InputError
from botorch_risk.models.estimator import Stage
from botorch_risk.models.fit import fit_model
from botorch_risk.models.likelihood import RunLikelihood, check_fit
from botorch_risk.models.posterior import GaussianModel


class Foldable:
    """A model class that gives `Folds` of itself for inputs with three dimensions.

    As a base class, it leaves the signature that Ax reads to the model's `__init__`.
    """

    def __new__(cls, train_X: Any = None, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(train_X, Tensor) and train_X.ndim == 3:
            return Folds(cls, train_X, *arguments, **keywords)
        return super().__new__(cls)


class Folds(GP, GaussianModel):
    """One model for each of `folds x runs x d` inputs, with copies of any modules.

    It predicts at `... x folds x q x d` points, or at `q x d` points with every fold.
    """

    def __init__(
        self,
        build: Callable[..., Any],
        train_X: Tensor,
        train_Y: Tensor,
        train_Yvar: Tensor | None = None,
        *arguments: Any,
        **keywords: Any,
    ) -> None:
        super().__init__()
        by_run = {
            name: keywords.pop(name)
            for name in ("failed", "tasks")
            if keywords.get(name) is not None
        }
        data = {"train_Y": train_Y, "train_Yvar": train_Yvar, **by_run}
        for name, part in data.items():
            if part is not None and part.shape[:2] != train_X.shape[:2]:
                raise InputError(f"With folds, {name} must start with folds x runs.")
        self.models: Any = ModuleList()
        for fold, (X, Y) in enumerate(zip(train_X, train_Y, strict=True)):
            known = None if train_Yvar is None else train_Yvar[fold]
            rest, named = copy.deepcopy((arguments, keywords))
            named |= {name: part[fold] for name, part in by_run.items()}
            self.models.append(build(X, Y, known, *rest, **named))
        self.eval()

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size([len(self.models)])

    @property
    def likelihood(self) -> RunLikelihood:
        return RunLikelihood(self._noise)

    def mean_joint(self, X: Tensor) -> tuple[Tensor, Tensor]:
        each = [model.mean_joint(points) for model, points in self._paired(X)]
        means, covariances = zip(*each, strict=True)
        return torch.stack(means, dim=-2), torch.stack(covariances, dim=-3)

    def run_variance(self, X: Tensor) -> Tensor:
        return torch.stack([m.run_variance(x) for m, x in self._paired(X)], dim=-2)

    def fit_stages(self) -> Iterator[Stage]:
        """What `fit_model` maximises."""
        for model in self.models:
            yield from model.fit_stages()

    def custom_fit(self, mll: MarginalLogLikelihood, **options: Any) -> Any:
        """Let `fit_gpytorch_mll` run `fit_model`."""
        check_fit(mll, options)
        for model in self.models:
            fit_model(model)
        return mll.eval()

    def _noise(self) -> Tensor:
        return torch.stack([model.likelihood.noise for model in self.models])

    def _paired(self, X: Tensor) -> Iterator[tuple[Any, Tensor]]:
        X = X.expand(*X.shape[:-3], len(self.models), *X.shape[-2:])
        return zip(self.models, X.unbind(-3), strict=True)
