import math

import pandas as pd
import pytest

from botorch_risk import Curve, InputError, RiskAverseOptimizer, Study, compare
from botorch_risk.ax import AdaptiveReplicationNode, run_spec, versus_baseline
from botorch_risk.verdicts.comparison import difference
from test.ax.support import SINE, new_client
from test.helpers import noise
from test.study.support import UNIT, hill, never, quiet


def lenient(parameters, seed):
    return hill({"x": parameters.get("x", 0.9)}, seed) + parameters.get("bonus", 0)


@pytest.mark.parametrize(
    "baseline", [{"x": 0.9}, {}, {"x": 1.2}, {"x": 0.9, "other": "a"}]
)
def test_a_poor_baseline_is_run_early_as_it_is_and_beaten(baseline, path):
    seen = []

    def train(parameters, seed):
        seen.append(parameters)
        return lenient(parameters, seed)

    study = quiet(train, runs=20, baseline=baseline, storage=path)
    assert seen[0] == baseline and seen[:9].count(baseline) == 3
    assert len(seen) == len(study.runs) == 20 and seen.count(baseline) == 4
    versus, truth = study.versus_baseline, (baseline.get("x", 0.9) - 0.3) ** 2
    assert versus.verdict == "better" and versus.chance > 0.95
    assert versus.gain == pytest.approx(truth, abs=0.08)
    assert versus.interval[0] < versus.gain < versus.interval[1]
    assert study.optimizer.log.finished == 20 - 4 * (baseline.keys() != {"x"})
    assert Study.load(path).versus_baseline.interval == versus.interval
    assert len(study.client.summarize()) == 20


@pytest.mark.parametrize("maximize", [True, False])
def test_a_baseline_outside_the_space_can_win_and_be_confirmed(maximize, path):
    def train(parameters, seed):
        return lenient(parameters, seed) * (1 if maximize else -1)

    baseline = {"x": 0.3, "bonus": 5}
    for runs in (10, 14):
        study = quiet(
            train,
            UNIT,
            runs,
            baseline=baseline,
            confirm=2,
            maximize=maximize,
            storage=path,
        )
    assert study.best.parameters == baseline and study.confirmation.runs == 2
    assert (study.versus_baseline.verdict, study.versus_baseline.gain) == ("same", 0)
    again = quiet(
        lenient,
        runs=1,
        earlier=pd.read_csv(study.export_runs(path.with_suffix(".csv"))),
    )
    assert again.optimizer.log.finished


def test_a_baseline_that_breaks_a_constraint_cannot_win():
    def train(parameters, seed):
        return {"value": lenient(parameters, seed), "size": parameters.get("bonus", 0)}

    study = quiet(
        train, runs=13, baseline={"bonus": 5}, outcome_constraints=["size <= 1"]
    )
    assert (
        "bonus" not in study.best.parameters
        and study.versus_baseline.verdict == "worse"
    )


def test_confirming_runs_decide_the_gain():
    calls = []

    def worse_later(parameters, seed):
        calls.append(seed)
        return hill(parameters, seed) - 50 * (len(calls) > 14)

    versus = quiet(worse_later, runs=14, baseline={"x": 0.9}, confirm=4).versus_baseline
    assert versus.fresh and versus.verdict == "worse" and versus.gain < -40


def test_no_win_is_claimed_among_equals():
    verdicts = [
        quiet(
            lambda p, s: noise(s), runs=16, seed=seed, baseline={}
        ).versus_baseline.verdict
        for seed in range(6)
    ]
    assert "better" not in verdicts


def test_the_baseline_is_paid_from_the_budget():
    study = quiet(
        lambda p, s: Curve([1], [lenient(p, s)], 10), seconds=125, baseline={}
    )
    assert len(study.runs) == 12


def test_axs_status_quo_is_the_baseline():
    def train(parameters, seed):
        return hill(parameters, seed)

    study = quiet(train, SINE, 16, baseline={"x": 0.9})
    AdaptiveReplicationNode().plug_into(client := new_client(objective="value"))
    trials = {client.attach_baseline({"x": 0.9}): {"x": 0.9}}
    for x in study.runs.x:
        ((index, parameters),) = (trials or client.get_next_trials(1)).items()
        assert parameters == {"x": x}
        client.complete_trial(
            index, {"value": train(parameters, run_spec(client, index).seed)}
        )
        trials = None
    assert versus_baseline(client).interval == study.versus_baseline.interval


def test_start_is_tried_first_and_once(path):
    space = {"x": {"range": [1e-3, 1.0], "log": True}, "n": {"range": [1, 4]}}
    start = [{"x": 1 / 3, "n": 2.0}, {"x": 1, "n": 4}]
    for runs in (1, 5):
        study = quiet(hill, space, runs, start=start, storage=path)
    first = [
        run.parameters for run in study.optimizer.log.runs if run.reason == "start"
    ]
    assert repr(first) == repr([{"x": 1 / 3, "n": 2}, {"x": 1.0, "n": 4}])
    assert list(study.runs.reason[:2]) == ["start"] * 2
    for bad, named in [({"x": 2.0, "n": 1}, "outside"), ({"x": 0.5}, "its n is None")]:
        with pytest.raises(InputError, match=named):
            quiet(never, space, start=[bad])


def test_compare_races_whole_configurations(path):
    given = [{"x": 0.9}, {"x": 0.3, "net": [64, 64]}, {"x": 0.31}, {}]
    compare(lenient, given[:3], 10, storage=path, progress=False)
    study = compare(lenient, given, 36, storage=path, progress=False)
    ranking = Study.load(path).ranking()
    assert len(ranking) == 4 and all(entry.runs >= 3 for entry in ranking)
    assert ranking[0].runs + ranking[1].runs > 22
    assert [tie.parameters for tie in study.ties] == [ranking[1].parameters]
    assert {math.floor(e.parameters["x"] * 10) for e in ranking[:2]} == {3}
    assert study.client.get_best_parameterization()[0]["configuration"] in (1, 2)


def test_one_configuration_may_be_compared_and_none_may_not():
    assert compare(hill, [{"x": 0.5}], 5, progress=False).best.runs == 5
    for bad in ([], {"x": 0.5}, [{"x": 0.5}] * 2, [3]):
        with pytest.raises(InputError, match="configuration"):
            compare(never, bad)


def test_a_baseline_that_leads_from_outside_is_run_until_its_luck_shows():
    optimizer, seen = RiskAverseOptimizer({"x": {"range": [0.0, 1.0]}}, baseline={}), 0
    for _ in range(40):
        run = optimizer.ask_run()
        if run.parameters:
            optimizer.tell(run, 470 - 50 * run.parameters["x"] + 5 * noise(run.seed))
            continue
        if seen == 5:
            assert optimizer.recommend().interval[0] < 495
        optimizer.tell(run, 100.0 if (seen := seen + 1) == 9 else 500.0)
    assert seen == 9 and optimizer.recommend().parameters


def test_the_good_end_of_the_gain_allows_for_the_winners_luck():
    study = quiet(lenient, runs=24, baseline={"x": 0.9})
    versus = study.versus_baseline
    _, (low, high), _ = difference(study.best, versus.baseline)
    assert versus.interval[0] == low and versus.gain < versus.interval[1] < high
