import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from botorch_risk import Curve, InputError
from botorch_risk.core.curves import outcome_of
from botorch_risk.core.runs import UNKNOWN, Run, run_seed


@given(st.integers(0, 2**64))
def test_seeds_of_a_study_are_valid_and_far_apart(study_seed):
    seeds = np.sort([run_seed(study_seed, number) for number in range(3000)])
    assert seeds[0] >= 0 and seeds[-1] < 2**31
    assert np.diff(seeds).min() > 1000


def test_a_gap_is_skipped_and_a_nan_tail_is_a_failure():
    assert outcome_of(Curve([1, 7, 8], [1.0, math.nan, 3.0])) == 3.0
    assert math.isnan(outcome_of(Curve([1, 7, 8], [1.0, 3.0, math.nan])))


@pytest.mark.parametrize("value", [2, 2.0, np.float32(2), torch.tensor([2.0])])
def test_any_single_number_is_an_outcome(value):
    assert outcome_of(value) == 2.0


@pytest.mark.parametrize("value", [None, "2", [1.0, 2.0], torch.ones(2), {"y": 1}])
def test_anything_else_is_refused(value):
    with pytest.raises(InputError, match="one number"):
        outcome_of(value)


@pytest.mark.parametrize(
    ("steps", "values"), [([], []), ([1], [1, 2]), ([2, 1], [0, 0]), ([1], ["high"])]
)
def test_malformed_curves_are_refused(steps, values):
    with pytest.raises(InputError, match="curve"):
        Curve(steps, values)


def test_runs_that_share_a_spec_are_not_the_same_run():
    assert len({Run.of(UNKNOWN, number=number) for number in range(3)}) == 3
