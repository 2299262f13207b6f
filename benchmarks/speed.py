"""The time of one suggestion, beside peers timed in the same run on one thread."""

from __future__ import annotations

import argparse
import logging
import time
import warnings
from collections.abc import Callable
from statistics import fmean

import torch
from botorch import fit_gpytorch_mll
from botorch.acquisition import AcquisitionFunction
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from gpytorch.mlls import ExactMarginalLogLikelihood
from torch import Tensor

from botorch_risk import MeanVariance, RiskAverseOptimizer
from botorch_risk.acquisition import MeanVarianceUCB
from botorch_risk.models import HeteroscedasticGP, fit_model
from botorch_risk.policies import Racing

RUNS_EACH, SEARCH = 4, {"q": 1, "num_restarts": 20, "raw_samples": 1024}
# On loaded data the leader would be owed many runs, which need no search.
ALWAYS_SEARCH = Racing(leader_share=0.0)
# Makes one suggestion and takes its result. Building it is not timed.
Step = Callable[[], object]


def outcome(X: Tensor) -> Tensor:
    mean = (3 * X).sin() @ torch.linspace(1, 0.1, X.shape[-1], dtype=X.dtype)
    return mean + (0.1 + X[..., 0]) * torch.randn_like(mean)


def unit_bounds(X: Tensor) -> Tensor:
    return torch.stack([torch.zeros_like(X[0]), torch.ones_like(X[0])])


class StockUCB(AcquisitionFunction):
    def __init__(self, mean: SingleTaskGP, variance: SingleTaskGP) -> None:
        super().__init__(mean)
        self.variance = variance

    def forward(self, X: Tensor) -> Tensor:
        f, v = self.model.posterior(X), self.variance.posterior(X)
        return (f.mean + f.variance.sqrt() - v.mean + v.variance.sqrt()).flatten()


def stock_botorch(X: Tensor, Y: Tensor) -> Step:
    """RAHBO from two `SingleTaskGP`s."""

    def fitted(*data: Tensor) -> SingleTaskGP:
        model = SingleTaskGP(X, *data)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        return model

    def step() -> object:
        variance = fitted(Y.var(-1, keepdim=True))
        with torch.no_grad():
            v = variance.posterior(X)
            noise = (v.mean + v.variance.sqrt()).clamp_min(1e-4) / RUNS_EACH
        mean = fitted(Y.mean(-1, keepdim=True), noise)
        return optimize_acqf(StockUCB(mean, variance), unit_bounds(X), **SEARCH)

    return step


def composed(X: Tensor, Y: Tensor) -> Step:
    """Our model, fitted from scratch, under the same `optimize_acqf`."""

    def step() -> object:
        runs = X.repeat_interleave(RUNS_EACH, 0), Y.flatten()
        model = fit_model(HeteroscedasticGP(*runs, bounds=unit_bounds(X)))
        return optimize_acqf(MeanVarianceUCB(model, 1.0, 1.0), unit_bounds(X), **SEARCH)

    return step


def ask_and_tell(X: Tensor, Y: Tensor) -> Step:
    optimizer = RiskAverseOptimizer(unit_bounds(X), MeanVariance(1.0), ALWAYS_SEARCH)
    for x, values in zip(X, Y.tolist(), strict=True):
        for value in values:
            optimizer.tell(x, value)
    return lambda: optimizer.tell(x := optimizer.ask(), outcome(x))


def optuna_gp(X: Tensor, Y: Tensor) -> Step:
    """One trial for each configuration."""
    import optuna

    unit = optuna.distributions.FloatDistribution(0, 1)
    space = {f"x{i}": unit for i in range(X.shape[1])}
    sampler = optuna.samplers.GPSampler(seed=0)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for x, value in zip(X.tolist(), Y.mean(-1).tolist(), strict=True):
        point = dict(zip(space, x, strict=True))
        study.add_trial(
            optuna.create_trial(params=point, distributions=space, value=value)
        )

    def step() -> object:
        trial = study.ask(space)
        x = X.new_tensor([trial.params[name] for name in space])
        return study.tell(trial, outcome(x).item())

    return step


def ax_client(X: Tensor, Y: Tensor, ours: bool = False) -> Step:
    """One trial for each configuration."""
    from ax.api.client import Client
    from ax.api.configs import RangeParameterConfig
    from ax.generation_strategy.generation_strategy import GenerationStrategy

    from botorch_risk.ax import AdaptiveReplicationNode

    client, names = Client(random_seed=0), [f"x{i}" for i in range(X.shape[1])]
    client.configure_experiment(
        [RangeParameterConfig(n, (0, 1), "float") for n in names]
    )
    client.configure_optimization("y")
    for x, value in zip(X.tolist(), Y[:, 0].tolist(), strict=True):
        index = client.attach_trial(dict(zip(names, x, strict=True)))
        client.complete_trial(index, {"y": value})
    if ours:
        node = AdaptiveReplicationNode(MeanVariance(1.0), ALWAYS_SEARCH)
        client.set_generation_strategy(GenerationStrategy(nodes=[node]))
    else:
        client.configure_generation_strategy(initialize_with_center=False)

    def step() -> object:
        ((index, point),) = client.get_next_trials(1).items()
        x = X.new_tensor([point[name] for name in names])
        return client.complete_trial(index, {"y": outcome(x).item()})

    return step


# Each with its number of suggestions in a row; fewer for the slow ones.
CONTENDERS: dict[str, tuple[Callable[[Tensor, Tensor], Step], int]] = {
    "Stock BoTorch": (stock_botorch, 3),
    "Our model in `optimize_acqf`": (composed, 3),
    "`RiskAverseOptimizer`": (ask_and_tell, 50),
    "Optuna `GPSampler`": (optuna_gp, 10),
    "Ax `Client`, its default": (ax_client, 3),
    "Ax `Client`, our node": (lambda X, Y: ax_client(X, Y, ours=True), 50),
}


def timed(name: str, n: int, d: int, suggestions: int) -> list[float]:
    torch.manual_seed(n)
    X = torch.rand(n, d, dtype=torch.float64)
    step = CONTENDERS[name][0](X, outcome(X[:, None].expand(n, RUNS_EACH, d)))
    seconds = []
    for _ in range(suggestions):
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--configurations", type=int, nargs="+", default=[50, 200, 600])
    parser.add_argument("--dimensions", type=int, default=10)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    for name in CONTENDERS:  # Imports and first calls are not what is compared.
        timed(name, 12, 2, 1)
    print(
        "| Configurations | Interface | First (s) | Mean (s) | Stock BoTorch / mean |"
    )
    print("|---|---|---|---|---|")
    for n in arguments.configurations:
        stock = None
        for name, (_, suggestions) in CONTENDERS.items():
            seconds = timed(name, n, arguments.dimensions, suggestions)
            stock = stock or fmean(seconds)
            mean = fmean(seconds)
            figures = f"{seconds[0]:.3f} | {mean:.3f} | {stock / mean:.1f}"
            print(f"| {n} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
