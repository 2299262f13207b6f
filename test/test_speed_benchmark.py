from types import SimpleNamespace

import pytest

from benchmarks.speed import clock
from benchmarks.speed.cases import Case
from botorch_risk import RiskAverseOptimizer
from botorch_risk.policies import Situation, fits


def test_only_searches_are_counted_and_no_fit_is_left_out(monkeypatch):
    time = SimpleNamespace(now=1.0, perf_counter=lambda: time.now)
    monkeypatch.setattr(clock, "time", time)
    calls = {"ask_run": RiskAverseOptimizer, "search": Situation, "try_fit": fits}
    for name, owner in calls.items():
        monkeypatch.setattr(owner, name, lambda: None)

    def way(case, done):
        time.now += 1000  # Loading.
        for seconds, *names in [(100, "try_fit"), (2, "search"), (7,), (3, "search")]:
            for name in ("ask_run", *names):
                getattr(calls[name], name)()
            time.now += seconds
            finished = done()
        return finished

    timed = clock.Searches(way, Case(1, 1, 1), count=2)
    assert timed.result and timed.laps == [102, 3]
    assert timed.seconds == pytest.approx((102 + 49 * 3) / 50)
