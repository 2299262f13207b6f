"""Racing and BOIL in studies with training lengths and costs."""

import math
import pickle
from dataclasses import replace

import pytest
import torch

from botorch_risk import (
    BudgetSpentError,
    Curve,
    InputError,
    NoRecommendationError,
    RiskAverseOptimizer,
)
from botorch_risk.models import BayesianRidgeCost
from botorch_risk.policies import BOIL, RAHBO, Racing
from test.helpers import SINE_BOUNDS, column, drive_curves, learning, noise, sine

BOTH = pytest.mark.parametrize(
    "policy", [Racing(), BOIL(BayesianRidgeCost)], ids=["racing", "boil"]
)
GRID = torch.linspace(0, 2, 41, dtype=torch.float64)[:, None]


def new(policy=None, **keywords):
    return RiskAverseOptimizer(
        SINE_BOUNDS, policy=policy, **{"max_steps": 100, **keywords}
    )


def narrow(x, seed, steps):
    curve = learning(0.25, seed, steps)
    return replace(curve, values=[v - 9 * abs(float(x) - 0.7) for v in curve.values])


def test_racing_screens_where_early_values_tell(device):
    optimizer = new(device=device)
    runs = drive_curves(optimizer, narrow, 30)
    best = optimizer.recommend()
    assert best.x.item() == pytest.approx(0.7, abs=0.1) and best.observed == 1
    assert {run.steps for run in runs} == {30, 100}
    assert all(run.replicate == 0 for run in runs if run.steps == 30)


def test_a_short_run_that_stands_out_is_promoted_once_it_has_ended():
    optimizer = new(Racing(initial=1), candidates=GRID[::2])
    for i, x in enumerate([0.0, 0.2, 0.4, 0.4, 1.2, 1.4, 1.6, 1.8, 2.0]):
        optimizer.tell([x], narrow(x, i, 100))
    runs = [optimizer.ask_run() for _ in range(6)]
    short = [run for run in runs if run.steps == 30]
    assert short and not any(run.reason == "promoted" for run in runs)
    for run in runs:
        optimizer.tell(run, narrow(run.x, run.seed, run.steps))
    later = drive_curves(optimizer, narrow, 4)
    assert {(r.replicate, r.steps) for r in later if r.reason == "promoted"} == {
        (1, 100)
    }


def test_no_run_is_short_where_early_values_say_nothing():
    def blind(x, seed, steps):
        return Curve([30, 100], [noise(seed + 1), sine(x, seed)])

    assert {run.steps for run in drive_curves(new(), blind, 24)} == {100}


def test_racing_finds_a_slow_starter_when_early_values_mislead():
    def crossing(x, seed, steps):
        final = -((float(x) - 1.5) ** 2) + 0.02 * noise(seed)
        return Curve([30, 100], [-final - 3, final]) if steps == 100 else -final - 3

    optimizer = new(candidates=GRID)
    drive_curves(optimizer, crossing, 50)
    assert optimizer.recommend().x.item() == pytest.approx(1.5, abs=0.2)


def test_a_short_run_is_never_taken_for_a_full_one():
    optimizer = new()
    optimizer.tell([0.5], Curve([10, 30], [50, 99]))
    with pytest.raises(NoRecommendationError, match="full length"):
        optimizer.recommend()
    optimizer.tell([1.0], Curve([30, 99], [1, 2]))
    optimizer.tell([1.0], 77.0, steps=30)
    best = optimizer.recommend()
    assert (best.x.item(), best.values, best.short_runs) == (1.0, (2.0,), 1)


def test_boil_finds_a_peak_and_says_how_much_it_extrapolates(device):
    optimizer = new(BOIL(), device=device)
    for seed, x in enumerate([0.1, 0.25, 0.5, 0.75]):
        optimizer.tell([x], learning(x, seed, 40))
    best = optimizer.recommend()
    assert (best.x.item(), best.runs, best.observed) == (0.25, 0, 0.4)
    assert "extrapolated from 40%" in str(best) and 0 <= best.chance(0) <= 1
    runs = drive_curves(optimizer, learning, 16)
    assert len({run.steps for run in runs}) > 3
    assert math.sin(2 * math.pi * optimizer.recommend().x.item()) > 0.8


@BOTH
def test_units_of_outcome_steps_and_seconds_and_the_direction_do_not_matter(policy):
    def mirrored(x, seed, steps):
        curve = learning(x, seed, steps // 50)
        values = [500 - 100 * value for value in curve.values]
        return Curve([50 * step for step in curve.steps], values, curve.seconds * unit)

    unit = 1e3 if isinstance(policy, Racing) else 1  # Ridge's priors have units.
    plain = drive_curves(new(policy, candidates=GRID), learning, 20)
    other = new(policy, candidates=GRID, max_steps=5000, maximize=False)
    assert [(r.x.item(), 50 * r.steps) for r in plain] == [
        (r.x.item(), r.steps) for r in drive_curves(other, mirrored, 20)
    ]


@BOTH
def test_gaps_are_skipped_and_a_nan_tail_is_a_failure(policy):
    def ragged(x, seed, steps):
        x = float(x)
        if x > 1:  # Far better at first, and then it diverges.
            tail = 50.0 if steps < 40 else math.nan
            return Curve([3, min(steps, 60)], [40, tail], 0.01)
        values = [math.nan, sine(x, seed) - 1, math.inf, sine(x, seed)]
        return Curve([0, steps / 7, steps / 3, steps], values, steps)

    optimizer = new(policy, candidates=GRID)
    drive_curves(optimizer, ragged, 50)
    assert optimizer.recommend().x.item() <= 1
    failed = [result for result in optimizer.log.evidence() if math.isnan(result.value)]
    assert failed and all(result.final for result in failed)


@BOTH
def test_pending_runs_spread_out_and_a_copy_makes_the_same_choice(policy):
    optimizer = new(policy)
    drive_curves(optimizer, learning, 14)
    runs = [optimizer.ask_run() for _ in range(8)]
    assert len({run.seed for run in runs}) == 8 and len({r.x.item() for r in runs}) > 3
    for run in reversed(runs):
        optimizer.tell(run, learning(run.x, run.seed, run.steps))
    copy = pickle.loads(pickle.dumps(optimizer))
    optimizer.recommend()
    ours, theirs = optimizer.ask_run(), copy.ask_run()
    assert (ours.x, ours.steps) == (theirs.x, theirs.steps)


@pytest.mark.parametrize("policy", [Racing(), BOIL(), RAHBO(2)], ids=str)
@pytest.mark.parametrize("budget", [5, 30])
def test_the_budget_is_nearly_spent_and_not_overshot(policy, budget):
    optimizer = new(policy, seconds=budget, candidates=GRID)
    with pytest.raises(BudgetSpentError, match="are left"):
        drive_curves(optimizer, learning, 200)
    assert (
        budget - 3.5 < sum(r.seconds for r in optimizer.log.evidence()) < budget * 1.03
    )
    assert not optimizer.log.pending


def test_pending_runs_count_against_the_budget():
    optimizer = new(seconds=20, max_steps=None)
    for x in (0.2, 0.8, 1.4, 1.9):
        optimizer.tell([x], x, seconds=3)
    with pytest.raises(BudgetSpentError):
        for _ in range(4):
            optimizer.ask_run()
    assert len(optimizer.log.pending) == 2


@pytest.mark.parametrize("cheap", [0, 1])
def test_of_two_equal_challengers_the_cheaper_runs(cheap):
    optimizer = new(
        Racing(initial=1), candidates=column(0, 1, 2), max_steps=None, seconds=1e9
    )
    for value in (-0.5, 0.5):
        optimizer.tell([0], value, seconds=1e4 if cheap else 1e-3)
        optimizer.tell([2], value, seconds=1e-3 if cheap else 1e4)
    for value in [0.1, 0.3] * 10:
        optimizer.tell([1], value, seconds=1)
    assert optimizer.ask().item() == 2 * cheap


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: new(BOIL(), max_steps=None), "needs max_steps"),
        (lambda: new(max_steps=0), "max_steps"),
        (lambda: new(seconds=0), "seconds"),
        (lambda: new().ask(), "ask_run"),
        (lambda: new().tell([1], 1.0, steps=101), "max_steps"),
        (lambda: Racing(screen=0), "screen"),
        (lambda: BOIL("Linear"), "LogCostModel"),
        (lambda: BOIL(beta=-1), "beta"),
        (lambda: drive_curves(new(seconds=9), lambda *_: 1.0, 2), "cost of each run"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_a_run_that_ends_by_itself_has_finished():
    def until_solved(x, seed, steps):
        return Curve([5, 10], [0.5, 0.9]) if x < 0.5 else Curve([50, 100], [0.1, 0.6])

    optimizer = new(candidates=column(0.25, 0.6, 0.7, 0.8, 0.9))
    drive_curves(optimizer, until_solved, 8)
    best = optimizer.recommend()
    assert (best.x.item(), best.values[0], best.short_runs) == (0.25, 0.9, 0)


def test_boil_does_not_recommend_a_good_start_that_always_diverges():
    optimizer = new(BOIL())
    for x in (0.5, 0.55, 0.6):
        optimizer.tell([x], Curve([30, 100], [0.1, x]))
    optimizer.tell([0.9], Curve([30], [1.0]))
    optimizer.tell([0.9], Curve([30, 90, 100], [1.0, 1.0, math.nan]))
    assert optimizer.recommend().x < 0.9


def test_boil_searches_where_the_constraint_holds():
    optimizer, xs = new(BOIL(), candidates=GRID), []
    for _ in range(18):
        xs.append(x := (run := optimizer.ask_run()).x.item())
        optimizer.tell(run, x + 0.05 * noise(run.seed), constraints=[x - 1])
    assert sum(x <= 1 for x in xs[10:]) > 4 and 0.7 < optimizer.recommend().x <= 1


def test_a_small_budget_leaves_room_to_follow_up_the_short_runs():
    optimizer = new(seconds=6.9)
    with pytest.raises(BudgetSpentError):
        drive_curves(
            optimizer,
            lambda x, seed, t: replace(learning(x, seed, t), seconds=t / 100),
            99,
        )
    assert sum(result.final for result in optimizer.log.evidence()) > 4


def test_short_failures_do_not_pass_for_the_failure_rate_at_full_length():
    """One run in five fails everywhere, but only the short failures look final."""
    optimizer = new()
    for i, x in enumerate(GRID):
        full = i % 8 == 1
        value = math.nan if i % 5 == 0 and not full else 1 + noise(i) / 9
        optimizer.tell(
            x, Curve([30, 100], [value] * 2) if full else Curve([30], [value])
        )
    best = optimizer.recommend()
    assert best.mean == pytest.approx(1, abs=0.2) and best.interval[0] < 0.85
