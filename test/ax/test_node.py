import math

import pytest
from ax.adapter.registry import Generators
from ax.api.protocols.metric import IMetric
from ax.api.protocols.runner import IRunner
from ax.api.types import TParameterization
from ax.core.arm import Arm
from ax.core.data import Data
from ax.core.trial_status import TrialStatus
from ax.generation_strategy.generation_node import GenerationNode
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.generation_strategy.generator_spec import GeneratorSpec
from ax.generation_strategy.transition_criterion import MinTrials
from ax.service.ax_client import AxClient, ObjectiveProperties
from pandas import DataFrame

from botorch_risk import (
    InputError,
    MeanVariance,
    NoRecommendationError,
    RiskAverseOptimizer,
    UnsupportedError,
)
from botorch_risk.ax import AdaptiveReplicationNode, recommend, run_spec
from botorch_risk.core.errors import UnusedTrialWarning
from botorch_risk.policies import ERAHBO
from test import helpers
from test.ax.support import (
    EVERY_KIND,
    Choice,
    attach,
    drive,
    mixed_metrics,
    new_client,
    plug,
    sine_metrics,
)
from test.helpers import SINE_BOUNDS, coin, noise, sine


def sobol_node(trials):
    return GenerationNode(
        "Sobol",
        [GeneratorSpec(Generators.SOBOL, generator_kwargs={"seed": 0})],
        transition_criteria=[MinTrials(trials, transition_to="AdaptiveReplication")],
    )


def xs(asked):
    return [parameters["x"] for parameters, _ in asked]


def test_decides_as_the_tensor_interface_does():
    client = plug(new_client(), risk=MeanVariance(1.0), seed=3)
    optimizer = RiskAverseOptimizer(SINE_BOUNDS, MeanVariance(1.0), seed=3)
    asked, expected = drive(client, 40), helpers.drive(optimizer, sine, 40)
    assert xs(asked) == pytest.approx([run.x.item() for run in expected], abs=1e-6)
    assert [(s.seed, s.replicate, s.reason) for _, s in asked] == [
        (run.seed, run.replicate, run.reason) for run in expected
    ]
    assert recommend(client).score == pytest.approx(optimizer.recommend().score)


def test_minimising_is_the_mirror_image():
    up, down = plug(new_client()), plug(new_client(objective="-y"))
    mirrored = drive(down, 20, lambda p, seed: {"y": -sine(p["x"], seed)})
    assert xs(mirrored) == xs(drive(up, 20))
    assert recommend(down).score == -recommend(up).score
    point = [{"x": 0.3}]
    assert down.predict(point)[0]["y"][0] == -up.predict(point)[0]["y"][0]


def test_a_new_objective_takes_effect_at_once():
    client = attach(plug(new_client()), {0.2: [1.0, 1.1], 1.8: [5.0, 5.1]})
    drive(client, 1, lambda p, seed: {"y": 3.0})
    assert recommend(client).parameters == {"x": 1.8}
    client.configure_optimization("-y")
    assert recommend(client).parameters == {"x": 0.2}


def test_every_parameter_kind_gets_valid_values_and_exact_replicates():
    client = plug(new_client(EVERY_KIND, linear=["a + b <= 1"]))
    asked, seen = drive(client, 40, mixed_metrics, at_once=2), []
    for parameters, spec in asked:
        client._experiment.search_space.validate_membership(parameters)
        assert spec.replicate == seen.count(parameters)
        seen.append(parameters)
    assert any(spec.replicate for _, spec in asked)
    best = recommend(client).parameters
    assert best["solver"] == "sgd" and "momentum" in best and "eps" not in best


def test_fixed_parameters_hold_for_new_points_and_replicates():
    client = plug(new_client(EVERY_KIND, linear=["a + b <= 1"]))
    drive(client, 13, mixed_metrics)
    fixed = {"rate": 3e-4, "a": 0.7, "eps": 1e-6, "buffer": 777, "tag": "v1"}
    for parameters, _ in drive(client, 6, mixed_metrics, 2, fixed_parameters=fixed):
        assert parameters.items() >= fixed.items() and parameters["b"] <= 0.3 + 1e-8
    for bad in ({"a": 2.0}, {"z": 1}, {"eps": 1e-6, "solver": "sgd"}):
        with pytest.raises(InputError, match=next(iter(bad))):
            client.get_next_trials(1, fixed_parameters=bad)
    assert len(client._experiment.trials) == 19


def test_six_points_never_run_out():
    client = plug(new_client([Choice("x", list("abcdef"), "str", is_ordered=False)]))
    asked = drive(client, 40, lambda p, seed: {"y": coin(seed) + (p["x"] == "d")}, 4)
    assert len({spec.seed for _, spec in asked}) == 40
    assert recommend(client).parameters == {"x": "d"}


def test_sixteen_at_once_equal_sixteen_singly_and_results_may_come_in_any_order():
    together, singly = plug(new_client()), plug(new_client())
    for client in (together, singly):
        drive(client, 12)
    batch = together.get_next_trials(16)
    one_by_one = [singly.get_next_trials(1).popitem()[1]["x"] for _ in range(16)]
    assert [p["x"] for p in batch.values()] == pytest.approx(one_by_one, abs=1e-9)
    assert len({run_spec(together, index).seed for index in range(28)}) == 28
    for index, parameters in reversed(batch.items()):
        together.complete_trial(index, sine_metrics(parameters, index))
    assert len(drive(together, 1)) == 1


def test_takes_over_from_a_sobol_node():
    asked = drive(plug(new_client(), sobol_node(12)), 18, at_once=3)
    assert ["Sobol" in spec.reason for _, spec in asked] == [True] * 12 + [False] * 6
    assert len({spec.seed for _, spec in asked}) == 18
    assert "initial" not in {spec.reason for _, spec in asked}


def test_uses_all_finished_evidence_of_an_old_experiment_and_nothing_partial():
    client = new_client()
    client.configure_generation_strategy(initialization_budget=3)
    drive(client, 4, lambda p, seed: {"y": 0.0})
    attach(client, {0.5: [5.0, (5.2, 0.1), None], 1.5: [math.inf]})
    experiment = client._experiment
    batch = experiment.new_batch_trial().add_arms_and_weights(
        [Arm({"x": 0.7}), Arm({"x": 0.9})]
    )
    batch.mark_running(no_runner_required=True).mark_completed()
    rows = {"arm_name": [arm.name for arm in batch.arms], "mean": [1.0, 2.0]}
    shared = {"trial_index": batch.index, "metric_name": "y", "metric_signature": "y"}
    experiment.attach_data(Data(df=DataFrame({**rows, **shared, "sem": math.nan})))
    curve, _running, stopped, abandoned = partial = [
        client.attach_trial({"x": x}) for x in (0.1, 0.2, 0.3, 0.4)
    ]
    for index in partial:
        client.attach_data(index, {"y": 99.0}, progression=10)
    client.complete_trial(curve, {"y": 3.0}, progression=20)
    client.mark_trial_early_stopped(stopped)
    client.mark_trial_abandoned(abandoned)

    plug(client)
    log = client._generation_strategy.current_node.read(experiment).optimizer.log
    values = [result.value for results in log.results for result in results]
    assert sorted(v for v in values if v == v) == [0, 0, 0, 0, 1, 2, 3, 5, 5.2]
    assert len(values) == 11 and len(log.pending) == 1
    assert len(client.get_next_trials(2)) == 2


def test_trials_outside_a_narrowed_space_inform_but_are_not_chosen():
    client = attach(plug(new_client()), {0.2: [1.0, 1.1], 1.8: [5.0, 5.1]})
    client._experiment.search_space["x"].update_range(upper=1.0)
    assert recommend(client).parameters == {"x": 0.2}
    assert max(xs(drive(client, 10))) <= 1


def test_a_configuration_that_keeps_being_abandoned_is_left():
    client, seen = plug(new_client()), []
    drive(client, 12)
    for _ in range(12):
        ((index, parameters),) = client.get_next_trials(1).items()
        client.mark_trial_abandoned(index)
        seen.append(parameters["x"])
    assert len(set(seen)) >= 3


def test_the_search_leaves_a_region_where_trials_fail():
    client, late = plug(new_client()), []
    for count in range(40):
        ((index, parameters),) = client.get_next_trials(1).items()
        if parameters["x"] > 1:
            client.mark_trial_failed(index)
            late.append(count >= 20)
        else:
            client.complete_trial(index, sine_metrics(parameters, index))
    assert late and sum(late) <= 3


@pytest.mark.parametrize("constraint", ["cost <= 1.2", "-cost >= -1.2", "relative"])
def test_outcome_constraints_bound_the_answer(constraint):
    def metrics(p, seed):
        return {"y": p["x"] + 0.02 * noise(seed), "cost": p["x"]}

    relative = constraint == "relative"
    outcomes = ["cost <= 2 * baseline" if relative else constraint]
    client = plug(new_client(outcomes=outcomes))
    if relative:
        with pytest.raises(InputError, match="baseline"):
            client.get_next_trials(1)
        client.complete_trial(
            client.attach_baseline({"x": 0.6}), metrics({"x": 0.6}, 0)
        )
    drive(client, 36, metrics)
    assert 0.9 < recommend(client).parameters["x"] <= 1.2


def test_no_feasible_configuration_means_no_recommendation():
    client = plug(new_client(outcomes=["cost <= -5"]))
    drive(client, 14, lambda p, seed: {"y": noise(seed), "cost": p["x"]})
    with pytest.raises(NoRecommendationError, match="constraints"):
        recommend(client)


def test_risk_applies_to_the_scalarised_value():
    def metrics(p, seed):
        shared = 5 * noise(seed + 1)
        return {"u": sine(p["x"], seed) + 2 * shared, "v": shared}

    client = plug(new_client(objective="u - 2 * v"))
    expected = xs(drive(plug(new_client()), 16))
    assert xs(drive(client, 16, metrics)) == pytest.approx(expected, abs=1e-4)
    assert client.get_best_parameterization()[1].keys() == {"u", "v"}


def test_what_cannot_be_done_is_refused_and_adds_no_trial():
    several = plug(new_client(objective="y, z"))
    with pytest.raises(UnsupportedError, match="Several objectives"):
        several.get_next_trials(1)
    client = plug(new_client())
    with pytest.raises(UnsupportedError, match="One trial is one run"):
        client._generation_strategy.gen(client._experiment, n=3)
    assert not several._experiment.trials and not client._experiment.trials
    drive(client, 1, lambda p, seed: {"Y": 1.0})
    with pytest.raises(InputError, match=r"no value for \['y'\]; it reported \['Y'\]"):
        client.get_next_trials(1)
    with pytest.raises(InputError, match="no trial 7"):
        run_spec(client, 7)
    with pytest.raises(InputError, match="risk measure"):
        AdaptiveReplicationNode(risk=0.5)


def test_run_trials(monkeypatch):
    monkeypatch.setattr("ax.orchestration.orchestrator.sleep", lambda seconds: None)
    client, results = plug(new_client(), sobol_node(3), policy=ERAHBO()), {}

    class Runner(IRunner):
        def run_trial(self, trial_index: int, parameterization: TParameterization):
            seed = run_spec(client, trial_index).seed
            results[trial_index] = seed, sine(parameterization["x"], seed)
            return {"started": True}

        def poll_trial(self, trial_index, trial_metadata):
            return TrialStatus.COMPLETED

    class Metric(IMetric):
        def fetch(self, trial_index, trial_metadata):
            return 0, results[trial_index][1]

    client.configure_runner(Runner())
    client.configure_metrics([Metric("y")])
    client.run_trials(12, parallelism=3, initial_seconds_between_polls=0)
    assert len({seed for seed, _ in results.values()}) == 12
    best = recommend(client)
    assert best.values == pytest.approx([results[i][1] for i in best.trials])
    assert len(client._experiment.arms_by_name) < 12


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_ax_client():
    strategy = GenerationStrategy(nodes=[AdaptiveReplicationNode()])
    client = AxClient(strategy, verbose_logging=False)
    client.create_experiment(
        [{"name": "x", "type": "range", "bounds": [0.0, 2.0]}],
        objectives={"y": ObjectiveProperties(minimize=False)},
    )
    asked = []
    for _ in range(15):
        parameters, index = client.get_next_trial()
        asked.append(parameters["x"])
        client.complete_trial(
            index, sine(parameters["x"], run_spec(client, index).seed)
        )
    assert asked == xs(drive(plug(new_client()), 15))
    best = recommend(client)
    assert client.get_best_parameters()[0] == best.parameters
    predicted = client.get_model_predictions()[best.trials[0]]["y"][0]
    assert best.mean < predicted < best.mean + best.std
    restored = AxClient.from_json_snapshot(client.to_json_snapshot())
    assert restored.get_next_trial() == client.get_next_trial()


def test_an_old_experiment_may_turn_to_a_metric_it_never_measured():
    client = plug(new_client())
    drive(client, 2)
    client.configure_optimization("z", ["c <= 1"])
    with pytest.warns(UnusedTrialWarning) as caught:
        drive(client, 2, lambda p, seed: {"z": 1.0})
    assert any("constraints ['c']" in str(warning.message) for warning in caught)


def test_an_infinite_constraint_value_fails_the_run():
    client = plug(new_client(outcomes=["memory <= 10"]))
    for x, y, memory in [(0.2, 1, 5), (0.8, 2, 5), (1.5, 9, math.inf)] * 2:
        client.complete_trial(client.attach_trial({"x": x}), {"y": y, "memory": memory})
    assert recommend(client).parameters == {"x": 0.8}


def test_a_seed_once_handed_out_stays():
    client = new_client()
    index = client.attach_trial({"x": 0.5})
    seed = run_spec(client, index).seed
    plug(client, seed=7).complete_trial(index, {"y": 1.0})
    assert (run_spec(client, index).seed,) == recommend(client).seeds == (seed,)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_one_line_plugs_into_an_ax_client_in_use():
    client = AxClient(verbose_logging=False)
    client.create_experiment(
        [{"name": "x", "type": "range", "bounds": [0.0, 2.0]}],
        objectives={"y": ObjectiveProperties(minimize=False)},
    )
    for x, y in [(0.3, 5.0), (1.5, 9.0), (0.3, 5.1), (1.5, -9.0)]:
        client.complete_trial(client.attach_trial({"x": x})[1], y)
    AdaptiveReplicationNode().plug_into(client)
    assert client.get_best_parameters()[0] == {"x": 0.3}
    assert "external" not in run_spec(client, client.get_next_trial()[1]).reason
