import pytest

from botorch_risk import InputError, tune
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


def test_a_learner_that_cannot_take_a_length_is_refused():
    with pytest.raises(InputError, match="seed, steps"):
        tune(lambda parameters, seed: 0.0, SINE, max_steps=100)


def test_curves_in_another_unit_are_named_early_and_on_every_call(path):
    for _ in range(2):
        with pytest.raises(InputError, match=r"ends at 100\. Both must count"):
            quiet(lambda p, seed, _: train(p, seed, 100), max_steps=10**6, storage=path)
