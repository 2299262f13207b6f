"""The core against plain GPyTorch."""

import gpytorch
import pytest
import torch
from torch.testing import assert_close

from botorch_risk.models import core
from botorch_risk.models.latent import LatentGP


class Reference(gpytorch.models.ExactGP):
    def __init__(self, U, y, noise):
        super().__init__(U, y, gpytorch.likelihoods.FixedNoiseGaussianLikelihood(noise))
        self.mean = gpytorch.means.ConstantMean()
        log = {"transform": torch.exp, "inv_transform": torch.log}
        self.kernel = gpytorch.kernels.ScaleKernel(
            gpytorch.kernels.MaternKernel(
                2.5,
                ard_num_dims=3,
                lengthscale_constraint=gpytorch.constraints.Positive(**log),
            ),
            outputscale_constraint=gpytorch.constraints.Positive(**log),
        )

    def forward(self, U):
        return gpytorch.distributions.MultivariateNormal(self.mean(U), self.kernel(U))


@pytest.fixture
def pair(device):
    torch.manual_seed(0)
    U, y, noise = torch.rand(30, 5, dtype=torch.float64).to(device).split([3, 1, 1], 1)
    data = U, y[:, 0], 0.01 + noise[:, 0]
    ours, theirs = LatentGP([0, 0, 0]).to(device), Reference(*data).to(U)
    twins = [
        (ours.constant, theirs.mean.raw_constant),
        (ours.log_lengthscale, theirs.kernel.base_kernel.raw_lengthscale),
        (ours.log_outputscale, theirs.kernel.raw_outputscale),
    ]
    for mine, other in twins:
        other.data = mine.data.uniform_(-1, 0.5).clone().view_as(other)
    return ours, theirs, data, twins


def test_likelihood_and_its_gradients(pair):
    ours, theirs, (U, y, noise), twins = pair
    value = ours.requires_grad_().prior().log_likelihood(U, y, noise)
    mll = gpytorch.mlls.ExactMarginalLogLikelihood(theirs.likelihood, theirs)
    expected = mll(theirs(U), y) * len(y)
    assert_close(value, expected)
    (value + expected).backward()
    for mine, other in twins:
        assert_close(mine.grad, other.grad.view_as(mine))


def test_batched_posterior_and_its_gradients(pair):
    ours, theirs, data, _ = pair
    X = torch.rand(4, 5, 3, dtype=torch.float64).to(data[0])
    X[0, 0] = data[0][0]  # Zero distance, where a naive gradient is NaN.
    X.requires_grad_()
    factor, expected = ours.prior().condition(*data), theirs.eval()(X)
    mean, covariance = factor.joint(X)
    assert_close((mean, covariance), (expected.mean, expected.covariance_matrix))
    assert_close(factor.marginal(X), (expected.mean, expected.variance))
    assert_close(
        torch.autograd.grad(mean.sum() + covariance.sum(), X),
        torch.autograd.grad(expected.mean.sum() + expected.covariance_matrix.sum(), X),
    )


def test_expecting_is_conditioning_on_the_predicted_values(pair):
    ours, theirs, data, _ = pair
    pending, X = torch.rand(2, 4, 3, dtype=torch.float64).to(data[0])
    noise = data[2][:4]
    predicted = theirs.eval()(pending).mean.detach()
    expected = theirs.get_fantasy_model(pending, predicted, noise=noise)(X)
    actual = ours.prior().condition(*data).expecting(pending, noise).marginal(X)
    assert_close(actual, (expected.mean, expected.variance))


def test_labels_are_equally_far_apart():
    U = torch.linspace(0, 1, 4, dtype=torch.float64)[:, None]
    K = LatentGP([4]).prior().kernel(U)
    ends = LatentGP([0]).prior().kernel(U)[0, -1]
    assert_close(K[~torch.eye(4, dtype=torch.bool)], ends.flatten().expand(12))


def test_the_precision_diagonal_is_right_across_blocks(device):
    U = (
        torch.rand(300, 3, generator=torch.Generator().manual_seed(0))
        .double()
        .to(device)
    )
    prior, noise = LatentGP([0] * 3).to(device).prior(), 0.1 + U[:, 0]
    exact = torch.linalg.inv(prior.kernel(U) + noise.diag()).diagonal()
    torch.testing.assert_close(
        prior.condition(U, U[:, 1], noise).precision_diagonal(), exact
    )


def test_a_large_likelihood_is_the_sum_over_neighbourhoods(device, monkeypatch):
    monkeypatch.setattr(core, "_WHOLE", 30)
    monkeypatch.setattr(core, "_NEIGHBOURHOOD", 10)
    torch.manual_seed(0)
    U = torch.rand(40, 2, dtype=torch.float64).to(device) / 4
    corner = torch.arange(40, device=device) % 4
    U += torch.stack([corner % 2, corner // 2], dim=1) * 0.7
    prior, y, noise = LatentGP([0, 0]).to(device).prior(), U.sum(-1), 0.1 + U[:, 0]
    expected = sum(
        torch.distributions.MultivariateNormal(
            0 * y[rows], prior.kernel(U[rows]) + noise[rows].diag()
        ).log_prob(y[rows])
        for rows in (corner == c for c in range(4))
    )
    assert_close(prior.log_likelihood(U, y, noise), expected)
