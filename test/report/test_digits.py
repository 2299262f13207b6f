from math import inf, nan

import pytest

from botorch_risk.report.digits import Digits


@pytest.mark.parametrize(
    ("value", "spread", "written"),
    [
        (415.27, 75, "415"),
        (12345.6, 2300, "12300"),
        (0.912345, 0.0042, "0.9123"),
        (1000.1234, 0.02, "1000.123"),
        (-0.001, 5, "0.0"),
        (3.1416e-7, 2e-8, "3.14e-07"),
        (2.5e12, 3e11, "2.50e+12"),
        (1 / 3, 1e-15, "0.3333333"),
        (1 / 3, nan, "0.3333"),
        (nan, 1, "unknown"),
    ],
)
def test_digits_follow_the_spread(value, spread, written):
    assert Digits.following(spread, 0, inf)(value) == written


def test_an_infinite_end_is_left_out():
    intervals = [(1, 2), (-inf, 2), (1, inf), (-inf, inf)]
    written = ["1 to 2", "at most 2", "at least 1", "unknown"]
    assert list(map(Digits().between, intervals)) == written
