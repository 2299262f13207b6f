"""Other tuners. None has a risk measure, so each gets ours where it can take it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.cma import cma_means
from benchmarks.tables import Table
from benchmarks.trace import Trace


def _dimensions(trace: Trace) -> list[tuple[str, str, Any, Any]]:
    """The name, kind and bounds of each dimension."""
    space, dimensions = trace.task.space, []
    for dim, (low, high) in enumerate(space.bounds.T.tolist()):
        if space.discrete[dim]:
            kind = "label" if dim in space.categorical else "int"
            dimensions.append((f"x{dim}", kind, int(low), int(high)))
        else:
            dimensions.append((f"x{dim}", "float", low, high))
    return dimensions


def _point(trace: Trace, parameters: Any) -> np.ndarray:
    return np.array([float(parameters[f"x{i}"]) for i in range(trace.task.space.dim)])


def optuna_sampler(trace: Trace, sampler: str, seeds: int, **options: Any) -> None:
    """Maximise the sample score. In a table, run the nearest row not yet run."""
    import optuna
    from optuna import distributions as dist

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    kinds = {
        "float": dist.FloatDistribution,
        "int": dist.IntDistribution,
        "label": lambda low, high: dist.CategoricalDistribution(range(low, high + 1)),
    }
    space = {name: kinds[kind](*ends) for name, kind, *ends in _dimensions(trace)}
    study = optuna.create_study(
        direction="maximize",
        sampler=getattr(optuna.samplers, sampler)(seed=trace.repeat, **options),
    )
    unused = trace.task.X if isinstance(trace.task, Table) else None
    best = -math.inf
    while True:
        trial = study.ask(space)
        x = _point(trace, trial.params)
        if unused is None:
            study.tell(trial, score := trace.sample_score(x, seeds))
        else:
            # The sampler learns where the row really is, not where it aimed.
            nearest = np.square(unused - x).sum(-1).argmin()
            x, unused = unused[nearest], np.delete(unused, nearest, axis=0)
            score = trace.sample_score(x, seeds)
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
            study.add_trial(
                optuna.create_trial(
                    params=dict(zip(space, x.tolist(), strict=True)),
                    distributions=space,
                    value=score,
                )
            )
        if score > best:
            best = score
            trace.recommend(x)


def rerun_best(trace: Trace) -> None:
    """Spend the remaining runs on the best configurations so far, by halving.

    A configuration enters for every four runs that are left, from two up to eight.
    """
    values = defaultdict(list)
    for x, outcome in zip(trace.trained, trace.outcomes, strict=True):
        values[x.tobytes()].append(outcome)

    def leaders(keys: Iterable[bytes], n: int) -> list[bytes]:
        return sorted(keys, key=lambda key: -trace.risk.score(values[key]))[:n]

    alive = leaders(values, min(max(round(trace.left / 4), 2), 8))
    for rounds in range(math.ceil(math.log2(len(alive))), 0, -1):
        for key in islice(cycle(alive), trace.left // rounds):
            values[key].append(trace.train(np.frombuffer(key)))
        alive = leaders(alive, math.ceil(len(alive) / 2))
    trace.recommend(np.frombuffer(alive[0]))


def cma(trace: Trace, seeds: int) -> None:
    """Maximise the sample score, and recommend the mean, which has not been run."""
    score = partial(trace.sample_score, seeds=seeds)
    for mean in islice(cma_means(trace.task.space, score, trace.repeat), 1, None):
        trace.recommend(mean)


def ax_default(trace: Trace, seeds: int) -> None:
    """Maximise the sample score, and recommend the best one that its GP predicts."""
    from ax.api.client import Client
    from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
    from ax.exceptions.core import UnsupportedError

    client = Client(random_seed=trace.repeat)
    client.configure_experiment(
        [
            ChoiceParameterConfig(
                name, [*range(low, high + 1)], "int", is_ordered=False
            )
            if kind == "label"
            else RangeParameterConfig(name, (low, high), kind)
            for name, kind, low, high in _dimensions(trace)
        ]
    )
    client.configure_optimization("score")
    client.configure_generation_strategy(initialization_random_seed=trace.repeat)
    tried, scores = [], []
    while True:
        ((index, parameters),) = client.get_next_trials(1).items()
        tried.append(parameters)
        scores.append(trace.sample_score(_point(trace, parameters), seeds))
        client.complete_trial(index, {"score": scores[-1]})
        if not trace.due:
            continue
        try:
            client._generation_strategy.fit(client._experiment)
            merit = [row["score"][0] for row in client.predict(tried)]
        except UnsupportedError:
            merit = scores
        trace.recommend(_point(trace, tried[np.argmax(merit)]))


def smac(trace: Trace) -> None:
    """SMAC3 racing over seeds, which it judges by the risk measure.

    Its random forest still learns from single runs, and so proposes for the mean.
    """
    from ConfigSpace import Categorical, ConfigurationSpace, Float, Integer
    from smac import HyperparameterOptimizationFacade as Facade
    from smac import Scenario
    from smac.runhistory import TrialValue

    space = ConfigurationSpace(seed=trace.repeat)
    for name, kind, low, high in _dimensions(trace):
        if kind == "label":
            space.add(Categorical(name, list(range(low, high + 1))))
        else:
            space.add((Integer if kind == "int" else Float)(name, (low, high)))
    with TemporaryDirectory() as folder:
        scenario = Scenario(
            space, output_directory=Path(folder), n_trials=trace.runs, seed=trace.repeat
        )
        facade = Facade(
            scenario,
            lambda config, seed: 0.0,
            intensifier=Facade.get_intensifier(scenario, max_config_calls=10),
            logging_level=False,
        )
        history = facade.runhistory

        def risk_cost(config: Any, keys: Any = None, normalize: bool = False) -> float:
            return -trace.risk.score([-cost for cost in history._cost(config, keys)])

        history.average_cost = risk_cost
        while True:
            trial = facade.ask()
            cost = -trace.train(_point(trace, trial.config))
            facade.tell(trial, TrialValue(cost), save=False)
            trace.recommend(_point(trace, facade.intensifier.get_incumbent()))
