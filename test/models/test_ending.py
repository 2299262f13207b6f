import numpy as np
import pytest
from scipy.stats import norm

from botorch_risk.core.tuned import HOPELESS
from botorch_risk.models.ending import Ending


def runs(correlation, n=4000, seed=0):
    early, luck = np.random.default_rng(seed).normal(size=(2, n))
    return early, correlation * early + np.sqrt(1 - correlation**2) * luck


def test_the_threshold_is_that_of_the_bivariate_normal():
    expected = (1 - 0.6 * norm.ppf(1 - HOPELESS)) / 0.8
    assert Ending(*runs(0.8)).threshold(1.0) == pytest.approx(expected, abs=0.06)


def test_so_are_the_mean_and_variance_of_the_end():
    mean, variance = Ending(*runs(0.8)).predict(np.array([-1.0, 0.5]))
    assert mean == pytest.approx([-0.8, 0.4], abs=0.05)
    assert variance == pytest.approx([0.36, 0.36], abs=0.06)


def test_any_increasing_change_of_units_stops_the_same_runs():
    early, end = runs(0.8, 40)
    plain = Ending(early, end).threshold(np.sort(end)[30])
    bent = Ending(np.exp(early), end**3).threshold(np.sort(end)[30] ** 3)
    assert ((early < plain) == (np.exp(early) < bent)).all() and (early < plain).any()


def test_a_run_that_may_well_reach_a_crowded_ceiling_is_not_hopeless():
    early, end = runs(0.8)
    end = end.clip(max=-0.3)
    below = early < Ending(early, end).threshold(-0.3)
    assert below.any() and (end[below] == -0.3).mean() < HOPELESS


@pytest.mark.parametrize("correlation", [0.0, -0.8])
def test_early_values_that_say_nothing_or_mislead_stop_nothing(correlation):
    assert Ending(*runs(correlation, 200)).threshold(3.0) is None


def test_a_run_far_behind_all_that_ended_is_expected_to_stay_behind():
    early, end = runs(0.0, 30)
    mean, _ = Ending(np.append(early, -50), np.append(end, np.nan)).predict(
        np.array([-50.0])
    )
    assert mean < -40
