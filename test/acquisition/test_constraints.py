"""BoTorch's `constraints=` on the batch acquisitions."""

import pytest
import torch
from botorch.acquisition.objective import GenericMCObjective
from botorch.models import ModelListGP
from botorch.optim import optimize_acqf_discrete
from torch.testing import assert_close

from botorch_risk import InputError
from botorch_risk.acquisition import qLogEIPerEffectiveCost, qMeanVarianceUCB, qRiskUCB
from botorch_risk.models import HeteroscedasticGP, LeastSquaresCost, MeanAndSpread
from test.helpers import sine_model, sine_runs

GRID = torch.linspace(0, 2, 21, dtype=torch.float64)[:, None]


@pytest.fixture(scope="module")
def both():
    """The objective, and a second output that is x itself."""
    X = sine_runs()[0]
    return ModelListGP(sine_model(), HeteroscedasticGP(X, X))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(("side", "peak"), [(1, 0.25), (-1, 1.25)])
def test_the_best_point_is_the_feasible_peak(both, side, peak):
    constraints = [lambda Y: side * (Y[..., 1] - 0.9)]
    objective = GenericMCObjective(lambda Y, X: Y[..., 0])
    cost = LeastSquaresCost(GRID, torch.ones_like(GRID))
    for acquisition in (
        qRiskUCB(both, constraints=constraints),
        qLogEIPerEffectiveCost(
            both, cost, 0.5, objective=objective, constraints=constraints
        ),
    ):
        x, _ = optimize_acqf_discrete(acquisition, 1, GRID)
        assert x.item() == pytest.approx(peak, abs=0.16)


@pytest.mark.parametrize("maximize", [True, False])
def test_a_value_is_weighed_by_the_chance_of_feasibility(both, maximize):
    def value(limit):
        constraints = [lambda Y: Y[..., 1] - limit]
        return qMeanVarianceUCB(
            both, 0.1, maximize=maximize, constraints=constraints, eta=1e-5
        )(GRID[3:4])

    free = qMeanVarianceUCB(both.models[0], 0.1, maximize=maximize)(GRID[3:4])
    slack = both.models[1].posterior(GRID[3:4])
    assert_close(value(9), free, atol=0.01, rtol=0)
    assert value(-9) < free - 0.3
    expected = value(-9).lerp(free, 0.8413)
    assert_close(value((slack.mean + slack.stddev).item()), expected, atol=0.03, rtol=0)


def test_the_spread_can_be_limited(both):
    def best(constraint):
        model = MeanAndSpread(both.models[0])
        acquisition = qMeanVarianceUCB(model, 0.0, constraints=[constraint])
        return optimize_acqf_discrete(acquisition, 1, GRID)[0].item()

    assert best(lambda Y: Y[..., 1] - 0.5) < 1 < best(lambda Y: 0.5 - Y[..., 1])


def test_outputs_that_would_go_unused_and_bad_constraints_are_refused(both):
    with pytest.raises(InputError, match="HeteroscedasticGP"):
        qRiskUCB(both)
    with pytest.raises(InputError, match="functions"):
        qRiskUCB(both, constraints=["y <= 1"])
