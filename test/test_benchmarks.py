"""The benchmarks' own arithmetic, on which the published figures rest."""

import json
import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from benchmarks import peers
from benchmarks.answers import answers_in, verdicts
from benchmarks.files import keep, records_in, store
from benchmarks.trace import Trace
from botorch_risk import MeanDownside, Space


class Slope:
    """The outcome is x, but the first run below 0.2 is lucky and those at 0 fail."""

    name, space, failure_value = "slope", Space([[0], [1]]), -5.0

    def run(self, x, repeat, replicate):
        return math.nan if x[0] == 0 else x[0] + (x[0] < 0.2 and replicate == 1)

    def outcomes(self, x):
        return np.array([x[0] - 1, x[0] + 1])


def swept(runs):
    trace = Trace(Slope(), MeanDownside(0.0), 0, runs)
    for x in np.linspace(0.9, 0.1, runs):
        trace.train(np.array([x]))
    return trace


def verdict(**stated):
    """On a true score of 6 and a spread of 1, where 4 points are one unit of regret."""
    answer = {"runs": 25, "score": 6.0, "std": 1.0, "stated_std": 1.0} | stated
    records = {("racing", "task", 0): {"answers": [answer]}}
    return verdicts(answers_in(records, {"task": {"best": 8, "median": 4}})).iloc[0]


def test_a_failure_is_nan_for_us_and_the_worst_value_for_peers():
    trace = Trace(Slope(), MeanDownside(1.0), 0, 2)
    assert math.isnan(trace.attempt(np.zeros(1)))
    assert trace.train(np.zeros(1)) == -5


def test_an_answer_holds_what_was_stated_at_that_time():
    trace, x = Trace(Slope(), MeanDownside(0.0), 0, 2), np.array([0.5])
    trace.train(x)
    trace.recommend(x, SimpleNamespace(score=0.7, std=2.0, interval=(0.6, 0.8)))
    trace.train(x)
    first, second = trace.answer(1), trace.answer(2)
    assert (first["score"], first["std"], first["low"]) == (0.5, 1.0, 0.6)
    assert (first["replicates"], second["replicates"]) == (1, 2)
    assert "low" not in second


def test_reruns_stay_within_the_budget_and_expose_a_lucky_trial():
    trace = swept(40)
    fork = trace.fork(40, 80).follow(peers.rerun_best)
    assert len(fork.trained) == 80 and len(trace.trained) == 40
    assert fork.answer(80)["x"] == [0.9]


@pytest.mark.parametrize(
    ("low", "high", "covered", "hopeful", "score"),
    [
        (5, 7, 100, 0, 0.5),
        (7, 8, 0, 100, 0.25 + 20 * 0.25),
        (3, 4, 0, 0, 0.25 + 20 * 0.5),
        (-math.inf, math.inf, 100, 0, 3),
    ],
)
def test_the_interval_score_charges_for_width_and_misses(
    low, high, covered, hopeful, score
):
    found = verdict(low=low, high=high)
    assert (found["Coverage"], found["Too hopeful"]) == (covered, hopeful)
    assert found["Interval score"] == pytest.approx(score)


@pytest.mark.parametrize(
    ("stated", "close"), [(0.4, 0), (0.6, 100), (1.9, 100), (2.1, 0), (math.nan, 0)]
)
def test_a_spread_counts_only_within_a_factor_of_two(stated, close):
    assert verdict(low=5, high=7, stated_std=stated)["Spread within 2x"] == close


def test_kept_results_stand_in_for_stored_ones(tmp_path):
    for task in ("a", "b"):
        store(tmp_path / "out/old" / task / "3.json", [1 / 3, -math.inf])
    keep(tmp_path / "out", tmp_path / "kept", "old", {"a"})
    found = records_in(tmp_path / "elsewhere", tmp_path / "kept", {"a", "b"})
    assert found == {("old", "a", 3): [0.333333, -math.inf]}


def test_runs_to_reach_are_counted_from_the_last_crossing():
    pytest.importorskip("numba")
    from benchmarks.live.report import runs_to_reach

    tasks = {"a": pd.DataFrame([[0.1, 0.3, 0.1, 0.1]], columns=[25, 50, 200, 400])}
    assert runs_to_reach(tasks, 0.2) == "100"
    assert runs_to_reach(tasks, 0.05) == "never"


def test_every_learner_repeats_itself_and_has_current_references():
    pytest.importorskip("numba")
    from benchmarks.live.learners import LEARNERS
    from benchmarks.live.references import REFERENCES, RISK

    references = json.loads(REFERENCES.read_text())
    for name, learner in LEARNERS.items():
        best, median = references[name]["best"], references[name]["median"]
        x = np.array(references[name]["x"])
        curve = learner.train(x, 1)
        assert curve.shape == (10,)
        np.testing.assert_array_equal(curve, learner.train(x, 1))
        assert not np.array_equal(curve, learner.train(x, 2))
        assert abs(RISK.score(learner.outcomes(x, 100)) - best) < 0.3 * (best - median)
