import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from botorch_risk import Estimate
from botorch_risk.verdicts.comparison import difference

SIZES = st.floats(0.01, 100)


def estimate(score, down, up, sign=1):
    ends = sorted([sign * (score - down), sign * (score + up)])
    return Estimate(0.0, 1.0, sign * score, tuple(ends), (), (), sign > 0)


@given(st.floats(-50, 50), SIZES, SIZES, st.sampled_from([1, -1]))
def test_normal_estimates_give_the_normal_difference(lead, sd_a, sd_b, sign):
    z, truth = stats.norm.ppf(0.95), stats.norm(lead, math.hypot(sd_a, sd_b))
    a, b = (
        estimate(3 + lead, z * sd_a, z * sd_a, sign),
        estimate(3, z * sd_b, z * sd_b, sign),
    )
    gain, interval, chance = difference(a, b)
    assert (gain, *interval) == pytest.approx((lead, *truth.interval(0.9)), abs=1e-9)
    assert chance == pytest.approx(truth.sf(0))


def test_lopsided_intervals_give_nearly_that_of_the_simulated_difference():
    a, b = (-np.random.default_rng(k).gamma(k, 1, 100_000) for k in (4, 9))
    estimates = []
    for draws in (a, b):
        low, middle, high = np.quantile(draws, [0.05, 0.5, 0.95])
        estimates.append(estimate(middle, middle - low, high - middle))
    expected = np.quantile(a - b, [0.05, 0.95])
    assert difference(*estimates)[1] == pytest.approx(expected, abs=0.3)


def test_what_is_unknown_stays_so():
    _, interval, chance = difference(estimate(9, math.inf, math.inf), estimate(0, 1, 1))
    assert (interval, chance) == ((-math.inf, math.inf), 0.5)
