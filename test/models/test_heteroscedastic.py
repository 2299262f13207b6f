import copy
import pickle

import pytest
import torch
from botorch import fit_gpytorch_mll
from botorch.acquisition import (
    UpperConfidenceBound,
    qKnowledgeGradient,
    qLogNoisyExpectedImprovement,
)
from botorch.models import ModelListGP, SingleTaskGP
from botorch.models.transforms import Normalize
from botorch.optim import optimize_acqf
from gpytorch.mlls import ExactMarginalLogLikelihood
from torch.testing import assert_close

from botorch_risk import FitWarning, InputError, UnsupportedError
from botorch_risk.models import HeteroscedasticGP, core, fit_model
from test.helpers import SINE_BOUNDS, column, sine_model, sine_runs

GRID = torch.linspace(0, 2, 9, dtype=torch.float64)[:, None]


@pytest.fixture(scope="module", params=["shrunk", "plain"])
def form(request):
    return request.param


@pytest.fixture(scope="module")
def model(form):
    return sine_model(form=form)


def summary(model, X=GRID):
    mean, variance = model.posterior(X), model.variance_posterior(X)
    return mean.mean, mean.variance.sqrt(), variance.mean


def test_recovers_the_mean_and_the_variance(device, form):
    mean, _, variance = summary(
        sine_model(device, form=form), column(0.25, 1.5, device=device)
    )
    assert mean.device.type == device.type
    assert mean[0].item() == pytest.approx(1, abs=0.15)
    assert variance[0] < 0.15 and 0.7 < variance[1] < 1.9


def test_observation_noise_is_the_variance_between_runs(model):
    extra = model.posterior(GRID, observation_noise=True).variance
    extra = extra - model.posterior(GRID).variance
    assert_close(extra, model.variance_posterior(GRID).mean)


def test_float32_gives_float32_and_the_same_fit(model, form):
    X, Y = sine_runs()
    single = fit_model(HeteroscedasticGP(X.float(), Y.float(), form=form))
    expected = [value.float() for value in summary(model)]
    assert_close(summary(single, GRID.float()), expected, atol=1e-3, rtol=1e-2)
    moved = copy.deepcopy(model).float()
    assert_close(summary(moved, GRID.float()), expected, atol=1e-4, rtol=1e-3)


def test_state_dict_and_pickle_restore_predictions(model, form):
    fresh = HeteroscedasticGP(*sine_runs(), form=form)
    assert not torch.allclose(summary(fresh)[0], summary(model)[0])
    fresh.load_state_dict(model.state_dict(), keep_transforms=True)
    assert_close(summary(fresh), summary(model))
    assert_close(summary(pickle.loads(pickle.dumps(model))), summary(model))


@pytest.mark.parametrize(
    ("X", "Y"),
    [
        (column(0.1, 0.5, 0.9), column(1, 2, 0)),
        (column(0.5), column(3)),
        (column(0.5, 0.5, 0.5), column(1, 2, 3)),
        (column(0.1, 0.1, 0.7, 0.9), column(-200, -200, -200, -200)),
        (column(0.1, 0.1, 0.7), column(0, 0, 0)),
        (column(0.5, 0.5 + 1e-12, 0.5 + 2e-12, 0.9), column(1, 5, 2, 0)),
    ],
    ids=["no replicates", "one run", "one point", "constant", "zero", "nearly equal"],
)
@pytest.mark.filterwarnings("error")
def test_degenerate_data_gives_sane_predictions(X, Y, form):
    model = fit_model(HeteroscedasticGP(X, Y, bounds=SINE_BOUNDS, form=form))
    mean, sd, variance = summary(model, X)
    assert ((mean >= Y.min() - 0.5) & (mean <= Y.max() + 0.5)).all()
    assert sd.isfinite().all() and (variance >= 0).all() and variance.isfinite().all()


def test_a_known_measurement_variance_widens_the_posterior(model, form):
    X, Y = sine_runs()
    blurred = HeteroscedasticGP(X, Y, torch.where(X < 1, 4.0, torch.nan), form=form)
    blurred.load_state_dict(model.state_dict())
    assert summary(blurred)[1][1] > 2 * summary(model)[1][1]


@pytest.mark.parametrize(
    "make",
    [
        lambda model: UpperConfidenceBound(model, beta=0.1),
        lambda model: qLogNoisyExpectedImprovement(model, sine_runs()[0].unique(dim=0)),
    ],
    ids=["UCB", "qLogNEI"],
)
def test_stock_acquisitions_find_a_peak(model, make):
    torch.manual_seed(0)
    x, _ = optimize_acqf(make(model), SINE_BOUNDS, 1, 4, 64, options={"maxiter": 20})
    assert abs(x.item() % 1 - 0.25) < 0.2


def test_the_knowledge_gradients_fantasies_have_their_best_at_a_peak(model):
    # The point that teaches most, which comes first, need not be at a peak itself.
    torch.manual_seed(0)
    gradient = qKnowledgeGradient(model, num_fantasies=4)
    X, value = optimize_acqf(
        gradient, SINE_BOUNDS, 1, 4, 64, options={"maxiter": 20}, return_full_tree=True
    )
    assert ((X[1:] % 1 - 0.25).abs() < 0.2).all()
    assert value.item() == pytest.approx(1, abs=0.4)


def test_fantasies_obey_gaussian_conditioning(model):
    x, Y = column(1.3), torch.tensor([0.0, 2.0]).double().view(2, 1, 1)
    before, noise = model.posterior(x), model.variance_posterior(x).mean
    gain = before.variance / (before.variance + noise)
    after = model.condition_on_observations(x, Y).posterior(x)
    assert_close(after.mean, before.mean + gain * (Y - before.mean))
    assert_close(after.variance, ((1 - gain) * before.variance).expand(2, 1, 1))


def test_fits_and_composes_the_botorch_way(model, form):
    other = HeteroscedasticGP(
        *sine_runs(), input_transform=Normalize(1, bounds=SINE_BOUNDS), form=form
    )
    fit_gpytorch_mll(ExactMarginalLogLikelihood(other.likelihood, other))
    both = ModelListGP(model, other).posterior(GRID).mean
    assert_close(both, summary(model)[0].expand(9, 2))


def test_a_broken_fit_keeps_the_last_hyperparameters(model, monkeypatch):
    again = copy.deepcopy(model).condition_on_observations(column(0.3), column(-5))
    before, calls, density = summary(again), [], core.log_density

    def breaks_later(*arguments):
        calls.append(1)
        return density(*arguments) * (1 if len(calls) < 3 else torch.nan)

    monkeypatch.setattr(core, "log_density", breaks_later)
    with pytest.warns(FitWarning) as caught:
        fit_model(again)
    assert len(caught) == 1
    assert_close(summary(again), before)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: HeteroscedasticGP(GRID[:, 0], GRID), "runs x d"),
        (lambda: HeteroscedasticGP(GRID[:0], GRID[:0]), "not empty"),
        (lambda: HeteroscedasticGP(GRID, GRID[:3]), "9 x 1"),
        (lambda: HeteroscedasticGP(GRID, GRID, form="rich"), "form"),
        (lambda: HeteroscedasticGP(GRID, GRID / 0), "finite"),
        (lambda: HeteroscedasticGP(GRID, GRID, -GRID), "non-negative"),
        (lambda: HeteroscedasticGP(GRID, GRID, bounds=torch.eye(2).cumsum(0)), "fit"),
        (lambda: HeteroscedasticGP(GRID, GRID).posterior(GRID.T), "1 columns"),
        (lambda: HeteroscedasticGP(*torch.rand(2, 6000, 1).double()), "limit"),
        (lambda: fit_model(SingleTaskGP(GRID / 2, GRID)), "fit_gpytorch_mll"),
    ],
)
def test_bad_input_is_named(call, named):
    with pytest.raises((InputError, UnsupportedError), match=named):
        call()


def test_rough_guesses_do_not_make_their_quiet_neighbours_look_loud():
    X = torch.linspace(0, 2, 30, dtype=torch.float64).repeat_interleave(2)[:, None]
    luck = torch.randn(60, generator=torch.Generator().manual_seed(0)).double()
    guess = torch.arange(60) % 4 == 0
    kept = guess | (torch.arange(60) % 4 > 1)
    Y, known = X[:, 0] + luck * torch.where(guess, 0.3, 0.01), 0.09 * guess.double()
    model = HeteroscedasticGP(X[kept], Y[kept], known[kept], failed=guess[kept])
    assert fit_model(model).run_variance(X[30:31]).sqrt() < 0.03


@pytest.mark.parametrize("maximize", [None, True])
def test_the_marginal_of_the_mean_is_that_of_the_posterior(maximize):
    model = HeteroscedasticGP(*sine_runs(), maximize=maximize)
    X = torch.linspace(0, 2, 7, dtype=torch.float64)[:, None]
    mean, covariance = model.mean_joint(X)
    torch.testing.assert_close(model.mean_marginal(X), (mean, covariance.diag().sqrt()))
