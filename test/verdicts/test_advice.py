import math

import pytest
from ax.exceptions.core import OptimizationShouldStop
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.service.ax_client import AxClient, ObjectiveProperties

from botorch_risk import InputError, Study
from botorch_risk.ax import (
    AdaptiveReplicationNode,
    ToleranceStoppingStrategy,
    advice,
    run_spec,
)
from test.helpers import noise
from test.study.support import UNIT, never, quiet


def train(parameters, seed):
    return -((parameters["x"] - 0.3) ** 2) + noise(seed) / 30


def test_a_study_stops_at_its_tolerance_and_goes_on_for_a_smaller_one(path):
    study = quiet(train, runs=200, tolerance=0.2, storage=path)
    runs = len(study.runs)
    assert (
        50 <= runs < 60 and study.advice.stop and study.advice.text.startswith("Stop")
    )
    assert (
        0 <= study.advice.expected_gain < 0.2
        and Study.load(path).advice == study.advice
    )
    assert len(quiet(train, runs=200, tolerance=0.2, storage=path).runs) == runs
    finer = quiet(train, runs=runs + 5, tolerance=1e-4, storage=path)
    assert len(finer.runs) == runs + 5 and not finer.advice.stop
    with pytest.raises(InputError, match="tolerance"):
        quiet(never, tolerance=-1)


def test_a_few_runs_are_never_enough():
    study = quiet(train, runs=8, tolerance=1e9)
    assert len(study.runs) == 8 and math.isnan(study.advice.expected_gain)


def test_the_advice_follows_units_and_direction():
    plain = quiet(train, runs=30).advice
    other = quiet(lambda p, s: 7 - 100 * train(p, s), runs=30, maximize=False).advice
    assert other.stop == plain.stop
    assert (other.expected_gain, other.tolerance) == pytest.approx(
        (100 * plain.expected_gain, 100 * plain.tolerance), rel=0.05
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_ax_stops_where_tune_does():
    node = AdaptiveReplicationNode()
    client = AxClient(
        GenerationStrategy(nodes=[node]),
        global_stopping_strategy=ToleranceStoppingStrategy(0.2, node),
        verbose_logging=False,
    )
    client.create_experiment(
        [{"name": "x", "type": "range", "bounds": [0.0, 1.0]}],
        objectives={"y": ObjectiveProperties(minimize=False)},
    )
    with pytest.raises(OptimizationShouldStop, match="doubling"):
        for _ in range(60):
            parameters, index = client.get_next_trial()
            client.complete_trial(
                index, train(parameters, run_spec(client, index).seed)
            )
    assert advice(client, 0.2).stop
    assert index + 1 == len(quiet(train, UNIT, 60, tolerance=0.2).runs)


def test_a_deterministic_study_stops_once_a_doubling_has_gained_little():
    def exact(parameters, seed):
        return -((parameters["x"] - 0.3) ** 2)

    assert len(quiet(exact, runs=60, tolerance=0.1).runs) < 30
    assert not quiet(exact, runs=20, tolerance=1e-12).advice.stop


def test_equal_outcomes_are_named_and_are_no_reason_to_stop():
    advice = quiet(lambda parameters, seed: 500.0, runs=22, tolerance=1.0).advice
    assert not advice.stop and "same outcome" in advice.text


def test_a_penalty_does_not_move_the_default_tolerance():
    def tolerance(penalty):
        def penalised(parameters, seed):
            return penalty if parameters["x"] > 0.6 else train(parameters, seed)

        return quiet(penalised, runs=12).advice.tolerance

    assert tolerance(-100.0) == pytest.approx(tolerance(math.nan), rel=0.2)
