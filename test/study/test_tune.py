import json
import math

import pytest
from scipy import stats

from botorch_risk import (
    Curve,
    CVaR,
    InputError,
    MeanDownside,
    MeanVariance,
    tune,
)
from botorch_risk.policies import ERAHBO, RAHBO
from test.ax.support import EVERY_KIND, SINE, Choice, Range, mixed_metrics
from test.helpers import noise, sine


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
    assert "90% interval" in shown.out and json.dumps(best.parameters) in shown.out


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


def test_ctrl_c_returns_the_study_so_far():
    calls = []

    def impatient(parameters, seed):
        calls.append(seed)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return train(parameters, seed)

    study = tune(impatient, SINE, runs=100, progress=False)
    assert list(study.runs.status) == ["completed"] * 3 + ["abandoned"]
    assert study.best.failure_rate == 0
    assert "Interrupted after 3 runs of 3 configurations" in str(study)


@pytest.mark.parametrize(
    ("keywords", "named"),
    [
        ({"runs": 0}, "runs"),
        ({"confirm": -1}, "confirm"),
        ({"runs": 10**9}, "at most"),
        ({"workers": 0}, "workers"),
        ({"workers": 10**6}, "limit"),
        ({"timeout": 0}, "timeout"),
        ({"executor": "dask"}, "executor"),
        ({"storage": "sqlite:///study.db"}, "path of a file"),
        ({"storage": "no/such/folder/study.db"}, "no folder"),
        ({"device": "cuda:99"}, "not available"),
        ({"columns": {"value": "y"}}, "earlier"),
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


def test_one_failing_configuration_with_many_runs_is_not_hopeless():
    seen = []

    def first_fails(parameters, seed):
        seen.append(parameters)
        return math.nan if parameters == seen[0] else 1.0

    assert tune(first_fails, SINE, 12, policy=RAHBO(10), progress=False).best.runs == 2


def test_an_error_midway_carries_the_study():
    policy = ERAHBO(k_max=3, stop_beta=lambda number: 1.5 - number)
    with pytest.raises(InputError, match="stop_beta") as caught:
        tune(train, SINE, 50, policy=policy, progress=False)
    assert len(caught.value.study.runs) > 10


def test_confirming_runs_use_fresh_seeds_and_stay_apart():
    calls = []

    def worse_later(parameters, seed):
        calls.append((parameters, seed))
        return train(parameters, seed) - 50 * (len(calls) > 15)

    plain = tune(train, SINE, 15, progress=False)
    study = tune(
        worse_later, SINE, 15, risk=MeanDownside(1.0), confirm=4, progress=False
    )
    fresh, best = study.confirmation, study.best
    assert (best.parameters, best.score) == (plain.best.parameters, plain.best.score)
    assert calls[15:] == [(best.parameters, seed) for seed in fresh.seeds]
    assert len({seed for _, seed in calls}) == 19 and len(study.runs) == 15
    assert fresh.score == pytest.approx(MeanDownside(1.0).score(fresh.values))
    assert fresh.mean < -40 and "fresh seeds" in str(study)
    assert plain.confirmation is None


def test_the_confirmed_interval_of_a_plain_mean_widens_students_downwards():
    study = tune(train, SINE, 3, risk=MeanVariance(0.0), confirm=5, progress=False)
    values = study.confirmation.values
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.9)
    low, high = study.confirmation.interval
    assert high == pytest.approx(expected.high) and low < expected.low


def test_a_perfect_streak_of_confirming_runs_is_not_certainty():
    def capped(parameters, seed):
        return min(500.0, 400 * parameters["x"] + 50 * noise(seed))

    fresh = tune(capped, SINE, 20, confirm=5, progress=False).confirmation
    assert fresh.values == (500,) * 5
    assert fresh.interval[0] < 495 and fresh.chance(475) <= 0.95


def test_a_confirmation_is_not_shown_for_a_later_winner():
    study = tune(train, SINE, 3, confirm=1, progress=False)
    assert math.isnan(study.confirmation.std)
    for _ in range(4):
        study.client.complete_trial(study.client.attach_trial({"x": 1.0}), {"value": 9})
    assert study.best.parameters == {"x": 1.0} and study.confirmation is None


def test_a_finished_study_is_ranked_by_another_risk_without_training():
    def two_kinds(parameters, seed):
        return {"bold": 3 + 2 * noise(seed), "calm": 1 + noise(seed) / 9}[
            parameters["kind"]
        ]

    kind = [Choice("kind", ["bold", "calm"], "str", is_ordered=True)]
    study = tune(two_kinds, kind, 40, risk=MeanVariance(0.0), progress=False)
    cautious = study.ranking(CVaR(0.05))
    assert [entry.parameters["kind"] for entry in cautious] == ["calm", "bold"]
    assert study.recommend(CVaR(0.05)).score == cautious[0].score
    assert study.best.parameters == {"kind": "bold"} and len(study.runs) == 40


def test_at_the_limit_of_configurations_a_study_goes_on_with_replicates(monkeypatch):
    monkeypatch.setattr("botorch_risk.core.log.MAX_CONFIGURATIONS", 5)
    study = tune(train, SINE, 16, confirm=2, progress=False)
    assert (len(study.runs), study.runs.x.nunique(), study.confirmation.runs) == (
        16,
        5,
        2,
    )


def test_a_space_of_one_configuration_gets_distinct_seeds():
    study = tune(train, {"x": {"choice": [0.5]}}, 6, progress=False)
    assert study.best.parameters == {"x": 0.5} and len(set(study.best.seeds)) == 6


def test_side_metrics_are_kept_and_bound_the_answer():
    def timed(parameters, seed):
        return {
            "value": parameters["x"] + noise(seed) / 50,
            "latency": 10 * parameters["x"],
        }

    study = tune(timed, SINE, 30, outcome_constraints=["latency <= 12"], progress=False)
    assert 0.9 < study.best.parameters["x"] <= 1.2
    assert list(study.runs.latency) == list(10 * study.runs.x)
    with pytest.raises(InputError, match=r"need \['delay'\].*\['latency'\]"):
        tune(timed, SINE, outcome_constraints=["delay <= 12"], progress=False)
