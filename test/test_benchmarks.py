"""The benchmarks' own arithmetic, on which the published figures rest."""

import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from benchmarks import peers
from benchmarks.answers import answers_in, verdicts
from benchmarks.cost.ledger import Ledger, Training
from benchmarks.files import keep, records_in, store
from benchmarks.paired import crossing, paired_ratio, resampled
from benchmarks.trace import Spent, Trace
from botorch_risk import MeanDownside, Space


class Slope:
    """The outcome is x, but the first run below 0.2 is lucky and those at 0 fail."""

    name, space, failure_value = "slope", Space([[0], [1]]), -5.0
    checkpoints, timed = 4, False

    def run(self, x, repeat, replicate):
        return math.nan if x[0] == 0 else x[0] + (x[0] < 0.2 and replicate == 1)

    def curve(self, x, repeat, replicate):
        return np.full(4, self.run(x, repeat, replicate)), np.arange(1, 5) / 4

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
    runs, regret = [25, 50, 200, 400], np.array([0.1, 0.3, 0.1, 0.1])
    assert crossing(runs, regret, 0.2) == pytest.approx(100)
    assert crossing(runs, regret, 0.05) == math.inf


def test_shared_repeats_are_paired_and_others_have_the_usual_error():
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (4, 1)))
    assert paired_ratio({"a": table / 2}, {"a": table}) == "0.50 (0.50 to 0.50)"
    apart = table.set_axis(table.index + 4)
    assert paired_ratio({"a": table / 2}, {"a": apart}) != "0.50 (0.50 to 0.50)"
    longer = table.join(9 * table.set_axis([1], axis=1))
    assert paired_ratio({"a": longer}, {"a": table}) == "1.00 (1.00 to 1.00)"
    spread = resampled({"a": table})[1:].std()
    assert spread == pytest.approx(table[0].sem(), rel=0.05)


def test_a_run_costs_what_it_trained_and_counts_once_it_has_ended():
    ledger, low, high = Ledger(Slope(), MeanDownside(0.0), 0, 2), [0.3], [0.8]
    first = Training(ledger, np.array(low))
    first.until(1), first.until(2), first.until(1)
    assert ledger.spent == 0.5 and first.curve().steps == (1, 2)
    assert math.isnan(ledger.attempt(np.zeros(1))) and ledger.spent == 0.75
    ledger.attempt(np.array(high))
    ledger.recommend(np.array(high))
    with pytest.raises(Spent):
        ledger.attempt(np.array(low))
    assert [ledger.answer(cost)["x"] for cost in (1, 2)] == [low, high]
    assert ledger.tally() == {"runs": 3, "stopped": 1}


def test_a_slow_start_reverses_the_early_order_and_keeps_the_outcome(tmp_path):
    pytest.importorskip("numba")
    from benchmarks.cost.slow import SlowTask
    from benchmarks.live.learners import LEARNERS
    from benchmarks.live.references import check

    check(learner := LEARNERS["ucb_drifting"])
    X, task = learner.space.sample(64, seed=0).numpy(), SlowTask(learner, tmp_path)
    plain = np.array([learner.curve(x, 0, 1) for x in X])
    slow = np.array([task.curve(x, 0, 1)[0] for x in X])
    np.testing.assert_array_equal(slow[:, -1], plain[:, -1])
    best, middling = np.split(np.argsort(-plain[:, -1])[:32], [8])
    assert plain[best, 1].mean() > plain[middling, 1].mean()
    assert slow[best, 1].mean() < slow[middling, 1].mean()


def test_a_groups_interval_is_judged_on_the_scales_that_the_study_states():
    pytest.importorskip("numba")
    from benchmarks.tasks.groups import GroupTrace

    group = SimpleNamespace(
        scales={"a": (0, 1), "b": (100, 10)},
        run=lambda *_: 0.0,
        outcomes=lambda x: np.array([1.0, 3.0]),
    )
    trace, x = GroupTrace(group, MeanDownside(0.0), 0, 1), np.zeros(1)
    trace.train(x, "b")
    # On these the true outcomes, 1 and 130, are 1 and 11, whose mean is 6.
    evidence = SimpleNamespace(scales=SimpleNamespace(zero=(0, 20), unit=(1, 10)))
    best = SimpleNamespace(score=6, std=10, interval=(5, 8))
    trace.recommend(x, trace.stated_by(SimpleNamespace(evidence=evidence), best))
    answer = trace.answer(1)
    assert (answer["low"], answer["score"], answer["high"]) == (1, 2, 4)
    assert (answer["stated_std"], answer["std"]) == (2, 1)
