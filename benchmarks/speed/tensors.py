"""Our tensor interfaces and stock BoTorch. These need nothing but BoTorch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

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
from botorch_risk.policies import fits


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


def _stock_ucb(
    case: Case, X: Tensor, Y: Tensor, fit: Callable[[str, SingleTaskGP], object]
) -> AcquisitionFunction:
    """RAHBO from two `SingleTaskGP`s; from one, if there are no replicates."""

    def fitted(name: str, *data: Tensor) -> SingleTaskGP:
        unit = Normalize(case.parameters, bounds=case.space.bounds)
        fit(name, model := SingleTaskGP(X, *data, input_transform=unit))
        return model

    if case.runs == 1:
        return StockUCB(fitted("mean", Y), None)
    variance = fitted("variance", Y.var(-1, keepdim=True))
    with torch.no_grad():
        v = variance.posterior(X)
        noise = (v.mean + v.variance.sqrt()).clamp_min(1e-4) / case.runs
    return StockUCB(fitted("mean", Y.mean(-1, keepdim=True), noise), variance)


def _fit(model: SingleTaskGP, **options: Any) -> None:
    mll = ExactMarginalLogLikelihood(model.likelihood, model)
    fit_gpytorch_mll(mll, optimizer_kwargs={"options": options})


def stock_fit(case: Case) -> AcquisitionFunction:
    return _stock_ucb(case, *case.data(), lambda _, model: _fit(model))


class WarmStock:
    """Suggestions that keep their hyperparameters, and refit when and as ours do.

    Each counts as one run in that schedule. The first makes the cold fits.
    """

    def __init__(self, case: Case) -> None:
        self._case, (self._X, self._Y) = case, case.data()
        self._runs = self._Y.numel()
        self._kept: dict[str, tuple[int, dict[str, Tensor]]] = {}

    def __call__(self) -> None:
        case = self._case
        x, _ = stock_search(case, _stock_ucb(case, self._X, self._Y, self._refit))
        self._X, self._runs = torch.cat([self._X, x]), self._runs + 1
        self._Y = torch.cat([self._Y, case.outcome(x.expand(case.runs, -1))[None]])

    def _refit(self, name: str, model: SingleTaskGP) -> None:
        runs, parameters = self._kept.get(name, (0, {}))
        with torch.no_grad():
            for key, value in parameters.items():
                model.get_parameter(key).copy_(value)
        if self._runs >= fits._REFIT_GROWTH * runs:
            _fit(model, **{"maxiter": fits._WARM_ITERATIONS} if runs else {})
            self._kept[name] = self._runs, dict(model.named_parameters())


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
    optimizer = RiskAverseOptimizer(case.space, RISK, ALWAYS_SEARCH, **case.settings)
    for x, y, task in case.history():
        optimizer.tell(x, case.result(x, y), task=task)
    return optimizer


def ask_and_tell(case: Case, optimizer: RiskAverseOptimizer | None = None) -> Step:
    optimizer = optimizer or loaded(case)

    def step() -> None:
        x = (run := optimizer.ask_run()).x.tolist()
        optimizer.tell(run, case.result(x, case.value_at(x), run))

    return step
