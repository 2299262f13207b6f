import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from botorch_risk import Curve, NoRecommendationError, OutageError, Study
from botorch_risk.policies import ERAHBO
from test.helpers import coin
from test.study.support import assert_same_study, hill, quiet

pytestmark = pytest.mark.slow


class Machine:
    """A learner on a machine that breaks after some calls."""

    def __init__(self):
        self.calls, self.lasts, self.stops_at = 0, math.inf, None

    def __call__(self, parameters, seed):
        self.calls += 1
        if self.calls == self.stops_at:
            raise KeyboardInterrupt
        if self.calls > self.lasts:
            raise OSError(28, "No space left on device")
        return Curve([1], [hill(parameters, seed)], seconds=100)

    def breaks_after(self, calls):
        self.calls, self.lasts = 0, calls
        return self


@pytest.mark.parametrize(
    ("good", "settings"),
    [
        (14, {"runs": 24}),
        (14, {"runs": 24, "policy": ERAHBO()}),
        (3, {"seconds": 2050}),
        (22, {"runs": 23}),
        (13, {"runs": 12, "confirm": 9}),
        (12, {"runs": 12, "confirm": 1}),
    ],
    ids=["midway", "in a round", "budget", "last run", "confirming", "one confirming"],
)
def test_an_outage_stops_the_study_and_the_mended_call_is_none_the_worse(
    path, good, settings
):
    train = Machine().breaks_after(good)
    with pytest.raises(OutageError, match="No space left") as caught:
        quiet(train, storage=path, **settings)
    assert train.calls <= good + 8
    for study in (caught.value.study, Study.load(path)):
        assert "failed" not in set(study.runs.status) and not study.best.failure_rate
    mended, whole = (
        quiet(Machine(), storage=path, **settings),
        quiet(Machine(), **settings),
    )
    assert_same_study(mended, whole)
    assert str(mended.confirmation) == str(whole.confirmation)


@pytest.mark.parametrize("more", [1, 9])
def test_so_does_one_on_resuming(path, more):
    quiet(Machine(), runs=8, storage=path)
    with pytest.raises(OutageError):
        quiet(Machine().breaks_after(0), runs=8 + more, storage=path)
    assert_same_study(
        quiet(Machine(), runs=17, storage=path), quiet(Machine(), runs=17)
    )


@pytest.mark.parametrize("call", [16, 19], ids=["after one failure", "in a witness"])
def test_failures_that_ctrl_c_left_unchecked_are_undone_on_resuming(path, call):
    train = Machine().breaks_after(14)
    train.stops_at = call
    assert quiet(train, runs=20, storage=path).interrupted
    assert_same_study(
        quiet(Machine(), runs=20, storage=path), quiet(Machine(), runs=20)
    )


@pytest.mark.parametrize(
    ("error", "calls"), [(OSError, 1), (OSError, 4), (RuntimeError, 4)]
)
def test_an_outage_that_ends_by_itself_leaves_no_failure(error, calls):
    seeds = []

    def train(parameters, seed):
        seeds.append(seed)
        if 14 < len(seeds) <= 14 + calls:
            raise error
        return hill(parameters, seed)

    assert list(quiet(train, runs=22).runs.status) == ["completed"] * 22


def test_a_failure_that_recurs_stands_after_its_second_try():
    seeds = []

    def train(parameters, seed):
        seeds.append(seed)
        if parameters["x"] > 0.8:
            raise OSError
        return hill(parameters, seed)

    failed = quiet(train, runs=12).runs.query("status == 'failed'")
    assert len(failed) and all(seeds.count(seed) == 2 for seed in failed.seed)


def test_with_several_workers_no_failure_of_an_outage_stays():
    with ThreadPoolExecutor(4) as threads, pytest.raises(OutageError) as caught:
        quiet(Machine().breaks_after(16), runs=99, executor=threads)
    assert caught.value.study.runs.status.value_counts()["completed"] == 16
    assert "failed" not in set(caught.value.study.runs.status)


def test_a_streak_of_true_failures_stands():
    seeds = []

    def unlucky(parameters, seed):
        seeds.append(seed)
        return math.nan if seed in list(dict.fromkeys(seeds))[12:18] else 1 + coin(seed)

    runs = quiet(unlucky, runs=20).runs
    assert list(runs.status == "failed") == [False] * 12 + [True] * 6 + [False] * 2
    assert len(seeds) == 21


def test_the_small_part_of_a_space_that_fits_in_memory_is_found(monkeypatch):
    monkeypatch.setattr("botorch_risk.study.outages._QUICK", 0)

    def large(parameters, seed):
        if parameters["x"] > 0.03:
            raise RuntimeError("CUDA out of memory.")
        return parameters["x"]

    study = quiet(large, runs=70)
    assert (
        set(study.runs.status[:10]) == {"failed"} and study.best.parameters["x"] < 0.03
    )


@pytest.mark.parametrize(
    ("error", "quick", "calls"),
    [(NameError, 5, 10), (ValueError, 0, 30), (ValueError, 5, 128)],
)
def test_a_fault_in_train_stops_the_study_with_the_first_traceback(
    monkeypatch, error, quick, calls
):
    monkeypatch.setattr("botorch_risk.study.outages._QUICK", quick)
    seeds = []

    def broken(parameters, seed):
        seeds.append(seed)
        raise error(f"call {len(seeds)}!")

    with pytest.raises(NoRecommendationError, match=r"(?s)Traceback.*call 1!"):
        quiet(broken, runs=500)
    assert len(seeds) == calls
