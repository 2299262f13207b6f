"""Trials that are stopped early, by our strategy or by any other."""

import pytest
from ax.api.configs import ChoiceParameterConfig
from ax.api.protocols.metric import IMetric
from ax.api.protocols.runner import IRunner, TrialStatus

from botorch_risk import Curve
from botorch_risk.ax import (
    CostAwareNode,
    HopelessStoppingStrategy,
    RiskClient,
    recommend,
    run_spec,
)
from test.ax.support import new_client, plug
from test.helpers import noise


def value(x, step, seed=0):
    return step - 9 * (x - 1) ** 2 + noise(seed) / 9


def begun(client, x, steps):
    index = client.attach_trial({"x": x})
    for step in steps:
        client.attach_data(index, {"y": value(x, step, index)}, progression=step)
    return index


def taught(client):
    for i in range(9):
        client.complete_trial(begun(client, i / 4, (3, 10)))
    return client


def test_only_the_first_trial_of_a_hopeless_arm_is_stopped():
    client = taught(plug(new_client()))
    client.set_early_stopping_strategy(HopelessStoppingStrategy())
    verdicts = [
        client.should_stop_trial_early(begun(client, x, [3])) for x in (0.1, 0.99, 0.0)
    ]
    assert verdicts == [True, False, False]


def test_a_spec_stops_its_own_trial_which_then_counts_as_stopped():
    client = taught(new_client())
    node = CostAwareNode(10, stop_early=True, cost_metric=None)
    node.plug_into(client)
    (index,) = client.get_next_trials(1)
    assert run_spec(client, index).should_stop(3, -99)
    client.complete_trial(index, {"y": -99}, progression=3)
    run = node.read(client._experiment).optimizer.log.runs[index]
    assert (run.status, run.reached, run.curve) == ("stopped", 3, Curve([3], [-99]))


def test_trials_that_any_strategy_has_stopped_count_against_their_arm():
    choice = ChoiceParameterConfig("c", ["safe", "risky"], "str", is_ordered=False)
    client = plug(new_client([choice]))
    for i, outcome in enumerate([80, 100, 0, 80, 100, 80, 0, 100, 80]):
        index = client.attach_trial({"c": "safe" if outcome == 80 else "risky"})
        client.attach_data(index, {"y": outcome / 2 + noise(i)}, progression=1)
        if outcome:
            client.complete_trial(index, {"y": outcome + noise(i)}, progression=2)
        else:
            client.mark_trial_early_stopped(index)
    assert recommend(client).parameters == {"c": "safe"}


def test_run_trials_stops_them():
    xs, polls, halted = {}, {}, []

    class Runner(IRunner):
        def run_trial(self, trial_index, parameterization):
            xs[trial_index], polls[trial_index] = parameterization["x"], 0
            return {"index": trial_index}

        def poll_trial(self, trial_index, trial_metadata):
            polls[trial_index] += 1
            done = polls[trial_index] > 1
            return TrialStatus.COMPLETED if done else TrialStatus.RUNNING

        def stop_trial(self, trial_index, trial_metadata):
            halted.append(trial_index)
            return {}

    class Metric(IMetric):
        @classmethod
        def is_available_while_running(cls):
            return True

        def fetch(self, trial_index, trial_metadata):
            step = 10 if polls[trial_index] > 1 else 3
            return step, value(xs[trial_index], step, trial_index)

    client = taught(plug(new_client(client=RiskClient())))
    client.configure_runner(Runner())
    client.configure_metrics([Metric("y")])
    client.set_early_stopping_strategy(HopelessStoppingStrategy())
    client.run_trials(2, initial_seconds_between_polls=0)
    trials = client._experiment.trials
    assert halted and all(trials[i].status.is_early_stopped for i in halted)
    assert recommend(client).parameters["x"] == pytest.approx(1, abs=0.3)
