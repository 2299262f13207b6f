"""Ax's client and Optuna, with one trial for each configuration."""

from __future__ import annotations

from typing import Any

import optuna
import pandas as pd
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from ax.core.arm import Arm
from ax.core.data import Data

from benchmarks.speed.cases import ALWAYS_SEARCH, RISK, Case, Step
from botorch_risk.ax import AdaptiveReplicationNode, CostAwareNode, run_spec

NODES = {
    "AdaptiveReplicationNode": lambda device: AdaptiveReplicationNode(
        RISK, ALWAYS_SEARCH, device=device
    ),
    "CostAwareNode": lambda device: CostAwareNode(
        10, RISK, ALWAYS_SEARCH, device=device
    ),
}


def _named(case: Case, x: list[float]) -> dict[str, Any]:
    return {f"x{i}": round(v) if i in case.whole else v for i, v in enumerate(x)}


def _outcome(case: Case, point: dict[str, Any]) -> float:
    x = [point[f"x{i}"] for i in range(case.parameters)]
    return case.outcome(case.space.bounds.new_tensor(x)).item()


def optuna_gp(case: Case) -> Step:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    kinds = optuna.distributions
    space: dict[str, Any] = {
        f"x{i}": kinds.IntDistribution(0, 4)
        if i in case.whole
        else kinds.FloatDistribution(0, 1)
        for i in range(case.parameters)
    }
    space |= {f"x{i}": kinds.CategoricalDistribution(range(5)) for i in case.whole[-1:]}
    sampler = optuna.samplers.GPSampler(seed=0)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    X, Y = case.data()
    for x, value in zip(X.tolist(), Y.mean(-1).tolist(), strict=True):
        point = _named(case, x)
        study.add_trial(
            optuna.create_trial(params=point, distributions=space, value=value)
        )
    return lambda: study.tell(trial := study.ask(space), _outcome(case, trial.params))


def _metrics(point: dict[str, Any], y: float, steps: int | None) -> list[tuple]:
    """Rows of (metric, step, mean); with `steps`, a curve and its cost."""
    if steps is None:
        return [("y", float("nan"), y)]
    curve = [("y", t, y * t / 10) for t in (3, 10) if t <= steps]
    return [*curve, ("seconds", steps, (1 + point["x1"]) * steps)]


def _finish(client: Client, rows: dict[int, list[tuple]]) -> None:
    """Complete trials in one piece, which is far quicker than one by one."""
    experiment = client._experiment
    frame = pd.DataFrame(
        [
            (index, experiment.trials[index].arm.name, name, name, step, mean, None)
            for index in rows
            for name, step, mean in rows[index]
        ],
        columns=[
            "trial_index",
            "arm_name",
            "metric_name",
            "metric_signature",
            "step",
            "mean",
            "sem",
        ],
    )
    experiment.attach_data(Data(df=frame))
    for index in rows:
        experiment.trials[index].mark_completed()


def ax_client(case: Case, node: str | None) -> Client:
    """A client with one of `NODES`, or with Ax's default strategy."""
    client = Client(random_seed=0)
    client.configure_experiment(
        [
            ChoiceParameterConfig(f"x{i}", list(range(5)), "int", is_ordered=False)
            if i in case.whole[-1:]
            else RangeParameterConfig(f"x{i}", (0, 4), "int")
            if i in case.whole
            else RangeParameterConfig(f"x{i}", (0, 1), "float")
            for i in range(case.parameters)
        ]
    )
    client.configure_optimization("y")
    (X, Y), rows, steps = case.data(), {}, 10 if node == "CostAwareNode" else None
    if steps:
        client.configure_tracking_metrics(["seconds"])
    for x, value in zip(X.tolist(), Y[:, 0].tolist(), strict=True):
        trial = client._experiment.new_trial().add_arm(Arm(point := _named(case, x)))
        rows[trial.mark_running(no_runner_required=True).index] = _metrics(
            point, value, steps
        )
    _finish(client, rows)
    if node is None:
        client.configure_generation_strategy(initialize_with_center=False)
    else:
        NODES[node](case.device).plug_into(client)
    return client


def next_trials(case: Case, client: Client, count: int = 1) -> Step:
    """`get_next_trials`, and completing them."""

    def step() -> None:
        rows = {
            index: _metrics(point, _outcome(case, point), run_spec(client, index).steps)
            for index, point in client.get_next_trials(count).items()
        }
        _finish(client, rows)

    return step
