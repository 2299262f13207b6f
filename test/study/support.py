"""Learners and calls that several tests of studies use."""

import pandas as pd
import pytest

from botorch_risk import tune
from test.helpers import noise

UNIT = {"x": {"range": [0.0, 1.0]}}


def hill(parameters, seed):
    return -((parameters["x"] - 0.3) ** 2) + noise(seed) / 100


def never(*run):
    pytest.fail("trained")


def quiet(train, space=UNIT, runs=None, **keywords):
    return tune(train, space, runs, progress=False, **keywords)


def assert_same_study(study, other):
    """But for lost runs, their numbers and the time that each run took."""
    a, b = (
        s.runs.query("status != 'abandoned'")
        .drop(columns=["trial", "seconds", "error"])
        .reset_index(drop=True)
        for s in (study, other)
    )
    pd.testing.assert_frame_equal(a, b, check_exact=True)
    assert study.best.score == other.best.score
