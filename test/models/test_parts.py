"""GPyTorch's kernels, means and priors, and BoTorch's transforms, in the model."""

import copy
import math

import pytest
import torch
from botorch import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.models.kernels import CategoricalKernel
from botorch.models.transforms import (
    Bilog,
    ChainedInputTransform,
    Log,
    Normalize,
    Power,
    Standardize,
    Warp,
)
from botorch.models.transforms.input import FilterFeatures, InputPerturbation, Log10
from botorch.models.utils.gpytorch_modules import get_covar_module_with_dim_scaled_prior
from botorch.sampling.pathwise.utils import get_train_inputs
from gpytorch.constraints import GreaterThan
from gpytorch.kernels import (
    AdditiveKernel,
    MaternKernel,
    RBFKernel,
    RFFKernel,
    ScaleKernel,
)
from gpytorch.means import ConstantMean, LinearMean
from gpytorch.mlls import ExactMarginalLogLikelihood
from gpytorch.priors import GammaPrior, NormalPrior, UniformPrior
from torch.testing import assert_close

from botorch_risk import InputError, MeanStd, UnsupportedError
from botorch_risk.acquisition import LogRiskEI
from botorch_risk.models import EffectsKernel, HeteroscedasticGP, fit_model
from botorch_risk.models.priors import log_prior
from test.helpers import column, noise

UNIT = torch.tensor([[0.0, 0.0], [1.0, 1.0]], dtype=torch.float64)
X = torch.quasirandom.SobolEngine(2).draw(16, dtype=torch.float64).repeat(2, 1)
NOISE = column(*map(noise, range(32)))
Y = (5 * X[:, :1]).sin() + X[:, 1:] + 0.1 * NOISE
AT = X[:4] * 0.9 + 0.03


def gp(Y=Y, **options):
    return HeteroscedasticGP(X, Y, **{"bounds": UNIT} | options)


def moments(model, at=AT):
    mean = model.posterior(at)
    return mean.mean, mean.variance, model.variance_posterior(at).mean


def narrow_kernel():
    return RBFKernel(lengthscale_prior=UniformPrior(0.69, 0.7))


def test_a_fit_stays_within_the_range_of_a_prior():
    priors = {
        "noise": UniformPrior(0.15, 0.5),
        "log_interaction": UniformPrior(-0.1, 9),
    }
    level = fit_model(gp(priors=priors), 10).form.gp
    assert level.noise.item() == pytest.approx(0.15, rel=1e-4)
    assert level.kernel.log_interaction.item() == pytest.approx(-0.1, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "value"), [("nu", 0.5), ("active_dims", torch.tensor([0]))]
)
def test_a_setting_that_is_no_parameter_counts_from_the_next_prediction(name, value):
    moments(model := gp(covar_module=MaternKernel()))
    setattr(model.covar_module, name, value)
    assert_close(
        moments(model), moments(gp(covar_module=MaternKernel(**{name: value})))
    )


def test_random_features_are_drawn_once():
    model = gp(covar_module=RFFKernel(8))
    assert_close(moments(copy.deepcopy(model)), moments(model))


def test_a_fall_in_float32_with_a_given_mean_is_that_in_float64():
    model = gp(mean_module=LinearMean(2))
    fall = model.possible_fall(AT)
    assert not fall.requires_grad
    assert_close(model.float().possible_fall(AT.float()).float(), fall.float())


def test_a_prediction_in_inference_mode_leaves_gradients_working():
    model, at = gp(), AT.clone().requires_grad_()
    with torch.inference_mode():
        moments(model)
    assert_close(
        *(torch.autograd.grad(m.posterior(at).mean.sum(), at) for m in (model, gp()))
    )


def test_with_a_given_kernel_and_mean_the_posterior_is_that_of_stock_botorch():
    torch.manual_seed(0)
    parts = {"covar_module": ScaleKernel(RBFKernel(2)), "mean_module": LinearMean(2)}
    model = fit_model(gp(**parts), 5)
    data, errors = model.replicates, model._solution.level.noise[:, None]
    stock = SingleTaskGP(
        data.U, data.mean[:, None], errors, outcome_transform=None, **parts
    )
    at = AT.clone().requires_grad_()
    ours, theirs = model.posterior(at), stock.posterior(at)
    assert_close(ours.mean, model.offset + model.scale * theirs.mean)
    assert_close(ours.covariance_matrix, model.scale**2 * theirs.covariance_matrix)
    assert_close(
        torch.autograd.grad((ours.mean + ours.stddev).sum() / model.scale, at),
        torch.autograd.grad((theirs.mean + theirs.stddev).sum(), at),
    )


def test_the_default_kernel_is_the_same_through_gpytorch_with_tasks_and_related():
    options = {"tasks": torch.eye(2).repeat_interleave(16, 0), "related": [gp(-Y)]}
    fast = fit_model(gp(**options), 3)
    slow = gp(**options, covar_module=AdditiveKernel(fast.covar_module))
    data, prior = fast.replicates, fast.form.prior(fast.replicates)
    slow.mean_module = fast.mean_module
    assert_close(
        slow.forward(data.U).covariance_matrix, fast.scale**2 * prior.kernel(data.U)
    )
    assert_close(slow.forward(AT).mean, fast.forward(AT).mean)
    assert_close(fast.covar_module(AT, diag=True), fast.covar_module(AT).diagonal())


def test_a_given_kernel_learns_from_tasks_and_from_a_related_model():
    def error(rows, Y, **options):
        kernel = ScaleKernel(MaternKernel(lengthscale_prior=GammaPrior(3.0, 6.0)))
        model = HeteroscedasticGP(
            X[rows], Y[rows], None, UNIT, covar_module=kernel, **options
        )
        return (fit_model(model, 10).posterior(X).mean - truth).square().mean()

    truth, few = Y - 0.1 * NOISE, slice(5)
    assert error(few, Y, related=[gp()]) < error(few, Y) / 2
    # Half of the configurations ran on an easy task only.
    first = torch.arange(32) < 16
    easy = torch.where(first | (torch.arange(32) % 2 == 0), 1.0, -1.0)[:, None]
    tasks = torch.cat([easy > 0, easy < 0], dim=1)
    assert error(..., Y + easy, tasks=tasks) < 0.8 * error(..., Y + easy)


def test_the_default_kernel_has_registered_priors_and_serves_a_stock_model():
    kernel = EffectsKernel([0, 0])
    names = [name for name, *_ in kernel.named_priors()]
    assert names == [f"{name}_prior" for name, _ in kernel.named_parameters()]
    stock = SingleTaskGP(X, Y, covar_module=kernel)
    mll = ExactMarginalLogLikelihood(stock.likelihood, stock)
    fit_gpytorch_mll(mll, optimizer_kwargs={"options": {"maxiter": 10}})
    assert kernel.log_main[0] != kernel.log_main[1]
    assert (stock.posterior(X).mean - Y).abs().max() < 0.3
    exact = sum(p.log_prob(get(m)).sum() for _, m, p, get, _ in kernel.named_priors())
    at_mode = sum(p.log_prob(p.mean).sum() for _, _, p, *_ in kernel.named_priors())
    assert_close(log_prior(kernel), exact - at_mode)


def test_a_prior_can_be_read_assigned_or_registered_and_is_no_part_of_the_state():
    read, assigned, registered = (EffectsKernel([0]) for _ in range(3))
    prior = NormalPrior(read.log_own_prior.loc + 2, 1.0)
    assert list(read.state_dict()) == list(assigned.state_dict())
    assigned.log_own_prior = prior
    registered.register_prior("log_own_prior", prior, "log_own")
    assert (
        log_prior(assigned).item() == log_prior(registered).item() == pytest.approx(-2)
    )


def test_hyperparameters_keep_the_order_in_which_studies_store_them():
    form = gp(tasks=torch.eye(2).repeat(16, 1)).form
    assert [name.rpartition(".")[2] for name, _ in form.named_parameters()] == [
        *("log_noise", "log_task", "weight", "log_lengthscale"),
        *("log_interaction", "log_main", "log_own"),
    ]


def test_priors_move_the_fit_on_either_scale():
    priors = {"lengthscale": GammaPrior(4e4, 2e4), "log_noise": NormalPrior(1.0, 0.01)}
    model = fit_model(gp(priors=priors))
    assert model.covar_module.log_lengthscale.exp().tolist() == pytest.approx(
        [2, 2], 0.02
    )
    assert float(model.form.gp.log_noise) == pytest.approx(1, abs=0.02)


def test_a_fit_keeps_to_botorchs_bounds_and_leaves_frozen_parameters():
    base = get_covar_module_with_dim_scaled_prior(2)
    base.register_constraint("raw_lengthscale", GreaterThan(0.9, None, initial_value=1))
    kernel = ScaleKernel(base)
    kernel.raw_outputscale.requires_grad_(False).fill_(20)
    fit_model(gp(covar_module=kernel), 15)
    assert base.lengthscale[0, 0].item() == pytest.approx(0.9)
    assert kernel.raw_outputscale == 20 and not kernel.raw_outputscale.requires_grad
    assert base.raw_lengthscale.requires_grad


def test_an_assigned_kernel_is_used():
    moments(model := gp())
    model.covar_module = kernel = RBFKernel()
    assert model.covar_module is kernel
    assert_close(moments(model), moments(gp(covar_module=RBFKernel())))


def test_log10_is_the_model_of_the_logarithms():
    raw = HeteroscedasticGP(
        10 ** (4 * X - 5), Y, None, 10 ** (4 * UNIT - 5), Log10([0, 1])
    )
    assert_close(moments(raw, 10 ** (4 * AT - 5)), moments(gp()))
    assert_close(get_train_inputs(raw), (10 ** (4 * X - 5),))
    assert_close(get_train_inputs(raw, transformed=True), (4 * X - 5,))


def test_a_transform_may_drop_an_input():
    model = gp(input_transform=FilterFeatures(torch.tensor([0])))
    assert_close(moments(model), moments(model, AT * AT.new_tensor([1, 0.77])))


@pytest.mark.filterwarnings("error")
def test_a_learned_warp_stretches_where_the_function_is_quick():
    x = torch.linspace(0, 1, 25, dtype=torch.float64)[:, None]
    between = x[:-1] + 1 / 48

    def error(**options):
        y = (7 * x.sqrt()).sin() + 0.02 * NOISE[:25]
        model = HeteroscedasticGP(20 * x, y, covar_module=RBFKernel(), **options)
        mean = fit_model(model).posterior(20 * between).mean
        return (mean - (7 * between.sqrt()).sin()).square().mean()

    chain = ChainedInputTransform(a=Normalize(1), b=Warp(1, [0]))
    assert error(input_transform=chain) < error() / 3
    assert chain["b"].concentration1 < 0.8
    assert chain["a"].bounds.flatten().tolist() == [0, 20]


@pytest.mark.parametrize("form", ["shrunk", "plain"])
def test_standardize_changes_no_prediction(form):
    model = gp(50 + 9 * Y, outcome_transform=Standardize(1), form=form)
    assert_close(moments(model), moments(gp(50 + 9 * Y, form=form)))
    assert_close(model.train_targets, ((Y - Y.mean()) / Y.std())[:, 0])


def test_under_log_the_moments_are_the_lognormal_ones_and_any_score_can_be_beaten():
    model = gp((3 * Y).exp(), outcome_transform=Log())
    level, _, variance = moments(gp(3 * Y))
    mean = (level + variance / 2).exp()
    assert_close(moments(model)[0], mean, rtol=0.02, atol=0)
    assert_close(moments(model)[2], mean**2 * variance.expm1(), rtol=0.3, atol=0)
    at = AT[:, None].clone().requires_grad_()
    values = [LogRiskEI(model, best, MeanStd(5.0))(at) for best in (-9.0, -1.0, 1.0)]
    assert (torch.stack(values).diff(dim=0) < 0).all()
    assert torch.autograd.grad(sum(values).sum(), at)[0].isfinite().all()
    more = model.condition_on_observations(AT[:1], column(1e-3))
    z = (math.log(1e-3) / 3 - Y.mean()) / Y.std(correction=0)
    assert_close(more.replicates.z[-1], z)
    with pytest.raises(InputError, match="not finite on outcomes from -1"):
        model.condition_on_observations(AT[:1], column(-1))


def labelled(**options):
    return HeteroscedasticGP((2 * X).round(), Y, categorical=[1], **options)


def test_labels_need_a_kernel_that_gives_them_no_order():
    kernel = RBFKernel(active_dims=[0]) * CategoricalKernel(active_dims=[1])
    model = labelled(covar_module=kernel, input_transform=Warp(2, [0]))
    K = model.forward(X.new_tensor([[1, 0], [1, 1], [1, 2]])).covariance_matrix
    assert K[0, 0] > K[0, 1] == K[0, 2]


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: gp(covar_module=RBFKernel), "covar_module must be a gpytorch Kernel"),
        (lambda: gp(covar_module=RBFKernel(3)), "covar_module does not fit"),
        (lambda: gp(covar_module=EffectsKernel([0])), "takes 1 inputs"),
        (lambda: gp(covar_module=RBFKernel(batch_shape=torch.Size([2]))), "batch"),
        (lambda: gp(mean_module=ConstantMean(batch_shape=torch.Size([2]))), "batch"),
        (lambda: gp(covar_module=RBFKernel(), form="plain"), "default form"),
        (lambda: gp(input_transform=Warp(2, [0]), form="plain"), "default form"),
        (lambda: gp(outcome_transform=Bilog(), form="plain"), "default form"),
        (lambda: gp(priors={"width": NormalPrior(0, 1)}), "log_lengthscale"),
        (lambda: gp(priors={"noise": UniformPrior(5, 6)}), "noise"),
        (lambda: gp(priors={"own": GammaPrior(1, 1)}, covar_module=RBFKernel()), "own"),
        (lambda: fit_model(gp(covar_module=narrow_kernel())), "lengthscale_prior"),
        (lambda: gp(tasks=torch.full((32, 2), 0.5)), "one-hot"),
        (lambda: gp(tasks=torch.zeros(32, 2)), "one-hot"),
        (lambda: gp(categorical=[1]), "whole numbers"),
        (lambda: gp(related=[RBFKernel()]), "HeteroscedasticGP"),
        (lambda: gp(related=[gp(form="plain")]), "default form"),
        (lambda: gp(maximize=True, related=[gp(maximize=False)]), "maximize"),
        (lambda: gp(input_transform=Log10([0])), "finite within the bounds"),
        (lambda: gp(input_transform=InputPerturbation(UNIT)), "one point"),
        (lambda: gp(input_transform=Warp(2, [0], transform_on_eval=False)), "same"),
        (lambda: gp(input_transform=Normalize(2, bounds=2 * UNIT)), "differ"),
        (lambda: gp(outcome_transform=Log()), "not finite"),
        (lambda: gp(Y + 2, outcome_transform=Power(0.5)), "must rise"),
        (lambda: gp(outcome_transform=Standardize(2)), "does not fit"),
        (lambda: labelled(covar_module=RBFKernel()), "labels of input 1"),
        (lambda: labelled(input_transform=Warp(2, [1])), "leave labels"),
        (lambda: labelled(input_transform=Log10([1], reverse=True)), "leave labels"),
    ],
)
def test_what_cannot_work_is_refused(call, named):
    with pytest.raises((InputError, UnsupportedError), match=named):
        call()
