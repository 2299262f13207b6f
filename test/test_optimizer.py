"""The ask-and-tell interface with the default policy, on inputs that break tuners."""

import copy
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

from botorch_risk import (
    Curve,
    FitWarning,
    InputError,
    MeanVariance,
    NoRecommendationError,
    RiskAverseOptimizer,
    Space,
)
from botorch_risk.models import core
from botorch_risk.policies import ERAHBO
from test.helpers import SINE_BOUNDS, coin, drive, noise, sine

UNIT = [[0.0], [1.0]]


def told(outcomes, **keywords):
    optimizer = RiskAverseOptimizer(UNIT, **keywords)
    for x, values in outcomes.items():
        for value in values:
            optimizer.tell([x], value)
    return optimizer


def xs(runs):
    return [run.x.item() for run in runs]


def test_finds_the_quiet_peak(device):
    optimizer = RiskAverseOptimizer(SINE_BOUNDS, MeanVariance(1.0), device=device)
    drive(optimizer, sine, 100)
    best = optimizer.recommend()
    assert best.x.item() == pytest.approx(0.25, abs=0.1)
    assert (best.mean, best.std) == pytest.approx((1, 0.1), abs=0.15)
    assert best.interval[0] < best.score < best.interval[1]
    assert best.values == tuple(sine(best.x, seed) for seed in best.seeds)


def test_other_units_give_the_same_choices():
    plain = RiskAverseOptimizer(SINE_BOUNDS, MeanVariance(1.0))
    other = RiskAverseOptimizer(50 * SINE_BOUNDS - 30, MeanVariance(1e-3))
    expected = xs(drive(plain, sine, 40))
    runs = drive(other, lambda x, seed: 1000 * sine((x + 30) / 50, seed) - 9000, 40)
    assert [(x + 30) / 50 for x in xs(runs)] == pytest.approx(expected, abs=1e-3)
    score = 1000 * plain.recommend().score - 9000
    assert other.recommend().score == pytest.approx(score, abs=1)


def test_float32_points_come_back_as_the_pending_run():
    single, double = (
        RiskAverseOptimizer(b) for b in (SINE_BOUNDS.float(), SINE_BOUNDS)
    )
    for expected in drive(double, sine, 25):
        x = single.ask()
        assert x.dtype == torch.float32
        assert x.item() == pytest.approx(expected.x.item(), abs=1e-3)
        single.tell(x, torch.tensor(sine(x, expected.seed)))
    assert not single.log.pending


def test_minimising_is_the_mirror_image():
    up = RiskAverseOptimizer(SINE_BOUNDS)
    down = RiskAverseOptimizer(SINE_BOUNDS, maximize=False)
    mirrored = drive(down, lambda x, seed: -sine(x, seed), 30)
    assert xs(mirrored) == xs(drive(up, sine, 30))
    a, b = up.recommend(), down.recommend()
    assert (b.mean, b.std, b.score) == (-a.mean, a.std, -a.score)
    assert b.interval == (-a.interval[1], -a.interval[0])


@pytest.mark.parametrize(
    "outcomes",
    [
        {},
        {0.5: [1.0, 2.0]},
        {x / 8: [x % 3] for x in range(8)},
        {x / 8: [7.0, 7.0] for x in range(8)},
        {0.5 + x * 1e-6: [x % 3] for x in range(8)},
    ],
    ids=["no data", "one point", "one run each", "constant", "nearly equal"],
)
@pytest.mark.filterwarnings("error")
def test_thin_data_still_gives_varied_suggestions(outcomes):
    optimizer = told(outcomes)
    asked = {optimizer.ask().item() for _ in range(8)}
    assert len(asked) >= 3 and all(0 <= x <= 1 for x in asked)


def test_the_search_leaves_a_floor():
    def mountain_car(x, seed):
        return -110 + 5 * noise(seed) if 0.8 < x.item() < 0.9 else -200.0

    optimizer = RiskAverseOptimizer(UNIT)
    drive(optimizer, mountain_car, 70)
    assert 0.8 < optimizer.recommend().x.item() < 0.9


def test_a_rare_success_does_not_look_safe():
    floor = {x / 12: [-200.0] * 4 for x in range(12)}
    best = told({**floor, 0.95: [-100.0]}).recommend()
    assert best.x.item() == 0.95 and best.interval[0] < -150 and math.isnan(best.std)
    best = told({**floor, 0.95: [-100.0, -200.0, -200.0, -200.0]}).recommend()
    assert best.score < -175


def test_sometimes_succeeding_beats_never_succeeding():
    outcomes = {0.2: [0.0] * 20, 0.8: [1.0] * 8 + [0.0] * 12}
    assert told(outcomes).recommend().x.item() == 0.8


def test_the_stable_configuration_beats_the_best_single_run():
    outcomes = {0.2: [440, 450, 460, 445, 455], 0.8: [500, 500, 120, 500, 480]}
    assert told(outcomes).recommend().x.item() == 0.2


@pytest.mark.parametrize("steady", [[60.0, 62.0, 58.0] * 2, [100.0] * 6])
def test_crashing_half_the_time_is_not_recommended(steady):
    crashes = {0.8: [100.0, math.nan] * 3}
    assert told({**crashes, 0.2: steady}).recommend().x.item() == 0.2
    alone = told(crashes).recommend()
    assert alone.failure_rate == 0.5 and "50% failed" in str(alone)


def test_failure_value_sets_what_a_failure_costs():
    outcomes = {0.8: [100.0, math.inf] * 4, 0.2: [60.0, 62.0] * 4}
    assert told(outcomes, failure_value=90).recommend().x.item() == 0.8


@pytest.mark.parametrize("bad", [math.nan, math.inf, Curve([1, 2], [9.0, math.nan])])
@pytest.mark.parametrize("policy", [None, ERAHBO()])
def test_the_search_leaves_a_failing_region(bad, policy):
    def cliff(x, seed):
        return bad if x.item() > 0.5 else -abs(x.item() - 0.3) + 0.02 * noise(seed)

    optimizer = RiskAverseOptimizer(UNIT, policy=policy)
    runs = drive(optimizer, cliff, 50)
    assert sum(x > 0.5 for x in xs(runs[20:])) <= 4
    assert optimizer.recommend().x.item() == pytest.approx(0.3, abs=0.1)


def test_recommend_says_why_there_is_no_best():
    optimizer = RiskAverseOptimizer(UNIT)
    with pytest.raises(NoRecommendationError, match="No run has finished"):
        optimizer.recommend()
    drive(optimizer, lambda x, seed: math.nan, 20)
    with pytest.raises(NoRecommendationError, match="Every run failed"):
        optimizer.recommend()


def test_the_last_result_can_change_the_best():
    optimizer = told({0.2: [5.0, 5.1, 4.9], 0.8: [6.0, 6.1, 5.9]})
    assert optimizer.recommend().x.item() == 0.8
    optimizer.tell([0.8], -10.0)
    assert optimizer.recommend().x.item() == 0.2


def test_looking_at_the_best_changes_no_choice():
    quiet, watched = RiskAverseOptimizer(SINE_BOUNDS), RiskAverseOptimizer(SINE_BOUNDS)
    for expected in drive(quiet, sine, 30):
        assert xs(drive(watched, sine, 1)) == xs([expected])
        watched.recommend()


@pytest.mark.parametrize(
    "keywords",
    [
        {"bounds": [[0], [5]], "candidates": torch.arange(6.0)[:, None]},
        {"bounds": Space([[0], [5]], steps={0: 1})},
    ],
)
def test_six_points_never_run_out(keywords):
    optimizer = RiskAverseOptimizer(**keywords)
    runs = drive(optimizer, lambda x, seed: coin(seed) - abs(x.item() - 3), 80)
    assert set(xs(runs)) <= set(range(6)) and len({run.seed for run in runs}) == 80
    assert [run.replicate for run in runs if run.x == 3] == [*range(xs(runs).count(3))]
    assert optimizer.recommend().x.item() == 3


@pytest.mark.parametrize("before", [0, 14])
def test_sixteen_asks_then_results_out_of_order(before):
    optimizer = RiskAverseOptimizer(SINE_BOUNDS)
    drive(optimizer, sine, before)
    batch = [optimizer.ask_run() for _ in range(16)]
    assert len({run.seed for run in batch}) == 16
    assert len({round(x, 2) for x in xs(batch)}) >= 4
    for run in reversed(batch):
        optimizer.tell(run, sine(run.x, run.seed))
    assert optimizer.log.finished == before + 16 and not optimizer.log.pending


def test_a_cancelled_run_is_no_evidence():
    optimizer = RiskAverseOptimizer(SINE_BOUNDS)
    drive(optimizer, sine, 20)
    before = optimizer.recommend()
    optimizer.cancel(optimizer.ask_run())
    assert optimizer.recommend().score == before.score
    assert not optimizer.log.pending


@pytest.mark.parametrize("policy", [None, ERAHBO()])
def test_outcome_constraints_steer_the_search_and_the_answer(policy):
    optimizer = RiskAverseOptimizer(UNIT, policy=policy)
    for _ in range(60):
        run = optimizer.ask_run()
        x = run.x.item()
        optimizer.tell(run, x + 0.02 * noise(run.seed), constraints=[x - 0.6])
    assert 0.5 < optimizer.recommend().x.item() <= 0.6


def test_fits_that_break_warn_once_and_the_search_goes_on(monkeypatch):
    optimizer = RiskAverseOptimizer(SINE_BOUNDS)
    drive(optimizer, sine, 20)
    optimizer.ask()
    theta = optimizer.log.state["fits"]["level"]["theta"]
    monkeypatch.setattr(core, "log_density", lambda K, *_: K.sum() * torch.nan)
    with pytest.warns(FitWarning) as caught:
        drive(optimizer, sine, 25)
    assert len(caught) == 1 and optimizer.log.state["fits"]["level"]["theta"] == theta


def test_a_copy_makes_the_same_choices_and_global_randomness_is_untouched():
    optimizer, state = RiskAverseOptimizer(SINE_BOUNDS), torch.get_rng_state()
    drive(optimizer, sine, 20)
    restored = pickle.loads(pickle.dumps(optimizer))
    assert xs(drive(restored, sine, 20)) == xs(drive(optimizer, sine, 20))
    assert torch.equal(torch.get_rng_state(), state)


def test_no_tensor_is_made_on_the_default_device():
    space = Space(
        [[0, 0, 0], [2, 3, 2]],
        steps={1: 1},
        categorical=[2],
        inequality_constraints=[([0, 1], [-1, -1], -4)],
    )
    expected = drive(RiskAverseOptimizer(space), lambda x, s: sine(x[0], s), 16)
    with torch.device("meta"):
        optimizer = RiskAverseOptimizer(space)
        runs = drive(optimizer, lambda x, s: sine(x[0], s), 16)
        assert optimizer.recommend().x.device.type == "cpu"
    assert torch.equal(runs[-1].x, expected[-1].x)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda o, run: o.tell([0.1, 0.2], 1.0), "shape"),
        (lambda o, run: o.tell([1.5], 1.0), "outside"),
        (lambda o, run: o.tell([math.nan], 1.0), "outside"),
        (lambda o, run: o.tell(run, "high"), "one number"),
        (lambda o, run: o.tell(run, 1.0, seconds=-1), "seconds"),
        (lambda o, run: o.tell(run, 1.0, constraints=[0.0]), "constraint"),
        (lambda o, run: o.tell(RiskAverseOptimizer(UNIT, seed=9).ask_run(), 1), "pend"),
        (lambda o, run: o.cancel([0.123]), "pending"),
        (lambda o, run: o.ask_run(fixed={0: 7.0}), "within"),
        (lambda o, run: RiskAverseOptimizer(UNIT, risk=1.0), "risk measure"),
        (lambda o, run: RiskAverseOptimizer(UNIT, policy="rahbo"), "policy"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, named):
    def snapshot():
        log = optimizer.log
        return copy.deepcopy((log.state, log.X.tolist(), log.pending)), repr(log.runs)

    optimizer = told({0.3: [1.0]})
    run = optimizer.ask_run()
    before = snapshot()
    with pytest.raises(InputError, match=named):
        call(optimizer, run)
    assert snapshot() == before


def test_importing_the_package_loads_neither_ax_nor_sb3():
    code = (
        "import sys, botorch_risk; print({'ax', 'stable_baselines3'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"set()"


def test_a_space_smaller_than_the_initial_design_is_still_searched():
    optimizer = RiskAverseOptimizer(
        UNIT, candidates=[[0.0], [0.5], [1.0]], seed=np.int64(3)
    )
    runs = drive(optimizer, lambda x, seed: 100 * x.item() + noise(seed), 40)
    assert xs(runs).count(1.0) > 25


def test_an_infinite_constraint_value_fails_the_run():
    optimizer = RiskAverseOptimizer(UNIT)
    for x, y, slack in [(0.1, 1, -1), (0.5, 2, -1), (0.9, 9, math.inf)] * 2:
        optimizer.tell([x], y, constraints=[slack])
    assert optimizer.recommend().x.item() == 0.5


@pytest.mark.parametrize("blown_up", [1e9, 1e30, 1e200])
def test_a_loss_that_blows_up_does_not_drown_the_others(blown_up):
    losses = {0.1: [5, 5.1] * 2, 0.5: [3, 3.1] * 2, 0.9: [2.9, blown_up]}
    best = told(losses, maximize=False).recommend()
    assert (best.x.item(), best.mean) == pytest.approx((0.5, 3.05), abs=0.3)


def test_float32_bounds_far_from_zero():
    optimizer = RiskAverseOptimizer(torch.tensor([[1e4], [1e4 + 1]]))
    drive(optimizer, lambda x, seed: noise(seed), 15)
    assert not optimizer.log.pending


def test_inactive_dimensions_do_not_tell_configurations_apart():
    space = Space([[0, 0], [1, 1]], steps={0: 1}, conditions={1: (0, [1])})
    optimizer = RiskAverseOptimizer(space)
    optimizer.tell([0, 0.1], 1.0)
    optimizer.tell([0, 0.9], 2.0)
    assert optimizer.recommend().runs == 2
    with pytest.raises(InputError, match="no level"):
        optimizer.ask_run(fixed={0: 0.5})


def test_blow_ups_of_several_sizes_do_not_drown_the_others():
    losses = {
        x / 10: [0.2 + (x / 10 - 0.3) ** 2 + d for d in (0, 0.01)] for x in range(7)
    }
    best = told(
        {**losses, 0.8: [1e3], 0.9: [1e6], 1.0: [1e9]}, maximize=False
    ).recommend()
    assert (best.x.item(), best.mean, best.std) == pytest.approx((0.3, 0.2, 0), abs=0.1)


@pytest.mark.parametrize("offset", [0.0, 1.0])
@pytest.mark.parametrize("failure_value", [None, 0.0])
def test_a_tamed_collapse_still_counts_against_its_configuration(offset, failure_value):
    losses = {0.0: [1e-5] * 99 + [2.3], 1.0: [5e-5, 5.1e-5] * 6}
    shifted = {x: [offset + loss for loss in runs] for x, runs in losses.items()}
    optimizer = told(shifted, maximize=False, failure_value=failure_value)
    assert optimizer.recommend().x.item() == 1.0
