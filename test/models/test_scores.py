"""The default form against a direct computation, and its scores against simulation."""

import numpy as np
import pytest
import torch
from gpytorch.kernels import MaternKernel
from torch.testing import assert_close

from botorch_risk import (
    CVaR,
    MeanDownside,
    MeanStd,
    MeanVariance,
    UnsupportedError,
)
from botorch_risk.models import HeteroscedasticGP, fit_model
from botorch_risk.models.latent import LevelGP
from botorch_risk.models.replicates import Replicates
from botorch_risk.models.scores import cost_of_collapses, score_belief
from botorch_risk.models.shrunk import RunPrediction
from test.helpers import column, sine_model


def test_the_level_kernel_is_the_sum_of_its_four_parts():
    torch.manual_seed(0)
    gp, U = LevelGP([0, 0]), torch.rand(6, 2, dtype=torch.float64)
    U[5] = U[0]
    for parameter in gp.parameters():
        parameter.uniform_(-1, 1)
    matern = MaternKernel(2.5, ard_num_dims=2).double()
    matern.lengthscale = gp.log_lengthscale.exp()
    expected = 1 + gp.log_outputscale.exp() * matern(U).to_dense().detach()
    expected += gp.own * (torch.cdist(U, U) == 0)
    total = sum(j**-2 for j in range(1, 6))
    for dim, j in np.ndindex(2, 5):
        wave = (np.pi * (j + 1) * U[:, dim]).cos()
        expected += gp.log_main[dim].exp() * 2 / total / (j + 1) ** 2 * wave.outer(wave)
    prior = gp.prior()
    assert_close(prior.kernel(U), expected, atol=1e-6, rtol=0)
    assert_close(prior.variance(prior.embed(U)), expected.diagonal())


def test_the_level_likelihood_has_the_gradient_of_finite_differences():
    torch.manual_seed(0)
    gp, U = LevelGP([0, 3]).requires_grad_(), torch.rand(8, 2, dtype=torch.float64)

    def likelihood(*_):
        return gp.prior().log_likelihood(U, U.sum(-1), torch.full_like(U[:, 0], 0.1))

    assert torch.autograd.gradcheck(
        likelihood, tuple(gp.parameters()), eps=1e-4, atol=1e-3
    )


def simulated_scores(risk, runs, level, level_sd, pseudo_runs):
    """Draw a level, then a distribution from the Dirichlet process, and score it."""
    rng, scores = np.random.default_rng(0), []
    for _ in range(1500):
        pseudo = rng.normal(rng.normal(level, level_sd), 1.0, 60).clip(min=-9)
        weights = rng.dirichlet([1] * len(runs) + [pseudo_runs / 60] * 60)
        counts = (2000 * weights).round().astype(int)
        scores.append(risk.score(np.repeat([*runs, *pseudo], counts)))
    return np.mean(scores), np.std(scores)


@pytest.mark.parametrize(
    "risk", [MeanVariance(0.3), MeanStd(1.0), MeanDownside(1.0), CVaR(0.25)]
)
@pytest.mark.parametrize("row", [0, -1], ids=["visited", "new"])
def test_scores_match_a_simulated_dirichlet_process(risk, row):
    own = [1.0, 2.0, 0.5, -2.0, 1.5, 1.2, 0.1, 2.2] * 2
    level, level_variance, variance, freedom, pseudo_runs, none = column(
        0.5, 0.09, 1, 9, 12, 0
    )
    at = RunPrediction(
        level,
        level_variance,
        variance,
        freedom,
        pseudo_runs,
        torch.tensor([row]),
        *[none] * 3,
    )
    y, index = column(*own, -9)[:, 0], torch.tensor([0] * 16 + [1])
    data = Replicates.of(column(0, 1), index, y, 0 * y, y.isnan())
    belief = score_belief(at, data, risk, 1, none[0], variance[0])
    mean, sd = simulated_scores(risk, own if row == 0 else [], 0.5, 0.3, 12)
    assert belief.score.item() == pytest.approx(mean, abs=0.08)
    assert belief.sd.item() == pytest.approx(sd, rel=0.25)


def test_the_cost_of_a_collapse_matches_the_closed_form():
    sd, depth, p = column(2, 10, 0.1)
    cost = cost_of_collapses(MeanVariance(0.5), sd[0], depth[0], p)
    assert cost.item() == pytest.approx(0.1 * 10 + 0.5 * (0.09 * 100 - 0.1 * 4))


def test_minimising_mirrors_the_scores():
    X = column(0, 0, 0, 1, 1, 1, 2)
    Y = column(1, 1, -5, 0, 1, 2, 3)
    up, down = (fit_model(HeteroscedasticGP(X, sign * Y)) for sign in (1, -1))
    points = column(0, 0.5, 1)
    assert_close(
        vars(up.score_belief(points, CVaR(0.3))),
        vars(down.score_belief(points, CVaR(0.3), maximize=False)),
    )


def test_single_runs_show_where_the_noise_is():
    torch.manual_seed(0)
    X = torch.linspace(0, 1, 120, dtype=torch.float64)[:, None]
    X = torch.cat([X, X[::20]])
    Y = torch.randn_like(X) * torch.where(X < 0.5, 0.1, 2.0)
    quiet, noisy = (
        fit_model(HeteroscedasticGP(X, Y)).variance_posterior(column(0.1, 0.9)).mean
    )
    assert quiet < 0.4 and noisy > 2


def test_the_plain_form_has_no_posterior_of_the_score():
    with pytest.raises(UnsupportedError, match="RiskUCB"):
        sine_model(form="plain").score_belief(column(0.5), CVaR(0.1))


def test_the_belief_at_the_data_is_that_at_the_same_points(device):
    model, risk = sine_model(device), MeanDownside(1.0)
    quick, plain = (model.score_belief(X, risk) for X in (None, 2 * model.replicates.U))
    torch.testing.assert_close(vars(quick), vars(plain))
