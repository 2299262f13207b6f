import math

import pytest
from ax.adapter.registry import Generators, MBM_X_trans
from ax.api.client import Client
from ax.exceptions.core import OptimizationComplete
from ax.generation_strategy.generation_node import GenerationNode
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.generation_strategy.generator_spec import GeneratorSpec

from botorch_risk import InputError, RiskAverseOptimizer
from botorch_risk.acquisition import LogEIPerEffectiveCost, qLogEIPerEffectiveCost
from botorch_risk.ax import AdaptiveReplicationNode, CostAwareNode, recommend, run_spec
from botorch_risk.core.errors import UnusedTrialWarning
from botorch_risk.policies import BOIL, Racing
from test.ax.support import EVERY_KIND, mixed_metrics, new_client
from test.helpers import SINE_BOUNDS, drive_curves, learning

BOTH = pytest.mark.parametrize(
    "policy", [Racing(), BOIL("BayesianRidgeCost")], ids=["racing", "boil"]
)


def plugged(client=None, **settings):
    CostAwareNode(100, **settings).plug_into(client := client or new_client())
    return client


def report(client, index, curve, complete=True):
    rows = [(t, {"y": v}) for t, v in zip(curve.steps, curve.values, strict=True)]
    client._experiment.trials[index].update_trial_data(raw_data=rows)
    if complete:
        client.complete_trial(index, {"seconds": curve.seconds})


def drive(client, rounds, at_once=1):
    asked = []
    for _ in range(rounds):
        for index, parameters in client.get_next_trials(at_once).items():
            spec = run_spec(client, index)
            report(client, index, learning(parameters["x"], spec.seed, spec.steps))
            asked.append((parameters["x"], spec.steps, spec.seed))
    return asked


@BOTH
def test_the_node_decides_as_the_optimizer_does_and_survives_a_reload(policy, tmp_path):
    client = plugged(policy=policy, seconds=1e3)
    asked = drive(client, 15)
    optimizer = RiskAverseOptimizer(SINE_BOUNDS, policy=policy, max_steps=100)
    for (x, *rest), run in zip(
        asked, drive_curves(optimizer, learning, 15), strict=True
    ):
        assert x == pytest.approx(run.x.item(), abs=1e-4) and rest == [
            run.steps,
            run.seed,
        ]
    best = recommend(client)
    assert best.mean == pytest.approx(optimizer.recommend().mean, abs=1e-2)
    assert client.get_best_parameterization()[0] == best.parameters
    predicted = client.predict([best.parameters])[0]["y"][0]
    assert predicted == pytest.approx(best.mean, abs=best.std)
    client.save_to_json_file(path := str(tmp_path / "study.json"))
    loaded = Client.load_from_json_file(path)
    assert loaded._generation_strategy.current_node.seconds == 1e3
    assert drive(loaded, 1)[0] == pytest.approx(drive(client, 1)[0], abs=1e-6)


@BOTH
def test_every_kind_of_parameter_and_plain_values(policy):
    client = plugged(
        new_client(EVERY_KIND, "-y", linear=["a + b <= 1"]),
        policy=policy,
        cost_metric=None,
    )
    for _ in range(4):
        for index, p in client.get_next_trials(
            4, fixed_parameters={"layers": 2}
        ).items():
            assert (
                client._experiment.search_space.check_membership(p) and p["layers"] == 2
            )
            client.complete_trial(index, mixed_metrics(p, run_spec(client, index).seed))
    assert recommend(client).parameters["layers"] == 2


def test_partial_trials_are_short_runs_and_never_final():
    client = plugged()
    for x, steps in [(0.6, 100), (0.25, 30), (0.3, 50), (0.2, 100)]:
        report(
            client,
            index := client.attach_trial({"x": x}),
            learning(x, 0, steps),
            x > 0.5,
        )
        if x == 0.25:
            client.complete_trial(index)
        elif x == 0.3:
            client.mark_trial_early_stopped(index)
    log = client._generation_strategy.current_node.read(
        client._experiment
    ).optimizer.log
    assert [run.reached for run in log.evidence()] == [None, 30, 50]
    assert recommend(client).parameters == {"x": 0.6}


def test_the_plain_node_does_not_take_short_runs_for_final():
    asked = drive(client := plugged(policy=BOIL()), 4)
    AdaptiveReplicationNode().plug_into(client)
    with pytest.warns(UnusedTrialWarning, match="short run"):
        best = recommend(client)
    assert best.parameters["x"] in [x for x, steps, _ in asked if steps == 100]


def test_batches_shrink_to_fit_the_budget_and_then_the_study_is_complete():
    client = plugged(seconds=25)
    with pytest.raises(OptimizationComplete):
        drive(client, 100, at_once=4)
    assert 21 < client.summarize()["seconds"].sum() < 25.1


def test_a_cost_that_is_never_reported_is_named():
    for seconds, complaint in [
        (None, pytest.warns(UnusedTrialWarning, match="'secs'")),
        (9, pytest.raises(InputError, match="cost of each run")),
    ]:
        with complaint:
            drive(plugged(cost_metric="secs", seconds=seconds), 2)


@pytest.mark.parametrize("acquisition", [LogEIPerEffectiveCost, qLogEIPerEffectiveCost])
def test_the_modular_generator_fits_the_cost_from_a_metric(acquisition):
    client = new_client(objective="-y")
    for x in [i / 8 for i in range(17)]:
        metrics = {"y": -math.sin(2 * math.pi * x), "seconds": math.exp(-3 * x)}
        client.complete_trial(client.attach_trial({"x": x}), metrics)
    spec = GeneratorSpec(
        Generators.BOTORCH_MODULAR,
        generator_kwargs={"botorch_acqf_class": acquisition, "transforms": MBM_X_trans},
        generator_gen_kwargs={
            "model_gen_options": {
                "optimizer_kwargs": {"num_restarts": 4, "raw_samples": 128}
            }
        },
    )
    client.set_generation_strategy(
        GenerationStrategy(nodes=[GenerationNode("EI", [spec])])
    )
    (parameters,) = client.get_next_trials(1).values()
    assert parameters["x"] == pytest.approx(1.25, abs=0.12)


def test_an_abandoned_trial_is_paid_for():
    drive(client := plugged(seconds=20), 2)
    client.attach_data(index := client.attach_trial({"x": 1.0}), {"seconds": 50.0})
    client.mark_trial_abandoned(index)
    with pytest.raises(OptimizationComplete):
        client.get_next_trials(2)
