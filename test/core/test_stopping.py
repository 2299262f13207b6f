import math
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from botorch_risk import InputError
from botorch_risk.core.stopping import StopRule, at_checkpoints


def rule(maximize=True):
    """Hopeless on the wrong side of 5 at 30% of the length, and at no other time."""
    return StopRule(100, (None, None, 5.0, *[None] * 5), maximize)


@pytest.mark.parametrize("maximize", [True, False])
def test_a_run_stops_at_a_checkpoint_on_the_bad_side_of_its_threshold(maximize):
    bad, good = (4, 6) if maximize else (6, 4)
    for value, steps in ((bad, [30]), (good, []), (5, []), (math.nan, [])):
        own = pickle.loads(pickle.dumps(rule(maximize)))
        assert [t for t in range(10, 101, 10) if own.should_stop(t, value)] == steps


def test_one_bad_point_among_many_stops_nothing():
    own = rule()
    assert not any(own.should_stop(t, 0 if t == 28 else 6) for t in range(1, 100))


def test_a_run_that_begins_again_is_judged_again():
    own = rule()
    assert [own.should_stop(t, 0) for t in (30, 40, 10, 30)] == [1, 0, 0, 1]


def test_a_curve_was_stopped_only_if_it_ends_on_a_hopeless_checkpoint():
    assert rule().stopped([(10, 0), (20, 0), (30, 0), (32, 0)])
    assert not rule().stopped([(10, 0), (20, 0), (30, 9)])
    assert not rule().stopped([(10, 0), (20, 0), (30, 0), (40, 0)])
    assert not rule().stopped([(30, 0), (100, 0)])


@given(st.lists(st.floats(-9, 9), min_size=10, max_size=10), st.floats(1e-3, 1e9))
def test_checkpoints_do_not_depend_on_the_unit_of_steps(values, length):
    points = [(length * (i + 1) / 10, value) for i, value in enumerate(values)]
    assert at_checkpoints(points, length) == values[:8]


def test_what_is_no_number_is_refused():
    with pytest.raises(InputError, match="value"):
        rule().should_stop(10, "high")
