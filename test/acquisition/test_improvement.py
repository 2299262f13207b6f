import numpy as np
import pytest
import torch
from botorch.acquisition.analytic import _log_ei_helper
from botorch.optim import optimize_acqf
from scipy import stats

from botorch_risk import CVaR, MeanDownside, MeanVariance
from botorch_risk.acquisition import LogRiskEI
from botorch_risk.acquisition.log_ei import log_improvement
from botorch_risk.core.tuned import DOUBT
from test.helpers import SINE_BOUNDS, column, sine_model

X = column(0.11, 0.27, 0.8, 1.3)[:, None]


@pytest.fixture(scope="module")
def model():
    return sine_model()


@pytest.mark.parametrize("maximize", [True, False])
def test_values_follow_the_formula(model, maximize):
    belief = model.score_belief(X[:, 0], MeanDownside(1.0), maximize)
    sign = 1 if maximize else -1
    lead = belief.warped.numpy() - float((0.5 - sign * model.offset) / model.scale)
    sd = DOUBT * belief.warped_sd.numpy()
    improvement = lead * stats.norm.cdf(lead / sd) + sd * stats.norm.pdf(lead / sd)
    expected = belief.learnable.numpy() * improvement
    actual = LogRiskEI(model, 0.5, maximize=maximize)(X)
    assert actual.tolist() == pytest.approx(np.log(expected), rel=1e-6)


@pytest.mark.parametrize("risk", [MeanVariance(1.0), MeanDownside(1.0), CVaR(0.2)])
def test_gradients_are_right_and_finite_where_the_improvement_underflows(model, risk):
    assert torch.autograd.gradcheck(
        LogRiskEI(model, 0.5, risk), X.clone().requires_grad_(), atol=1e-3
    )
    value = LogRiskEI(model, 1e6, risk)(far := X.clone().requires_grad_())
    assert (
        value.isfinite().all()
        and torch.autograd.grad(value.sum(), far)[0].isfinite().all()
    )


def test_optimize_acqf_finds_the_quiet_peak_and_pending_runs_repel(model):
    torch.manual_seed(0)
    acquisition = LogRiskEI(model, 0.8, MeanVariance(1.0))
    x, value = optimize_acqf(acquisition, SINE_BOUNDS, 1, 4, 64)
    assert x.item() == pytest.approx(0.25, abs=0.1)
    acquisition.set_X_pending(x + 0.01)
    assert acquisition(x) < value - 1


def test_log_improvement_and_its_gradient_are_botorchs(device):
    size = torch.logspace(-3, 7, 101, dtype=torch.float64, device=device)
    u = torch.cat([-size, 0 * size[:1], size]).requires_grad_()
    ours, theirs = log_improvement(u, torch.ones_like(u)), _log_ei_helper(u)
    torch.testing.assert_close(ours, theirs, rtol=1e-9, atol=1e-7)
    gradients = (torch.autograd.grad(value.sum(), u) for value in (ours, theirs))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=0)
