"""Other tuners. None has a risk measure, so each gets ours where it can take it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.cma import cma_means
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


def placer(trace: Trace) -> Callable[[Any], np.ndarray]:
    """A function that gives the point to run for a peer's parameters.

    In a table that is the nearest of the rows that it has given least often, and the
    same row again for the same parameters.
    """
    if (X := getattr(trace.task, "X", None)) is None:
        return partial(_point, trace)
    visits, rows = np.zeros(len(X)), {}

    def place(parameters: Any) -> np.ndarray:
        aim = _point(trace, parameters)
        if (key := aim.tobytes()) not in rows:
            distance = np.square(X - aim).sum(-1)
            rows[key] = np.where(visits == visits.min(), distance, np.inf).argmin()
            visits[rows[key]] += 1
        return X[rows[key]]

    return place


def optuna_trials(
    trace: Trace, sampler: str, pruner: Any = None, **options: Any
) -> Iterator[tuple[Any, np.ndarray]]:
    """Trials to maximise, each with its point. The sampler learns where that is."""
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
        study_name=str(trace.repeat),  # Hyperband draws its brackets from the name.
        direction="maximize",
        sampler=getattr(optuna.samplers, sampler)(seed=trace.repeat, **options),
        pruner=pruner,
    )
    place = placer(trace)
    while True:
        trial = study.ask(space)
        x = place(trial.params)
        for (name, kind), value in zip(space.items(), x.tolist(), strict=True):
            study._storage.set_trial_param(trial._trial_id, name, value, kind)
        yield trial, x


def optuna_sampler(trace: Trace, sampler: str, seeds: int, **options: Any) -> None:
    """Maximise the sample score."""
    best = -math.inf
    for trial, x in optuna_trials(trace, sampler, **options):
        trial.study.tell(trial, score := trace.sample_score(x, seeds))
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
            trace.recommend(np.frombuffer(leaders(alive, 1)[0]))
        alive = leaders(alive, math.ceil(len(alive) / 2))


def with_reruns(trace: Trace, runs: int, trial_runs: int = 1) -> dict[str, Any]:
    """The answer of a search that is cut at four fifths of `runs` for `rerun_best`."""
    searched = 4 * runs // 5 // trial_runs * trial_runs
    fork = trace.fork(searched, runs).follow(rerun_best)
    return fork.answer(runs)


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


def configuration_space(trace: Trace) -> Any:
    """The task's space as SMAC3 and DEHB take it."""
    from ConfigSpace import Categorical, ConfigurationSpace, Float, Integer

    space = ConfigurationSpace(seed=trace.repeat)
    for name, kind, low, high in _dimensions(trace):
        if kind == "label":
            space.add(Categorical(name, list(range(low, high + 1))))
        else:
            space.add((Integer if kind == "int" else Float)(name, (low, high)))
    return space


def smac(trace: Trace, instances: Sequence[str] = ()) -> None:
    """SMAC3 racing over seeds and instances, which it judges by the risk measure.

    Its random forest still learns from single runs, and so proposes for the mean.
    """
    from smac import (
        AlgorithmConfigurationFacade,
        HyperparameterOptimizationFacade,
        Scenario,
    )
    from smac.runhistory import TrialValue

    kind = (
        AlgorithmConfigurationFacade if instances else HyperparameterOptimizationFacade
    )
    features = dict(zip(instances, np.eye(len(instances)).tolist(), strict=True))
    place, calls = placer(trace), 10 * max(len(instances), 1)
    with TemporaryDirectory() as folder:
        scenario = Scenario(
            configuration_space(trace),
            output_directory=Path(folder),
            instances=list(instances) or None,
            instance_features=features or None,
            n_trials=trace.runs,
            seed=trace.repeat,
        )
        facade = kind(
            scenario,
            lambda config, seed, instance=None: 0.0,
            intensifier=kind.get_intensifier(scenario, max_config_calls=calls),
            logging_level=False,
        )
        history = facade.runhistory

        def risk_cost(config: Any, keys: Any = None, normalize: bool = False) -> float:
            return -trace.risk.score([-cost for cost in history._cost(config, keys)])

        history.average_cost = risk_cost
        while True:
            trial = facade.ask()
            on = [trial.instance] if instances else []
            cost = -trace.train(place(trial.config), *on)
            facade.tell(trial, TrialValue(cost), save=False)
            trace.recommend(place(facade.intensifier.get_incumbent()))
