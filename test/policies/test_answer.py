"""Whether the figures that come with a winner can be trusted."""

import math
import statistics

import pytest
import torch

from botorch_risk import Curve, CVaR, MeanDownside, RiskAverseOptimizer, Run
from botorch_risk.policies.confirmation import summarise
from test.helpers import coin, drive, drive_curves, noise
from test.policies.test_racing_rules import told

pytestmark = pytest.mark.slow

UNIT, RISK = [[0.0], [1.0]], MeanDownside(1.0)
ROWS = torch.linspace(0, 1, 51, dtype=torch.float64)[:, None]


def on_rows(**keywords):
    return RiskAverseOptimizer(UNIT, candidates=ROWS, **keywords)


def test_a_skewed_loss_with_short_runs_and_crashes_is_covered():
    def final(x, seed):
        if x > 0.85 and coin(seed + 1) < 0.6:
            return math.nan
        return 0.2 + (x - 0.6) ** 2 + abs(0.04 * noise(seed))

    def train(x, seed, steps):
        points = sorted({30, steps})
        return Curve(points, [final(x.item(), seed) + 1 - t / 100 for t in points])

    covered = 0
    for seed in range(4):
        optimizer = on_rows(maximize=False, max_steps=100, seed=seed)
        drive_curves(optimizer, train, 40)
        best = optimizer.recommend()
        truth = [final(best.x.item(), seed) for seed in range(300)]
        covered += best.interval[0] < RISK.score(truth, False) < best.interval[1]
    assert covered >= 3


def test_with_short_runs_the_winner_is_replicated_and_its_spread_is_its_own():
    def train(x, seed, steps):
        final = 2.35 - 2 * math.exp(-9 * (x.item() - 0.4) ** 2) + 0.005 * noise(seed)
        points = sorted({30, steps})
        return Curve(points, [final + (2.3 - final) * (1 - t / 100) for t in points])

    optimizer = on_rows(maximize=False, max_steps=100)
    drive_curves(optimizer, train, 40)
    best = optimizer.recommend()
    assert best.runs > 1 and best.std < 0.015


def test_a_spread_that_was_not_measured_is_unknown():
    best = told({0.2: [1.0], 0.5: [2.0], 0.8: [0.0]}).recommend()
    assert math.isnan(best.std) and "unknown" in str(best)
    assert told({0.5: [2.0]}).recommend().interval == (-math.inf, math.inf)


@pytest.mark.parametrize("runs", [2, 3, 10])
def test_the_interval_is_honest_from_the_first_runs(runs):
    covered = 0
    for seed in range(20):
        optimizer = RiskAverseOptimizer(UNIT, seed=seed)
        drive(optimizer, lambda x, seed: 100 + 50 * noise(seed), runs)
        low, high = optimizer.recommend().interval
        covered += low <= 100 - 50 / 2**0.5 <= high
    assert covered >= 16


def test_a_penalty_is_as_good_as_a_failure():
    def study(penalty):
        def loss(x, seed):
            return (
                penalty if x > 0.7 else 0.3 + (x.item() - 0.6) ** 2 + noise(seed) / 99
            )

        optimizer = on_rows(maximize=False)
        return [
            run.x.item() for run in drive(optimizer, loss, 30)
        ], optimizer.recommend()

    chosen, best = study(math.nan)
    assert abs(best.x.item() - 0.6) < 0.15
    for penalty in (3.0, 100.0, 1e10):
        others, other = study(penalty)
        assert sum(x > 0.7 for x in others) <= sum(x > 0.7 for x in chosen) + 1
        assert abs(other.x.item() - 0.6) < 0.15 and 0.29 < other.score < 0.4


def test_the_winner_lies_before_an_edge_beyond_which_runs_collapse():
    def edge(x, seed):
        return (
            0.0 if coin(seed + 1) < 2 * (x - 0.6) else 2 + x.item() + noise(seed) / 20
        )

    winners = []
    for seed in range(5):
        drive(optimizer := on_rows(seed=seed), edge, 80)
        winners.append(optimizer.recommend().x.item())
    assert 0.4 < statistics.median(winners) < 0.63


def test_the_spread_at_the_quiet_end_is_unbiased():
    ratios = []
    for seed in range(6):
        optimizer = on_rows(seed=seed)
        drive(optimizer, lambda x, seed: 10 ** x.item() * noise(seed), 60)
        best = optimizer.recommend()
        ratios.append(best.std / 10 ** best.x.item())
    assert 0.75 < statistics.mean(ratios) < 1.25


@pytest.mark.parametrize("sign", [1, -1])
def test_nothing_is_promised_beyond_a_ceiling(sign):
    outcomes = {0.1: [90, 200], 0.4: [500, 350], 0.7: [500, 500, 470, 500, 500]}
    signed = {x: [sign * value for value in runs] for x, runs in outcomes.items()}
    best = told(signed, maximize=sign > 0).recommend()
    assert best.chance(sign * 500.01) == 0 and best.chance(sign * 500) > 0.4
    assert max(sign * end for end in (best.mean, *best.interval)) <= 500


def test_the_figures_fit_together_and_the_ranking_follows_the_score():
    outcomes = {0.1: [30], 0.3: [250, 20], 0.5: [492, 396, 392], 0.6: [440], 0.9: [60]}
    ranking = list(told(outcomes).ranking())
    best, scores = ranking[0], [entry.score for entry in ranking]
    assert best.values == (492, 396, 392) and scores == sorted(scores, reverse=True)
    assert best.score == pytest.approx(best.mean - best.std / 2**0.5, abs=best.std / 4)


def test_a_collapse_nearby_lowers_the_bad_end_until_many_runs_rule_it_out():
    def reach(runs, fall):
        slope = {x / 10: [x, x + 0.1] for x in range(4)}
        nearby = {0.8: [9.5, 9.5 - fall], 1.0: [9.5 - fall, 9.6]}
        best = told(slope | nearby | {0.9: [9.9, 10.1] * (runs // 2)}).recommend()
        return best.score - best.interval[0]

    assert reach(6, 5) > 2 * max(reach(200, 5), reach(6, 0.1))


def test_where_all_configurations_are_equal_the_interval_says_so():
    covered = 0
    for seed in range(10):
        optimizer = RiskAverseOptimizer([[0.0] * 4, [1.0] * 4], seed=seed)
        drive(optimizer, lambda x, seed: noise(seed), 16)
        covered += optimizer.recommend().interval[0] <= -(0.5**0.5)
    assert covered >= 9


def confirming(optimizer, *values):
    x = optimizer.space.rest
    runs = [Run(seed, 0, None, "", x, value=value) for seed, value in enumerate(values)]
    return summarise(optimizer.evidence, runs)


def test_failed_confirming_runs_count_against_the_winner():
    optimizer = told({0.2: [6.0, 7.0], 0.5: [9.0, 10.0]})
    fresh = confirming(optimizer, 9.0, math.nan, 10.0, 9.0)
    assert fresh.failure_rate == 0.25 and fresh.score == RISK.score([9, 2, 10, 9])


def test_confirming_runs_are_printable_when_nothing_has_succeeded():
    fresh = confirming(told({0.5: [math.nan]}), math.nan, math.nan)
    assert math.isnan(fresh.score) and "100% failed" in str(fresh)


@pytest.mark.parametrize("runs", [2, 3, 8])
def test_the_interval_of_confirming_runs_covers(runs):
    optimizer, covered = told({}), 0
    for repeat in range(100):
        fresh = confirming(optimizer, *(noise(10 * repeat + i) for i in range(runs)))
        covered += fresh.interval[0] <= -(0.5**0.5) <= fresh.interval[1]
    assert covered >= 85


@pytest.mark.parametrize("value", [500.0, -200.0])
def test_equal_outcomes_are_reported_as_they_are_and_the_most_tried_wins(value):
    one = told({0.5: [value]}).recommend()
    best = told({0.5: [value], 1.0: [value] * 3, 0.2: [value] * 2}).recommend()
    assert (one.mean, one.score, best.mean, best.score) == (value,) * 4
    assert best.x.item() == 1


def test_a_deterministic_outcome_is_reported_as_observed():
    best = told({x / 8: [(x - 3.1) ** 3] * 2 for x in range(7)}).recommend()
    assert (best.mean, best.score, best.std) == ((6 - 3.1) ** 3, (6 - 3.1) ** 3, 0)


def test_a_configuration_far_off_the_scale_keeps_its_own_figures():
    runs = {x: [m + noise(m + i) for i in range(8)] for x, m in [(0, 500), (0.5, 499)]}
    *_, last = told(runs | {1.0: [99.0, 100.0, 101.0]}).ranking()
    assert last.mean == pytest.approx(100, abs=5) and last.std < 5


def test_the_worst_run_is_not_taken_for_a_floor():
    covered = 0
    for seed in range(10):
        runs = {x: [2 * noise(9 * seed + i) + 40 * x for i in range(5)] for x in (0, 1)}
        *_, last = told(runs, risk=CVaR(0.1)).ranking()
        covered += last.interval[0] < -2 * 1.755
    assert covered >= 8


def test_runs_on_a_ceiling_make_another_likely():
    outcomes = {0.1: [90, 200], 0.4: [500, 350], 0.7: [500] * 3}
    assert 0.85 < told(outcomes).recommend().chance(500) < 0.95
