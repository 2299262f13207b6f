import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from botorch_risk import Estimate


def estimate(values, mean, std, maximize=True):
    return Estimate(mean, std, mean, (mean, mean), tuple(values), (), maximize)


def test_the_chance_follows_the_runs_and_not_a_bell_curve():
    collapses = estimate([500.0] * 90 + [10.0] * 5 + [math.nan] * 5, 450, 150)
    assert collapses.chance(500) == pytest.approx(0.9, abs=0.03)
    assert collapses.chance(0) == pytest.approx(0.95, abs=0.015)
    assert collapses.chance(501) < 0.02


def test_a_short_streak_is_not_certainty():
    assert 0.6 < estimate([500.0] * 3, 495, 20).chance(490) < 0.9


@given(st.lists(st.floats(-9, 9), min_size=1), st.floats(-9, 9), st.floats(0, 9))
def test_the_chance_falls_with_the_target_and_mirrors(values, target, rise):
    up = estimate(values, 1.0, 2.0)
    down = estimate([-value for value in values], -1.0, 2.0, maximize=False)
    assert 0 < up.chance(target + rise) <= up.chance(target) < 1
    assert down.chance(-target) == up.chance(target)


def test_an_unknown_spread_is_printed_so_and_still_gives_a_chance():
    one = replace(estimate([5.0], 5.0, math.nan), interval=(0.0, 8.0))
    assert "Spread (sd)    unknown" in str(one)
    assert 0 < one.chance(9) < one.chance(6) < one.chance(1) < 1


def test_a_long_list_of_runs_is_cut_short():
    line = str(estimate([1.0] * 200, 1, 0)).splitlines()[-1]
    assert line.split(": ") == ["Runs           200", "1, " * 20 + "..."]
