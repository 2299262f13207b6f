import pytest

from botorch_risk import tune
from test.ax.support import SINE
from test.helpers import learning
from test.study.support import quiet


def train(parameters, seed, steps):
    return learning(parameters["x"], seed, steps)


def test_a_budget_of_seconds_is_spent_on_short_and_full_runs():
    study = tune(train, SINE, max_steps=100, seconds=30, confirm=2, progress=False)
    runs = study.runs
    assert 27 < runs.seconds.sum() < 30.1 and set(runs.steps) == {30, 100}
    assert study.best.parameters["x"] == pytest.approx(0.25, abs=0.15)
    assert set(
        runs.set_index("trial").steps[list(study.best.trials[: study.best.runs])]
    ) == {100}
    assert min(study.confirmation.values) > 0.3  # A short run would end near -0.1.


def test_whichever_limit_comes_first_ends_the_study():
    study = tune(
        lambda p, seed: train(p, seed, 100), SINE, 3, seconds=99, progress=False
    )
    assert len(study.runs) == 3


def test_a_learner_that_can_be_neither_stopped_nor_told_a_length_trains_in_full():
    runs = quiet(lambda p, seed: train(p, seed, 100), runs=10, max_steps=100).runs
    assert (set(runs.steps), set(runs.status)) == ({100}, {"completed"})
