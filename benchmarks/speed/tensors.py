"""Our tensor interfaces and stock BoTorch. These need nothing but BoTorch."""

from __future__ import annotations

import torch
from botorch import fit_gpytorch_mll
from botorch.acquisition import AcquisitionFunction
from botorch.models import SingleTaskGP
from botorch.models.transforms import Normalize
from botorch.optim import optimize_acqf
from botorch.optim.optimize_mixed import optimize_acqf_mixed_alternating
from gpytorch.mlls import ExactMarginalLogLikelihood
from torch import Tensor

from benchmarks.speed.cases import ALWAYS_SEARCH, RISK, Case, Step
from botorch_risk import RiskAverseOptimizer
from botorch_risk.acquisition import MeanVarianceUCB
from botorch_risk.models import HeteroscedasticGP, fit_model


class StockUCB(AcquisitionFunction):
    def __init__(self, mean: SingleTaskGP, variance: SingleTaskGP | None) -> None:
        super().__init__(mean)
        self.variance = variance

    def forward(self, X: Tensor) -> Tensor:
        f = self.model.posterior(X)
        value = f.mean + f.variance.sqrt()
        if self.variance is not None:
            v = self.variance.posterior(X)
            value = value - v.mean + v.variance.sqrt()
        return value.flatten()


def stock_fit(case: Case) -> AcquisitionFunction:
    """RAHBO from two `SingleTaskGP`s; from one, if there are no replicates."""
    X, Y = case.data()

    def fitted(*data: Tensor) -> SingleTaskGP:
        unit = Normalize(case.parameters, bounds=case.space.bounds)
        model = SingleTaskGP(X, *data, input_transform=unit)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        return model

    if case.runs == 1:
        return StockUCB(fitted(Y), None)
    variance = fitted(Y.var(-1, keepdim=True))
    with torch.no_grad():
        v = variance.posterior(X)
        noise = (v.mean + v.variance.sqrt()).clamp_min(1e-4) / case.runs
    return StockUCB(fitted(Y.mean(-1, keepdim=True), noise), variance)


def our_fit(case: Case) -> AcquisitionFunction:
    """From scratch, as someone composing by hand would."""
    X, Y = case.data()
    model = HeteroscedasticGP(
        X.repeat_interleave(case.runs, 0),
        Y.flatten(),
        bounds=case.space.bounds,
        categorical=case.space.categorical,
    )
    return MeanVarianceUCB(fit_model(model), 1.0, 1.0)


def stock_search(case: Case, acquisition: AcquisitionFunction) -> tuple[Tensor, Tensor]:
    effort = {"q": 1, "num_restarts": 20, "raw_samples": 1024}
    if not case.mixed:
        return optimize_acqf(acquisition, case.space.bounds, **effort)
    *ordered, label = case.whole
    return optimize_acqf_mixed_alternating(
        acquisition,
        case.space.bounds,
        discrete_dims={dim: list(range(5)) for dim in ordered},
        cat_dims={label: list(range(5))},
        **effort,
    )


def gradient(case: Case, acquisition: AcquisitionFunction) -> Step:
    """The value and gradient at 20 points."""
    X = case.space.sample(20, seed=2)[:, None].requires_grad_()
    acquisition(X)
    return lambda: torch.autograd.grad(acquisition(X).sum(), X)


def stock(case: Case) -> Step:
    return lambda: stock_search(case, stock_fit(case))


def loaded(case: Case) -> RiskAverseOptimizer:
    optimizer = RiskAverseOptimizer(case.space, RISK, ALWAYS_SEARCH)
    for x, values in zip(*case.data(), strict=True):
        for value in values.tolist():
            optimizer.tell(x, value)
    return optimizer


def ask_and_tell(case: Case, optimizer: RiskAverseOptimizer | None = None) -> Step:
    optimizer = optimizer or loaded(case)
    return lambda: optimizer.tell(x := optimizer.ask(), case.outcome(x))
