import numpy as np
import pytest
import torch
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from scipy import stats

from botorch_risk import InputError
from botorch_risk.acquisition import LogEIPerEffectiveCost, qLogEIPerEffectiveCost
from botorch_risk.models import (
    BayesianRidgeCost,
    HeteroscedasticGP,
    LeastSquaresCost,
    LogCostModel,
    fit_model,
)
from test.helpers import SINE_BOUNDS, column, sine_model, sine_runs


def rising_cost(kind=BayesianRidgeCost, device="cpu"):
    X, Y = sine_runs(device=device)
    return fit_model(kind(X, 3 + 2 * X + Y.tanh()))


@pytest.mark.parametrize("maximize", [True, False])
@pytest.mark.parametrize("beta", [0.0, 2.0])
@pytest.mark.filterwarnings("ignore::botorch.exceptions.InputDataWarning")
def test_it_is_log_ei_less_log_effective_cost_for_any_models(beta, maximize, device):
    X, Y = sine_runs(device=device)
    new = column(0.1, 0.3, 1.1, 1.4, device=device)[:, None]
    for model, cost in [
        (sine_model(device), rising_cost(device=device)),
        (SingleTaskGP(X, Y), SingleTaskGP(X, 3 + X)),
    ]:
        with torch.no_grad():
            f, c = model.posterior(new), cost.posterior(new, observation_noise=True)
            value = LogEIPerEffectiveCost(model, cost, 0.5, beta, maximize=maximize)(
                new
            )
        mean, sd, mu, sigma = (
            part.flatten().cpu().numpy()
            for part in (f.mean, f.variance.sqrt(), c.mean, c.variance.sqrt())
        )
        z = (mean - 0.5) / sd * (1 if maximize else -1)
        improvement = sd * (z * stats.norm.cdf(z) + stats.norm.pdf(z))
        expected = np.log(improvement / (mu + beta * sigma + 1e-6))
        np.testing.assert_allclose(value.cpu(), expected, rtol=1e-6)


@pytest.mark.parametrize("kind", [LeastSquaresCost, BayesianRidgeCost, LogCostModel])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("best_f", [0.0, 1e3, 1e6])
def test_it_is_finite_and_prefers_the_cheaper_of_equal_gains(kind, dtype, best_f):
    """Cost runs from 1e-3 to 1e4 along z1, which the outcome's model cannot see."""
    Z = torch.rand(30, 2, generator=torch.Generator().manual_seed(0)).to(dtype)
    flat = torch.tensor([[0, -1e9], [1, 1e9]], dtype=dtype)
    model = fit_model(
        HeteroscedasticGP(Z * Z.new_tensor([1, 0]), Z[:, :1], bounds=flat)
    )
    cost = fit_model(kind(Z, 10 ** (7 * Z[:, 1] - 3)))
    X = Z.new_tensor([[[0.5, t]] for t in (0, 0.1, 0.5, 1)]).requires_grad_()
    assert kind is LogCostModel or cost.posterior(X).mean[0] < 0
    for form in (LogEIPerEffectiveCost, qLogEIPerEffectiveCost):
        value = form(model, cost, best_f, beta=0.0)(X)
        assert value.isfinite().all() and value.dtype == dtype
        assert torch.autograd.grad(value.sum(), X)[0].isfinite().all()
        assert best_f > 0 or dtype == torch.float32 or (value.diff() < 0).all()


def test_the_batch_form_agrees_on_one_point_and_pays_for_each():
    model, cost = sine_model(), rising_cost()
    single = LogEIPerEffectiveCost(model, cost, 0.5)
    batch = qLogEIPerEffectiveCost(model, cost, 0.5)
    x = column(0.25)
    assert batch(x).item() == pytest.approx(single(x).item(), abs=0.02)
    assert (batch(x) - batch(x.repeat(2, 1))).item() == pytest.approx(
        np.log(2), abs=0.02
    )
    batch.set_X_pending(x)
    assert batch(x).item() == pytest.approx(single(x).item(), abs=0.02)


def test_optimize_acqf_finds_the_cheaper_peak():
    X, _ = sine_runs()
    model = fit_model(HeteroscedasticGP(X, (6.283 * X).sin(), bounds=SINE_BOUNDS))
    for seconds, peak in [((3 * X).exp(), 0.25), ((-3 * X).exp(), 1.25)]:
        cost = fit_model(LogCostModel(X, seconds, length_dim=None))
        acquisition = LogEIPerEffectiveCost(model, cost, 0.8)
        x, _ = optimize_acqf(acquisition, SINE_BOUNDS, 1, 4, 64, options={"seed": 0})
        assert x.item() == pytest.approx(peak, abs=0.1)


@pytest.mark.parametrize("bad", [{"beta": -1}, {"cost_model": 3}, {"best_f": np.nan}])
def test_bad_settings_are_refused(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        LogEIPerEffectiveCost(
            sine_model(), **{"cost_model": rising_cost(), "best_f": 0, **bad}
        )
