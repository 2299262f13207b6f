import math

import pytest

from botorch_risk import Curve, InputError, MeanVariance, NoRecommendationError, tune
from test.ax.support import EVERY_KIND, SINE, Range, mixed_metrics
from test.helpers import sine


def train(parameters, seed):
    return sine(parameters["x"], seed)


def test_finds_the_quiet_peak_and_reports_what_it_rests_on(capsys):
    study = tune(train, SINE, runs=60, risk=MeanVariance(1.0))
    best, runs = study.best, study.runs
    assert best.parameters["x"] == pytest.approx(0.25, abs=0.1)
    assert len(runs) == runs.seed.nunique() == 60
    assert list(runs.value) == pytest.approx(list(map(sine, runs.x, runs.seed)))
    assert tuple(runs[runs.x == best.parameters["x"]].trial) == best.trials
    shown = capsys.readouterr()
    assert "leader" in shown.err and "60/60" in shown.err
    assert f"{best.interval[0]:.4g}" in shown.out and str(best.parameters) in shown.out


def test_the_bar_changes_no_choice_and_minimising_mirrors(capsys):
    def negated(parameters, seed):
        return -train(parameters, seed)

    quiet = tune(negated, SINE, runs=16, maximize=False, progress=False)
    assert capsys.readouterr() == ("", "")
    assert list(quiet.runs.x) == list(tune(train, SINE, runs=16).runs.x)


def test_mixed_spaces_and_constraints_reach_the_learner():
    def mixed(parameters, seed):
        value = mixed_metrics(parameters, seed)["y"]
        parameters.clear()
        return value

    runs = tune(mixed, EVERY_KIND, 14, parameter_constraints=["a + b <= 1"]).runs
    assert (runs.a + runs.b <= 1 + 1e-8).all()
    assert (runs.momentum.notna() == (runs.solver == "sgd")).all()


def test_curves_exceptions_and_divergence_are_recorded():
    results = iter(
        [
            Curve([10, 25, 30], [1.0, math.nan, 3.0], seconds=4.5),
            Curve([10, 20], [50.0, math.nan]),
            KeyError("no such layer"),
            math.inf,
            None,
        ]
    )

    def scripted(parameters, seed):
        if isinstance(result := next(results), Exception):
            raise result
        return result

    study = tune(scripted, SINE, runs=5, progress=False)
    runs = study.runs
    assert list(runs.status) == ["completed"] + ["failed"] * 4
    assert (runs.value[0], runs.seconds[0], runs.value.count()) == (3.0, 4.5, 1)
    assert "diverged" in runs.error[1] and "one number" in runs.error[4]
    assert "Traceback" in runs.error[2] and "no such layer" in runs.error[2]
    data = study.client._experiment.lookup_data([0]).full_df
    assert list(data[data.metric_name == "value"].step) == [10, 30]


def test_stops_early_with_the_first_traceback_if_every_run_fails():
    calls = []

    def broken(parameters, seed):
        calls.append(seed)
        raise RuntimeError(f"call {len(calls)}!")

    with pytest.raises(NoRecommendationError, match=r"(?s)Traceback.*call 1!"):
        tune(broken, SINE, runs=100, progress=False)
    assert len(calls) == 10


def test_ctrl_c_returns_the_study_so_far():
    calls = []

    def impatient(parameters, seed):
        calls.append(seed)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return train(parameters, seed)

    study = tune(impatient, SINE, runs=100, progress=False)
    assert list(study.runs.status) == ["completed"] * 3 + ["abandoned"]
    assert study.best.failure_rate == 0 and "Interrupted after 3 runs" in str(study)


@pytest.mark.parametrize(
    ("keywords", "named"),
    [
        ({"runs": 0}, "runs"),
        ({"runs": 10**9}, "at most"),
        ({"risk": "downside"}, "risk measure"),
        ({"maximize": "no"}, "maximize"),
        ({"parameters": {"x": (0, 1)}}, "RangeParameterConfig"),
        ({"parameters": []}, "no parameter"),
        ({"parameters": [Range("x", (1.0, 0.0), "float")]}, "search space"),
        ({"parameters": [Range("seed", (0, 9), "int")]}, "Rename"),
        ({"parameter_constraints": ["z <= 1"]}, "z"),
        ({"parameter_constraints": ["x <= -1"]}, "constraints"),
        ({"train": lambda parameters: 1.0}, r"\(parameters, seed\)"),
    ],
)
def test_bad_input_is_named_before_any_training(keywords, named):
    def never(parameters, seed):
        pytest.fail("trained")

    with pytest.raises(InputError, match=named):
        tune(**{"train": never, "parameters": SINE, "progress": False} | keywords)


def test_a_learner_that_returns_no_number_is_refused_at_once():
    with pytest.raises(InputError, match="one number"):
        tune(lambda parameters, seed: {"return": 1.0}, SINE, progress=False)
