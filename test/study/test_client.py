"""`tune` beside the Ax nodes, and a study as an Ax client."""

import math

import pytest
from ax.api.client import Client

from botorch_risk import Study, UnsupportedError
from botorch_risk.ax import AdaptiveReplicationNode, CostAwareNode, recommend, run_spec
from botorch_risk.policies import ERAHBO
from test.ax.support import EVERY_KIND, SINE, mixed_metrics, new_client
from test.ax.test_cost_node import drive as drive_curves
from test.core.test_declarations import SPACE
from test.helpers import coin, learning
from test.study.support import quiet


def train(parameters, seed):
    value = math.nan if coin(seed) < 0.1 else mixed_metrics(parameters, seed)["y"] / 3
    return {
        "value": value,
        "size": parameters["a"] * parameters["layers"] + coin(seed) / 7,
    }


@pytest.mark.parametrize("policy", [None, ERAHBO()], ids=["racing", "erahbo"])
def test_tune_and_the_node_make_the_same_choices_also_after_a_reload(policy, path):
    limits, linear, asked = ["size <= 2"], ["a + b <= 1"], []
    for runs in (15, 22):
        study = quiet(
            train,
            EVERY_KIND,
            runs,
            policy=policy,
            seed=3,
            maximize=False,
            parameter_constraints=linear,
            outcome_constraints=limits,
            storage=path,
        )
    client = new_client(EVERY_KIND, "-value", limits, linear)
    AdaptiveReplicationNode(policy=policy, seed=3).plug_into(client)
    for number in range(22):
        if number == 17:
            client.save_to_json_file(name := str(path.with_suffix(".json")))
            client = Client.load_from_json_file(name)
        ((index, parameters),) = client.get_next_trials(1).items()
        asked.append((parameters, spec := run_spec(client, index)))
        client.complete_trial(index, train(parameters, spec.seed))
    for run, (parameters, spec) in zip(study.optimizer.log.runs, asked, strict=True):
        assert run.spec == spec and run.parameters == pytest.approx(
            parameters, abs=1e-15
        )
    assert study.best.score == recommend(client).score == Study.load(path).best.score
    following = study.client.get_next_trials(1)[22]
    assert following == pytest.approx(client.get_next_trials(1)[22], abs=1e-15)


def test_so_do_tune_and_the_cost_aware_node():
    def curves(parameters, seed, steps):
        return learning(parameters["x"], seed, steps)

    study = quiet(curves, SINE, 16, max_steps=100, seconds=1e3)
    CostAwareNode(100, seconds=1e3).plug_into(client := new_client())
    runs = study.runs
    assert drive_curves(client, 16) == list(
        zip(runs.x, runs.steps, runs.seed, strict=True)
    )
    assert drive_curves(client, 1)[0][0] == study.client.get_next_trials(1)[16]["x"]


def test_a_space_that_ax_cannot_hold_is_shown_as_nearly_as_it_can():
    space = {name: entry for name, entry in SPACE.items() if name != "rest"}
    study = quiet(lambda p, seed: (p["optimiser"] is None) + coin(seed), space, 13)
    best = study.best.parameters
    shown = study.client.get_best_parameterization()[0]
    assert best["optimiser"] is None and shown["optimiser"] == "None"
    assert study.client.predict([shown])[0]["value"][0] > 0.8
    ((index, _),) = study.client.get_next_trials(1, {"optimiser": "None"}).items()
    study.client.complete_trial(index, {"value": 0.5, "seconds": 2.0})
    last = study.runs.iloc[-1]
    assert (last.optimiser, last.value, last.seconds) == (None, 0.5, 2.0)
    with pytest.raises(UnsupportedError, match="Ax cannot hold"):
        _ = quiet(lambda *run: 0.0, SPACE, 1).client


def test_data_that_is_changed_in_the_client_counts():
    study = quiet(lambda p, seed: p["x"], SINE, 4)
    first = study.best
    study.client.attach_data(first.trials[0], {"value": -100.0})
    assert (
        study.best.parameters
        == study.client.get_best_parameterization()[0]
        != first.parameters
    )
