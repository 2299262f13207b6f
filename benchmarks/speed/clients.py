"""Ax's client and Optuna, with one trial for each configuration."""

from __future__ import annotations

from typing import Any

import optuna
import pandas as pd
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from ax.core.arm import Arm
from ax.core.data import Data

from benchmarks.speed.cases import ALWAYS_SEARCH, RISK, TASKS, Case, Step
from botorch_risk.ax import AdaptiveReplicationNode, CostAwareNode, run_spec

# The extra that calls for each.
NODES = {"AdaptiveReplicationNode": None, "CostAwareNode": "curves"}


def optuna_gp(case: Case) -> Step:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    kinds = optuna.distributions
    space: dict[str, Any] = {
        f"x{i}": kinds.IntDistribution(0, 4)
        if i in case.whole
        else kinds.FloatDistribution(0, 1)
        for i in range(case.parameters)
    }
    space |= {f"x{i}": kinds.CategoricalDistribution("vwxyz") for i in case.whole[-1:]}
    sampler = optuna.samplers.GPSampler(seed=0)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    X, Y = case.data()
    for x, value in zip(X.tolist(), Y.mean(-1).tolist(), strict=True):
        point = case.named(x)
        study.add_trial(
            optuna.create_trial(params=point, distributions=space, value=value)
        )
    return lambda: study.tell(
        trial := study.ask(space), case.value_at(case.point(trial.params))
    )


def _rows(case: Case, x: list[float], y: float, spec: Any = None) -> list[tuple]:
    """A run's (metric, step, mean)."""
    result = case.result(x, y, spec)
    if case.extra != "curves":
        return [(name, float("nan"), value) for name, value in result.items()]
    curve = [("value", *at) for at in zip(result.steps, result.values, strict=True)]
    return [*curve, ("seconds", result.steps[-1], result.seconds)]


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


def ax_client(case: Case, ours: bool = True) -> Client:
    """A client with the node that the case calls for, or with Ax's default strategy."""
    client, declared = Client(random_seed=0), case.declared
    if case.extra == "tasks":
        declared["task"] = {"choice": list(TASKS)}
    client.configure_experiment(
        [
            ChoiceParameterConfig(name, kind["choice"], "str", is_ordered=False)
            if "choice" in kind
            else RangeParameterConfig(
                name, tuple(kind["range"]), type(kind["range"][0]).__name__
            )
            for name, kind in declared.items()
        ]
    )
    client.configure_optimization("value", case.settings.get("outcome_constraints"))
    if case.extra == "curves":
        client.configure_tracking_metrics(["seconds"])
    rows = {}
    for x, y, task in case.history():
        arm = Arm(case.named(x) | ({"task": task} if task else {}))
        trial = client._experiment.new_trial().add_arm(arm)
        rows[trial.mark_running(no_runner_required=True).index] = _rows(case, x, y)
    _finish(client, rows)
    shared = {"risk": RISK, "policy": ALWAYS_SEARCH, "device": case.device}
    if not ours:
        client.configure_generation_strategy(initialize_with_center=False)
    elif case.extra == "curves":
        CostAwareNode(**case.settings, **shared).plug_into(client)
    else:
        task = "task" in declared and "task"
        AdaptiveReplicationNode(task=task, **shared).plug_into(client)
    return client


def next_trials(case: Case, client: Client, count: int = 1) -> Step:
    """`get_next_trials`, and completing them."""

    def step() -> None:
        rows = {
            index: _rows(
                case, x := case.point(point), case.value_at(x), run_spec(client, index)
            )
            for index, point in client.get_next_trials(count).items()
        }
        _finish(client, rows)

    return step
