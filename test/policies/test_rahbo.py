from collections import Counter
from itertools import groupby

import pytest
import torch
from botorch.acquisition import UpperConfidenceBound

from botorch_risk import InputError, MeanVariance, RiskAverseOptimizer
from botorch_risk.policies import ERAHBO, RAHBO
from test.helpers import SINE_BOUNDS, drive, sine


def on_sine(policy, seed=0, alpha=1.0):
    return RiskAverseOptimizer(SINE_BOUNDS, MeanVariance(alpha), policy, seed=seed)


def round_sizes(runs):
    return [len(list(group)) for _, group in groupby(runs, lambda run: run.x.item())]


def bounds_of(optimizer, z):
    """The paper's bound on MV at the visited points, from the public posteriors."""
    model, X = optimizer.evidence.model, optimizer.evidence.X
    f, v = model.posterior(X), model.variance_posterior(X)
    variance = (v.mean - z * v.variance.sqrt()).clamp_min(0)
    return X.flatten(), (f.mean + z * f.variance.sqrt() - variance).flatten()


def test_rahbo_gives_each_choice_k_runs_and_reports_the_highest_lower_bound():
    optimizer = on_sine(RAHBO(k=4))
    runs = drive(optimizer, sine, 40)
    assert [run.reason == "replicate" for run in runs] == [False, True, True, True] * 10
    assert all(size % 4 == 0 for size in round_sizes(runs))
    X, lcb = bounds_of(optimizer, -1)
    assert optimizer.recommend().x == X[lcb.argmax()]


def test_rahbo_without_risk_is_gp_ucb():
    optimizer = on_sine(RAHBO(k=2, beta=4.0), alpha=0.0)
    drive(optimizer, sine, 16)
    ucb = UpperConfidenceBound(optimizer.evidence.model, beta=4.0)
    grid = torch.linspace(0, 2, 2001, dtype=torch.float64).view(-1, 1, 1)
    assert ucb(optimizer.ask()[None]) > ucb(grid).max() - 1e-4


def test_erahbo_replicates_exactly_while_the_published_rule_says_so():
    optimizer = on_sine(ERAHBO(k_min=2, k_max=6), seed=2)
    last, size, verdicts = drive(optimizer, sine, 11)[-1], 1, Counter()
    for _ in range(70):
        X, ucb = bounds_of(optimizer, 1)
        this = X == last.x  # noqa: SIM300
        promising = ucb[this] > bounds_of(optimizer, -1)[1][~this].max()
        goes_on = size < 2 or (size < 6 and bool(promising))
        verdicts[goes_on] += 2 <= size < 6
        (last,) = drive(optimizer, sine, 1)
        assert (last.reason == "replicate") == goes_on
        size = size + 1 if goes_on else 1
    assert verdicts[True] and verdicts[False]


@pytest.mark.parametrize("seed", range(3))
def test_erahbo_finds_the_quiet_peak_and_spends_little_on_poor_points(seed):
    optimizer = on_sine(ERAHBO(), seed)
    runs = drive(optimizer, sine, 200)
    assert optimizer.recommend().x.item() == pytest.approx(0.25, abs=0.1)
    assert sum(abs(run.x.item() - 0.25) > 0.15 for run in runs) < 100


def test_the_stopping_confidence_follows_a_schedule():
    def sizes(stop_beta):
        policy = ERAHBO(k_max=5, stop_beta=stop_beta)
        return round_sizes(drive(on_sine(policy), sine, 50))[5:-1]

    patient_then_strict = sizes([1e6, 1e6, 0.0])
    assert patient_then_strict == sizes(lambda number: 1e6 if number < 3 else 0.0)
    assert patient_then_strict[:2] == [5, 5] and 2 in patient_then_strict
    assert all(size % 5 == 0 for size in sizes(1e6))


def test_erahbo_keeps_to_k_min_on_a_deterministic_objective():
    runs = drive(on_sine(ERAHBO()), lambda x, seed: -((x.item() - 0.7) ** 2), 30)
    assert [run.reason == "replicate" for run in runs] == [False, True] * 15


def test_a_round_that_awaits_results_is_resumed():
    optimizer = on_sine(ERAHBO(stop_beta=1e6))
    drive(optimizer, sine, 10)
    batch = [optimizer.ask_run() for _ in range(4)]
    for run in batch:
        optimizer.tell(run, sine(run.x, run.seed))
    assert [optimizer.ask().item() for _ in range(2)] == [batch[0].x, batch[2].x]


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: ERAHBO(k_min=5, k_max=2), "exceeds"),
        (lambda: ERAHBO(beta=-1), "beta"),
        (lambda: ERAHBO(stop_beta=[1.0, -1.0]), "stop_beta"),
        (lambda: ERAHBO(stop_beta=[]), "stop_beta"),
        (lambda: RAHBO(k=0), "k must"),
        (lambda: RAHBO(k=2.5), "integer"),
    ],
)
def test_bad_settings_are_named(make, named):
    with pytest.raises(InputError, match=named):
        make()
