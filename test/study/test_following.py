"""Learners that are followed while they train, and the callback after each run."""

import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from botorch_risk import Curve, InputError, Study
from botorch_risk.policies import BOIL
from test.helpers import noise
from test.study.support import UNIT, assert_same_study, hill, never, quiet


def rising(parameters, seed):
    for step in range(1, 11):
        value = step / 10 + 9 * hill(parameters, seed)
        yield step, {"value": value, "seconds": step}


def asking(parameters, seed, should_stop):
    for step, result in rising(parameters, seed):
        if should_stop(step, result["value"]):
            break
    return result


@pytest.fixture(scope="module")
def usual():
    return quiet(rising, runs=22, max_steps=10)


def test_a_hopeless_generator_is_closed_and_listed_as_stopped(usual):
    stopped = usual.runs.query("status == 'early_stopped'")
    assert len(stopped) and (stopped.steps < 9).all()
    assert usual.tally.endswith(f", {len(stopped)} stopped early")
    for run in map(usual.optimizer.log.runs.__getitem__, stopped.index):
        assert run.curve.steps[-1] == run.reached == len(run.curve.steps)


def test_ax_has_the_metrics_of_a_run_at_the_end_of_its_curve():
    data = quiet(rising, runs=2).client._experiment.lookup_data().full_df
    assert data.groupby("metric_name").step.max().to_dict() == {
        "seconds": 10,
        "value": 10,
    }


def test_should_stop_serves_as_well_as_a_generator(usual):
    study = quiet(asking, runs=14, max_steps=10)
    assert list(study.runs.steps) == list(usual.runs.steps[:14]) != [10] * 14


def test_the_rule_travels_to_an_executor():
    with ThreadPoolExecutor(1) as executor:
        study = quiet(rising, runs=16, max_steps=10, executor=executor, workers=1)
    assert "early_stopped" in set(study.runs.status)


def test_stop_early_can_be_turned_off():
    study = quiet(rising, runs=16, max_steps=10, stop_early=False)
    assert set(study.runs.status) == {"completed"}


def test_a_run_that_was_interrupted_keeps_its_rule(usual, tmp_path):
    seeds = [int(usual.runs.query("status == 'early_stopped'").seed.iloc[0])]

    def train(parameters, seed):
        if seed in seeds:
            raise KeyboardInterrupt(seeds.pop())
        yield from rising(parameters, seed)

    options = {"max_steps": 10, "storage": tmp_path / "s.db", "accept_changes": True}
    assert quiet(train, runs=22, **options).interrupted
    quiet(train, runs=22, **options)
    assert_same_study(Study.load(options["storage"]), usual)


def test_a_learner_that_stops_itself_at_a_target_can_win():
    def train(parameters, seed):
        for step in range(1, 31):
            yield step, (value := (1 + 9 * hill(parameters, seed)) * min(step / 5, 1))
            if value > 0.8:
                return

    best = quiet(train, runs=14, max_steps=30).best
    assert min(best.values) > 0.8 and not best.short_runs


def test_a_generator_gives_side_metrics_and_may_return_its_outcome():
    def train(parameters, seed):
        yield 1, {"value": 1.0, "size": 3}
        yield 2, 2.0
        return {"value": 5.0, "speed": 4}

    (run,) = quiet(train, runs=1).optimizer.log.runs
    assert (run.curve.values, run.metrics) == ((1, 5), {"size": 3, "speed": 4})


def test_a_generator_that_raises_has_failed_and_keeps_its_curve():
    def train(parameters, seed):
        yield 1, noise(seed)
        yield 2, 1 / (parameters["x"] == 0.5)

    run = quiet(train, runs=2).optimizer.log.runs[1]
    assert "ZeroDivision" in run.error and run.curve.values[0] == noise(run.seed)
    assert math.isnan(run.curve.values[-1])


@pytest.mark.parametrize("points", [[], [3.0], [(2, 1.0), (1, 1.0)], [(1, "high")]])
def test_a_generator_that_yields_something_else_stops_the_study(points):
    with pytest.raises(InputError, match=r"\(step, value\)"):
        quiet(lambda parameters, seed: (yield from points), runs=3)


def test_boil_refuses_a_learner_that_takes_no_length():
    with pytest.raises(InputError, match="steps"):
        quiet(rising, max_steps=10, policy=BOIL())


def test_the_callback_sees_each_run_once_it_is_in_the_study():
    seen = []

    def train(parameters, seed):
        return {"value": Curve([1, 2], [0, hill(parameters, seed)]), "size": 2}

    def callback(study, run):
        seen.append((run.number, run.value, run.metrics, len(study.runs)))
        run.parameters.clear()

    runs = quiet(train, runs=3, callback=callback).runs
    assert seen == [(i, runs.value[i], {"size": 2}, i + 1) for i in range(3)]
    assert runs.x.notna().all()
    with pytest.raises(InputError, match="callback"):
        quiet(never, UNIT, callback=3)


@pytest.mark.parametrize(("unit", "warnings"), [(1, 0), (1000, 1), (0.1, 1)])
def test_steps_in_another_unit_than_max_steps_are_pointed_out(unit, warnings, caplog):
    def train(parameters, seed):
        yield from ((unit * step, parameters["x"]) for step in range(10))

    quiet(train, runs=4, max_steps=10)
    assert caplog.text.count("but max_steps is 10") == warnings
