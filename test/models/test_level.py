"""The default prior, against GPyTorch and direct sums."""

import numpy as np
import pytest
import torch
from gpytorch.kernels import MaternKernel
from torch.testing import assert_close

from botorch_risk.models import HeteroscedasticGP, fit_model
from botorch_risk.models.level import InteriorMean, LevelGP
from test.helpers import column, noise


def test_the_kernel_is_the_sum_of_its_four_parts():
    torch.manual_seed(0)
    gp, U = LevelGP([0, 0]), torch.rand(6, 2, dtype=torch.float64)
    kernel, U[5] = gp.kernel, U[0].clone()
    for parameter in gp.parameters():
        parameter.uniform_(-1, 1)
    matern = MaternKernel(2.5, ard_num_dims=2).double()
    matern.lengthscale = kernel.log_lengthscale.exp()
    expected = 1 + kernel.log_interaction.exp() * matern(U).to_dense().detach()
    expected += kernel.own * (torch.cdist(U, U) == 0)
    for dim, t in enumerate(2 * U.T - 1):
        shapes = [3**0.5 * t]
        shapes += [
            2**0.5 / (j + 1) * (np.pi * j * U[:, dim]).cos() for j in range(1, 6)
        ]
        expected += kernel.log_main[dim].exp() * sum(s.outer(s) for s in shapes)
    prior = gp.prior()
    assert_close(prior.kernel(U), expected, atol=1e-6, rtol=0)
    assert_close(prior.variance(prior.embed(U)), expected.diagonal())


def test_the_likelihood_has_the_gradient_of_finite_differences():
    torch.manual_seed(0)
    gp, U = LevelGP([0, 3], 1).requires_grad_(), torch.rand(8, 2, dtype=torch.float64)

    def likelihood(*_):
        return gp.prior().log_likelihood(U, U.sum(-1), gp.noise) + gp.log_prior()

    assert torch.autograd.gradcheck(
        likelihood, tuple(gp.parameters()), eps=1e-4, atol=1e-3
    )


def test_the_mean_is_a_dome_that_ignores_labels_and_is_level_outside():
    U = torch.tensor([[0.5, 0], [0.5, 1], [0, 0], [1, 0], [-7, 0]], dtype=torch.float64)
    assert InteriorMean([0, 2], 3.0)(U).tolist() == pytest.approx([1, 1, -2, -2, -2])


@pytest.mark.parametrize("sign", [1, -1])
def test_the_interior_is_preferred_until_the_runs_say_otherwise(sign):
    def lead_of_centre(X, Y):
        bounds = torch.tensor([[0.0, 0.0], [1.0, 1.0]])
        model = fit_model(
            HeteroscedasticGP(X, sign * Y, None, bounds, maximize=sign > 0)
        )
        centre, edge = model.posterior(X.new_tensor([[0.5, 0.5], [0.5, 1]])).mean
        return sign * (centre - edge)

    X = torch.quasirandom.SobolEngine(2).draw(16, dtype=torch.float64)
    assert lead_of_centre(X.new_tensor([[0.25, 0.75], [0.75, 0.75]]), X[:2, 0]) > 0.1
    assert lead_of_centre(X, X[:, 0] + X[:, 1]) < -0.3


@pytest.mark.parametrize("size", [0.0, 1.0])
def test_own_effects_and_noise_are_told_apart(size):
    X = torch.linspace(0, 1, 40, dtype=torch.float64).repeat(3)[:, None]
    Y = (
        column(*(size * noise(i % 40) + 0.3 * noise(99 + i) for i in range(120)))
        + 3 * X
    )
    model = fit_model(HeteroscedasticGP(X, Y))
    gp, unit = model.form.gp, model.scale.square()
    assert float(unit * gp.noise) == pytest.approx(0.09, rel=0.35)
    assert float(unit * gp.kernel.own) == pytest.approx(size * 0.7, rel=0.6, abs=0.02)
