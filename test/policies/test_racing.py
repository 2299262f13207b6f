import math
from collections import Counter

import pytest
import torch

from botorch_risk import CVaR, InputError, MeanVariance, RiskAverseOptimizer, Space
from botorch_risk.policies import Racing
from test.helpers import SINE_BOUNDS, coin, drive, noise, sine

ROWS = torch.linspace(0, 1, 41, dtype=torch.float64)[:, None]


def on_rows(**keywords):
    return RiskAverseOptimizer([[0.0], [1.0]], candidates=ROWS, **keywords)


def test_new_points_get_one_run_and_the_leader_gets_its_share():
    optimizer = on_rows(policy=Racing(initial=6, leader_share=0.2))
    runs = drive(optimizer, lambda x, seed: sine(2 * x, seed), 60)
    assert [(run.reason, run.replicate) for run in runs[:6]] == [("initial", 0)] * 6
    assert {"new", "leader", "challenger"} <= {run.reason for run in runs[6:]}
    assert optimizer.recommend().runs >= 10


def test_a_deterministic_objective_is_not_replicated_for_long():
    optimizer = RiskAverseOptimizer(SINE_BOUNDS)
    runs = drive(optimizer, lambda x, seed: -((x.item() - 0.7) ** 2), 45)
    assert sum(run.replicate > 0 for run in runs) <= 8
    best = optimizer.recommend()
    assert best.x.item() == pytest.approx(0.7, abs=0.02) and best.std < 0.01


def test_a_streak_on_the_ceiling_does_not_pass_for_determinism():
    def capped(x, seed):
        return 500.0 if x.item() > 0.9 else 100 + 300 * x.item() * coin(seed)

    optimizer = on_rows()
    drive(optimizer, capped, 50)
    assert optimizer.evidence.model.replicates.varies.any()


def test_finds_the_label_and_level_that_do_not_collapse():
    def collapsing(x, seed):
        rate, label = x.tolist()
        works = label == 1 or coin(seed) > 0.4
        return works * (
            (3 if label == 1 else 3.5) - 4 * (rate - 0.6) ** 2 + noise(seed + 1) / 9
        )

    optimizer = RiskAverseOptimizer(Space([[0, 0], [1, 2]], categorical=[1]))
    drive(optimizer, collapsing, 60)
    assert optimizer.recommend().x.tolist() == pytest.approx([0.6, 1], abs=0.2)


@pytest.mark.parametrize("collapses_at", [0.0, 1.0])
def test_cvar_avoids_rare_collapses_at_equal_mean_and_variance(collapses_at):
    optimizer = RiskAverseOptimizer([[0.0], [1.0]], CVaR(0.1))
    for rare, even in zip([1.0] * 27 + [-9.0] * 3, [-3.0, 3.0] * 15, strict=True):
        optimizer.tell([collapses_at], rare)
        optimizer.tell([1 - collapses_at], even)
    best, other = optimizer.ranking()
    assert best.x.item() == 1 - collapses_at
    assert (best.score, other.score) == pytest.approx((-3, -9), abs=1.5)


def test_the_luckiest_of_equal_configurations_is_not_reported_as_better():
    reports = []
    for seed in range(8):
        optimizer = on_rows(risk=MeanVariance(0.0), seed=seed)
        drive(optimizer, lambda x, seed: noise(seed), 50)
        reports.append(optimizer.recommend())
    luck = sum(sum(best.values) / best.runs for best in reports) / 8
    assert luck > 0.3 and sum(best.score for best in reports) / 8 < luck / 2
    assert sum(best.interval[0] <= 0 <= best.interval[1] for best in reports) >= 6


def test_a_batch_neither_piles_on_one_point_nor_leaves_the_leader_out():
    optimizer = RiskAverseOptimizer(SINE_BOUNDS, seed=2)
    drive(optimizer, sine, 14)
    batch = [optimizer.ask_run() for _ in range(16)]
    assert len(Counter(round(run.x.item(), 1) for run in batch)) >= 5
    assert "leader" in {run.reason for run in batch}


@pytest.mark.parametrize("keywords", [{"initial": 0}, {"leader_share": 1.0}])
def test_bad_settings_are_named(keywords):
    with pytest.raises(InputError, match=next(iter(keywords))):
        Racing(**keywords)


@pytest.mark.parametrize("seed", range(3))
def test_exact_returns_with_rare_collapses_do_not_pass_for_determinism(seed):
    def exact_or_zero(x, seed):
        return 0.0 if coin(seed) < 0.3 * x.item() ** 4 else 100 * x.item()

    rows = torch.linspace(0, 1, 401, dtype=torch.float64)[:, None]
    optimizer = RiskAverseOptimizer([[0.0], [1.0]], candidates=rows, seed=seed)
    drive(optimizer, exact_or_zero, 55)
    assert optimizer.evidence.model.replicates.varies.any()


@pytest.mark.parametrize("below", [[math.nan], [-300.0], [math.nan] * 40])
def test_runs_below_a_floor_do_not_make_the_floor_the_best(below):
    optimizer = on_rows()
    for x in [*ROWS[:37:3], *[ROWS[0]] * 10]:
        optimizer.tell(x, -200.0)
    for value in (-120.0, -200.0, -200.0, -120.0, -200.0):
        optimizer.tell(ROWS[16], value)
    for value in below:
        optimizer.tell(ROWS[40], value)
    assert optimizer.recommend().x == ROWS[16]


@pytest.mark.parametrize("seed", range(2))
def test_under_a_noisy_constraint_the_recommendation_is_the_replicated_leader(seed):
    optimizer = on_rows(seed=seed)
    for _ in range(80):
        run = optimizer.ask_run()
        x, slack = run.x.item(), 0.1 * noise(run.seed + 1)
        optimizer.tell(run, x + 0.1 * noise(run.seed), constraints=[x - 0.6 + slack])
    best = optimizer.recommend()
    assert best.runs >= 4 and 0.4 < best.x.item() <= 0.6
