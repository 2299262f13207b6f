"""BoTorch's cross-validation, pathwise sampling and hypervolume, on our models."""

import pytest
import torch
from botorch import fit_gpytorch_mll
from botorch.acquisition.multi_objective import (
    WeightedMCMultiOutputObjective,
    qLogNoisyExpectedHypervolumeImprovement,
)
from botorch.acquisition.thompson_sampling import PathwiseThompsonSampling
from botorch.cross_validation import CVFolds, batch_cross_validation, loo_cv
from botorch.models import ModelListGP
from botorch.models.transforms import Log, Warp
from botorch.optim import optimize_acqf, optimize_acqf_discrete
from botorch.sampling import ListSampler, SobolQMCNormalSampler
from botorch.sampling.pathwise import draw_matheron_paths
from gpytorch.kernels import PeriodicKernel, RBFKernel
from gpytorch.likelihoods import GaussianLikelihood
from gpytorch.mlls import ExactMarginalLogLikelihood, LeaveOneOutPseudoLikelihood
from torch.testing import assert_close

from botorch_risk import InputError, UnsupportedError
from botorch_risk.models import (
    HeteroscedasticGP,
    LogCostModel,
    MeanAndSpread,
    fit_model,
)
from test.helpers import SINE_BOUNDS, column, noise, sine_model, sine_runs

X, Y = sine_runs()
GRID = torch.linspace(0, 2, 9, dtype=torch.float64)[:, None] * 0.98


@pytest.fixture(scope="module")
def model():
    return sine_model()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("outcomes", "options"),
    [
        (0.01 * Y, {}),
        (100 * Y + 7, {"form": "plain"}),
        (100 * Y + 7, {"maximize": True}),
        ((Y / 2).exp(), {"outcome_transform": Log(), "input_transform": Warp(1, [0])}),
    ],
    ids=["small", "plain", "warped", "transformed"],
)
def test_loo_cv_is_calibrated_where_it_is_quiet_and_where_it_is_loud(outcomes, options):
    result = loo_cv(fit_model(HeteroscedasticGP(X, outcomes, **options), 15))
    assert_close(result.observed_Y[:, 0], outcomes)
    z = (result.observed_Y - result.posterior.mean) / result.posterior.variance.sqrt()
    quiet, loud = (z[side].square().mean().sqrt() for side in (X < 0.8, X > 1.2))
    # Both forms take the quiet side for louder than it is.
    assert 0.2 < quiet < 1.2 and 0.8 < loud < 1.2


def test_loo_cv_is_gaussian_conditioning_on_the_other_runs(model):
    prior, noise = model.forward(X), model.variance_posterior(X).mean[:, 0]
    K, r = prior.covariance_matrix, Y[:, 0] - prior.mean
    gain = torch.linalg.solve((K + noise.diag())[1:, 1:], K[1:, 0])
    left_out = loo_cv(model, observation_noise=False).posterior
    assert_close(left_out.mean[0, 0, 0], prior.mean[0] + gain @ r[1:])
    assert_close(left_out.variance[0, 0, 0], K[0, 0] - gain @ K[1:, 0])


def test_batch_cross_validation_fits_each_fold_by_itself():
    halves = [torch.stack([data[:64:2], data[1:64:2]]) for data in (X, Y)]
    folds = CVFolds(halves[0], halves[0].flip(0), halves[1], halves[1].flip(0))
    result = batch_cross_validation(
        HeteroscedasticGP,
        ExactMarginalLogLikelihood,
        folds,
        observation_noise=True,
        model_init_kwargs={"covar_module": RBFKernel()},
    )
    alone = HeteroscedasticGP(X[1:64:2], Y[1:64:2], covar_module=RBFKernel())
    expected = fit_model(alone).posterior(X[:64:2], observation_noise=True)
    assert_close(result.posterior.mean[1], expected.mean)
    assert_close(result.posterior.variance[1], expected.variance)


def test_a_marginal_likelihood_that_the_fit_does_not_maximise_is_refused():
    model = HeteroscedasticGP(X, Y)
    mll = ExactMarginalLogLikelihood(model.likelihood, model)
    for call in (
        lambda: mll(model(X), Y[:, 0]),
        lambda: model.likelihood(model.forward(GRID)),
        lambda: fit_gpytorch_mll(LeaveOneOutPseudoLikelihood(model.likelihood, model)),
        lambda: fit_gpytorch_mll(
            ExactMarginalLogLikelihood(GaussianLikelihood(), model)
        ),
        lambda: model.train()(X),
    ):
        with pytest.raises(UnsupportedError, match="fit_model"):
            call()
    with pytest.raises(InputError, match="10000 runs"):
        loo_cv(HeteroscedasticGP(X.repeat(80, 1), Y.repeat(80, 1)))


def test_fantasies_of_fantasies_are_those_given_both_runs(model):
    first = model.fantasize(GRID[1:2], SobolQMCNormalSampler(torch.Size([2])))
    second = first.fantasize(GRID[2:3], SobolQMCNormalSampler(torch.Size([3])))
    runs = torch.stack([first.y.expand(3, 2, 1), second.y], dim=-2)
    at_once = model.condition_on_observations(GRID[1:3], runs).posterior(GRID)
    assert second.batch_shape == (3, 2)
    assert_close(second.posterior(GRID).mean, at_once.mean)
    assert_close(second.posterior(GRID).variance, at_once.variance)


def test_a_list_of_warped_models_stays_gaussian():
    model = HeteroscedasticGP(X, Y, maximize=True)
    both = ModelListGP(model, model).posterior(GRID).distribution
    assert_close(both.mean[:, :1], model.posterior(GRID).mean)


@pytest.mark.parametrize(
    "options",
    [{"maximize": True}, {"form": "plain"}, {"covar_module": PeriodicKernel()}],
    ids=["default", "plain", "periodic"],
)
def test_paths_have_the_mean_and_covariance_of_the_posterior(options):
    model = HeteroscedasticGP(X[::4], 5 * Y[::4], **options)
    paths = draw_matheron_paths(model, torch.Size([2000]))
    draws, exact = paths(GRID), model.posterior(GRID).distribution
    z = (draws - exact.mean) / exact.stddev
    correlation = exact.covariance_matrix / exact.stddev / exact.stddev[:, None]
    assert z.mean(0).abs().max() < 0.1
    assert_close(z.T.cov(), correlation, atol=0.12, rtol=0)
    fit_model(model, 1)
    assert_close(paths(GRID[:2]), draws[:, :2])


def test_paths_keep_their_variance_far_from_every_anchor():
    points = torch.rand(30, 12, dtype=torch.float64)
    model = HeteroscedasticGP(points[:20], points[:20, 0], covar_module=RBFKernel())
    draws = draw_matheron_paths(model, torch.Size([2000]))(points[20:])
    assert_close(draws.var(0), model(points[20:]).variance, atol=0, rtol=0.12)


def test_thompson_sampling_finds_the_peaks(model):
    found, _ = optimize_acqf(
        PathwiseThompsonSampling(model), SINE_BOUNDS, 2, 2, 64, options={"maxiter": 5}
    )
    assert ((found % 1 - 0.25).abs() < 0.2).all()
    with pytest.raises(UnsupportedError, match="prior_sampler"):
        draw_matheron_paths(model, torch.Size([1]), prior_sampler=print)
    with pytest.raises(UnsupportedError, match="LogCostModel has no paths"):
        draw_matheron_paths(LogCostModel(X, X + 1), torch.Size([1]))


def test_the_two_outputs_are_the_mean_and_the_root_of_the_variance(model):
    both, variance = (
        MeanAndSpread(model).posterior(GRID),
        model.variance_posterior(GRID),
    )
    assert_close(
        both.mean, torch.cat([model(GRID).mean[:, None], variance.mean.sqrt()], 1)
    )
    draws = SobolQMCNormalSampler(torch.Size([4096]))(both)
    assert_close(
        draws[..., 0].T.cov(), model(GRID).covariance_matrix, atol=2e-3, rtol=0
    )
    roots = variance.rsample(torch.Size([4096])).clamp_min(0).sqrt()[..., 0]
    assert_close(draws[..., 1].std(0), roots.std(0), atol=0, rtol=0.35)
    with pytest.raises(UnsupportedError, match="observation noise"):
        MeanAndSpread(model).posterior(GRID, observation_noise=True)


def test_stock_qlognehvi_picks_points_on_the_front_of_mean_and_spread():
    # The first input trades the mean against the spread. The second only does harm.
    X = torch.quasirandom.SobolEngine(2).draw(24, dtype=torch.float64).repeat(5, 1)
    sd = 0.05 + 0.5 * X[:, :1] ** 2
    Y = 2 * X[:, :1] - 2 * X[:, 1:] + sd * column(*map(noise, range(120)))
    acquisition = qLogNoisyExpectedHypervolumeImprovement(
        MeanAndSpread(fit_model(HeteroscedasticGP(X, Y), 15)),
        ref_point=[-0.5, -0.8],
        X_baseline=X[:24],
        objective=WeightedMCMultiOutputObjective(X.new_tensor([1, -1])),
        sampler=SobolQMCNormalSampler(torch.Size([16])),
    )
    grid = torch.cartesian_prod(*[torch.linspace(0, 1, 6, dtype=torch.float64)] * 2)
    found, _ = optimize_acqf_discrete(acquisition, 3, grid)
    assert found[:, 1].max() < 0.3 and found[:, 0].max() - found[:, 0].min() > 0.35


def test_each_fold_has_its_own_tasks_and_stand_ins():
    folds = [torch.stack([part[:12], part[-12:]]) for part in (X, Y)]
    tasks = torch.eye(2)[torch.randint(2, (2, 12))]
    by_run = {"tasks": tasks, "failed": torch.rand(2, 12) < 0.3}
    batch = HeteroscedasticGP(*folds, **by_run)
    last = HeteroscedasticGP(X[-12:], Y[-12:], **{k: v[1] for k, v in by_run.items()})
    assert_close(batch.posterior(GRID).mean[1], last.posterior(GRID).mean)
    assert torch.equal(batch.models[1].replicates.failed, by_run["failed"][1])
    with pytest.raises(InputError, match="tasks must start with folds x runs"):
        HeteroscedasticGP(*folds, tasks=tasks[0])


def test_a_model_list_takes_new_runs_and_fantasies_as_its_models_do():
    each = [
        HeteroscedasticGP(X, Y.exp(), **options)
        for options in ({}, {"maximize": True}, {"outcome_transform": Log()})
    ]
    models, new = ModelListGP(*each), column(0.5, 3.0)
    grown = models.condition_on_observations([GRID[:2]] * 3, new.expand(-1, 3))
    alone = [model.condition_on_observations(GRID[:2], new) for model in each]
    for ours, theirs in zip(grown.models, alone, strict=True):
        assert_close(ours.posterior(GRID).mean, theirs.posterior(GRID).mean)
    sampler = SobolQMCNormalSampler(torch.Size([4]), seed=0)
    imagined = models.fantasize(GRID[:2], ListSampler(*[sampler] * 3))
    assert_close(
        imagined.posterior(GRID).mean[..., 2:],
        each[2].fantasize(GRID[:2], sampler).posterior(GRID).mean,
    )


def test_in_a_batch_too_an_unknown_noise_is_nan(model):
    runs = GRID[None, :2], column(0.5, 3.0)[None]
    unknown = model.condition_on_observations(*runs, noise=runs[1] * torch.nan)
    usual = model.condition_on_observations(*runs)
    assert_close(unknown.posterior(GRID).mean, usual.posterior(GRID).mean)
