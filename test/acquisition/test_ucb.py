import copy

import pytest
import torch
from botorch.acquisition import UpperConfidenceBound
from botorch.models import SingleTaskGP
from botorch.optim import (
    optimize_acqf,
    optimize_acqf_discrete,
    optimize_acqf_mixed,
    optimize_acqf_mixed_alternating,
)
from torch.testing import assert_close

from botorch_risk import CVaR, InputError, MeanDownside, MeanStd
from botorch_risk.acquisition import MeanVarianceUCB, RiskUCB, qMeanVarianceUCB
from botorch_risk.models import HeteroscedasticGP, fit_model
from test.helpers import SINE_BOUNDS, column, sine_model, sine_runs

GRID = torch.linspace(0, 2, 41, dtype=torch.float64).view(-1, 1, 1)
EVERY_ACQUISITION = pytest.mark.parametrize(
    "make",
    [
        lambda model, **kw: MeanVarianceUCB(model, alpha=1.0, beta=1.0, **kw),
        lambda model, **kw: RiskUCB(model, MeanDownside(1.0), beta=1.0, **kw),
        lambda model, **kw: qMeanVarianceUCB(model, alpha=1.0, beta=1.0, **kw),
    ],
    ids=["MeanVarianceUCB", "RiskUCB", "qMeanVarianceUCB"],
)


@pytest.fixture(scope="module")
def model():
    return sine_model()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("maximize", [True, False])
def test_values_follow_the_formulas(device, maximize):
    model, X = sine_model(device), GRID.to(device)
    ucb = UpperConfidenceBound(model, 2.0, maximize=maximize)(X)
    v = model.variance_posterior(X)
    lcb = (v.mean - (2 * v.variance).sqrt()).clamp_min(0).flatten()
    actual = MeanVarianceUCB(model, 0.7, beta=2.0, maximize=maximize)(X)
    assert_close(actual, ucb - 0.7 * lcb)
    actual = RiskUCB(model, MeanStd(1.5), beta=2.0, maximize=maximize)(X)
    assert_close(actual, ucb - 1.5 * lcb.sqrt(), atol=1e-6, rtol=1e-6)


def test_a_batch_of_one_is_the_analytic_value(model):
    expected = MeanVarianceUCB(model, 1.0)(GRID)
    assert_close(qMeanVarianceUCB(model, 1.0)(GRID), expected, atol=0.01, rtol=0)


def test_a_repeated_point_adds_nothing_and_pending_points_join_the_batch(model):
    acquisition = qMeanVarianceUCB(model, 0.0)
    alone, twice = acquisition(column(0.25)), acquisition(column(0.25, 0.25))
    both = acquisition(column(1.25, 0.25))
    assert_close(twice, alone, atol=0.01, rtol=0)
    assert both > alone + 0.03
    acquisition.set_X_pending(column(0.25))
    assert_close(acquisition(column(1.25)), both)


def test_pending_runs_lower_the_bonus_but_not_the_estimate(model):
    x, pending = column(1.25), column(*[1.25] * 8)
    assert RiskUCB(model, X_pending=pending)(x) < RiskUCB(model)(x) - 0.03
    assert_close(
        RiskUCB(model, beta=0, X_pending=pending)(x), RiskUCB(model, beta=0)(x)
    )


@EVERY_ACQUISITION
def test_gradients_match_finite_differences(model, make):
    assert torch.autograd.gradcheck(make(model), (GRID[3::9] + 0.013).requires_grad_())


@EVERY_ACQUISITION
def test_botorch_optimisers_find_the_quiet_peak(model, make):
    x, _ = optimize_acqf(make(model), SINE_BOUNDS, 1, 4, 64)
    pick, _ = optimize_acqf_discrete(make(model), 1, GRID[:, 0])
    assert [x.item(), pick.item()] == pytest.approx([0.25, 0.25], abs=0.1)


@EVERY_ACQUISITION
def test_mixed_optimisers_find_the_better_label(make):
    X, Y = sine_runs(16)
    X = torch.cat([torch.cat([X, torch.full_like(X, i)], 1) for i in (0, 1)])
    model = fit_model(HeteroscedasticGP(X, torch.cat([Y, Y + 1]), categorical=[1]))
    bounds = model.bounds
    listed, _ = optimize_acqf_mixed(make(model), bounds, 1, 4, [{1: 0}, {1: 1}], 32)
    alternating, _ = optimize_acqf_mixed_alternating(
        make(model), bounds, {1: [0, 1]}, num_restarts=4, raw_samples=64
    )
    for x in (listed, alternating):
        assert x[0].tolist() == pytest.approx([0.25, 1], abs=0.1)


def test_a_joint_batch_holds_different_points(model):
    X, _ = optimize_acqf(qMeanVarianceUCB(model, 0.2), SINE_BOUNDS, 3, 4, 64)
    assert torch.pdist(X).min() > 0.01


@pytest.mark.parametrize("risk", [MeanDownside(1.0), CVaR(0.1)])
def test_rare_collapses_are_worse_than_rare_windfalls_and_minimising_mirrors(risk):
    collapses = column(*[1.0] * 27, -9, -9, -9)
    X = column(*[0] * 30, *[1] * 30)
    model = fit_model(HeteroscedasticGP(X, torch.cat([collapses, -collapses])))
    ends = column(0, 1)[:, None]
    up, down = (RiskUCB(model, risk, 0.0, maximize)(ends) for maximize in (True, False))
    assert up[1] > up[0] + 0.5
    assert_close(down, up.flip(0), atol=0.05, rtol=0.05)


def test_bad_input_is_named(model):
    with pytest.raises(InputError, match="alpha"):
        MeanVarianceUCB(model, alpha=-1.0)
    with pytest.raises(InputError, match="beta"):
        RiskUCB(model, beta=-1.0)
    with pytest.raises(InputError, match="HeteroscedasticGP"):
        RiskUCB(SingleTaskGP(GRID[:, 0] / 2, GRID[:, 0]))


def test_pending_points_survive_a_copy(model):
    acquisition = RiskUCB(model, X_pending=column(1.25, 1.25))
    assert_close(copy.deepcopy(acquisition)(GRID), acquisition(GRID))
