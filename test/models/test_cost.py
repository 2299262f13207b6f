import math

import numpy as np
import pytest
import torch
from botorch.acquisition.cost_aware import InverseCostWeightedUtility
from botorch.sampling import SobolQMCNormalSampler
from scipy import stats

from botorch_risk import InputError
from botorch_risk.models import (
    BayesianRidgeCost,
    LeastSquaresCost,
    LogCostModel,
    fit_model,
)
from botorch_risk.models.core import log_density, pooled

KINDS = [LeastSquaresCost, BayesianRidgeCost, LogCostModel]
BOUNDS = torch.tensor([[0, 0, 0], [1, 1, 100]], dtype=torch.float64)


def timed_runs(n, seed=0, device="cpu"):
    """Cost grows 20-fold with z0 and as the length; its noise grows with z1."""
    rng = np.random.default_rng(seed)
    Z = rng.uniform([0, 0, 10], [1, 1, 100], (n, 3))
    seconds = np.exp(3 * Z[:, 0] + rng.normal(0, 0.05 * 6 ** Z[:, 1])) * Z[:, 2] / 100
    return torch.tensor(Z, device=device), torch.tensor(seconds, device=device)


@pytest.mark.parametrize(
    ("runs", "unit"), [(1, 1), (2, 1), (40, 1e-3), (40, 1), (200, 1e4)]
)
def test_bayesian_ridge_is_scikit_learns(runs, unit):
    linear_model = pytest.importorskip("sklearn.linear_model")
    (Z, seconds), (new, _) = timed_runs(runs), timed_runs(9, seed=1)
    reference = linear_model.BayesianRidge().fit(Z.numpy(), unit * seconds.numpy())
    mean, sd = reference.predict(new.numpy(), return_std=True)
    model = fit_model(BayesianRidgeCost(Z, unit * seconds))
    run = model.posterior(new, observation_noise=True)
    np.testing.assert_allclose(run.mean[:, 0], mean, rtol=1e-6)
    np.testing.assert_allclose(run.variance[:, 0].sqrt(), sd, rtol=1e-6)


def test_least_squares_has_the_textbook_prediction_error():
    (Z, seconds), (new, _) = timed_runs(30), timed_runs(5, seed=1)
    A, B = (np.column_stack([np.ones(len(z)), z]) for z in (Z, new))
    weights, (squares,), *_ = np.linalg.lstsq(A, seconds.numpy())
    leverage = np.diag(B @ np.linalg.inv(A.T @ A) @ B.T)
    mean, sd = LeastSquaresCost(Z, seconds, BOUNDS).moments(new)
    np.testing.assert_allclose(mean, B @ weights)
    np.testing.assert_allclose(sd, np.sqrt(squares / 26 * (1 + leverage)))


def test_pooling_replicates_keeps_the_likelihood():
    rng = np.random.default_rng(0)
    index, y, noise = [0, 1, 1, 2, 1, 2], rng.normal(size=6), rng.uniform(0.1, 1, 6)
    K = np.array([[2, 1, 0.5], [1, 2, 1], [0.5, 1, 2]])
    exact = stats.multivariate_normal(cov=K[index][:, index] + np.diag(noise)).logpdf(y)
    mean, error, within = pooled(*map(torch.tensor, (y, noise, index)), 3)
    ours = log_density(torch.tensor(K), error, mean) + within
    assert ours - 3 * math.log(2 * math.pi) / 2 == pytest.approx(exact)


def test_log_cost_is_calibrated_and_finds_where_cost_is_noisy(device):
    model = fit_model(LogCostModel(*timed_runs(150, device=device), BOUNDS))
    Z, seconds = timed_runs(1000, seed=1, device=device)
    log = model.log_posterior(Z[:, None], observation_noise=True)
    sd = log.variance.flatten().sqrt()
    covered = (seconds.log() - log.mean.flatten()).abs() < 1.645 * sd
    assert 0.85 < covered.double().mean() < 0.95
    assert sd[Z[:, 1] > 0.8].mean() > 2 * sd[Z[:, 1] < 0.2].mean()
    reference = stats.lognorm(sd.cpu(), scale=log.mean.flatten().exp().cpu())
    np.testing.assert_allclose(model.moments(Z)[0].cpu(), reference.mean(), rtol=1e-6)
    np.testing.assert_allclose(model.moments(Z)[1].cpu(), reference.std(), rtol=1e-6)


def test_log_cost_expects_short_runs_to_be_cheap_before_it_has_seen_one():
    Z, seconds = timed_runs(20)
    seconds, Z[:, 2] = seconds * 100 / Z[:, 2], 100
    model = fit_model(LogCostModel(Z, seconds, BOUNDS))
    mean, _ = model.moments(Z.new_tensor([[0.5, 0.2, t] for t in (0, 30, 60, 100)]))
    assert mean[0] > 0 and (mean.diff() > 0).all()
    assert mean[1] / mean[3] == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_cost_models_serve_botorchs_utility_in_batches(kind, dtype, device):
    Z, seconds = (part.to(dtype) for part in timed_runs(40, device=device))
    model = fit_model(kind(Z, seconds))
    X = Z[:24].view(4, 3, 2, 3).clone().requires_grad_()
    run = model.posterior(X, observation_noise=True)
    for ours, theirs in zip(
        model.moments(X), (run.mean, run.variance.sqrt()), strict=True
    ):
        torch.testing.assert_close(ours.to(dtype), theirs[..., 0], rtol=1e-3, atol=1e-4)
    for sampler in (None, SobolQMCNormalSampler(torch.Size([8]))):
        utility = InverseCostWeightedUtility(model, not sampler, model.positive)
        value = utility(X, X.new_ones(8, 4, 3), sampler)
        (gradient,) = torch.autograd.grad(value.sum(), X)
        assert value.shape == (8, 4, 3) and (value > 0).all()
        assert gradient.isfinite().all() and gradient[..., 0].sum() < 0


@pytest.mark.parametrize("kind", KINDS)
def test_labels_have_no_order(kind):
    Z = torch.tensor([[0.0, 1], [1, 1], [2, 1]]).repeat(5, 1)
    model = fit_model(kind(Z, 1 + 9 * (Z[:, 0] == 1).float(), categorical=[0]))
    assert model.moments(Z[:3])[0].tolist() == pytest.approx([1, 10, 1], rel=0.1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "seconds", [[1, 0], [1, math.nan], [1, -2], [1], [1, math.inf]]
)
def test_bad_costs_are_refused(kind, seconds):
    with pytest.raises(InputError, match=r"cost must|shape"):
        kind(torch.ones(2, 2), torch.tensor(seconds))
