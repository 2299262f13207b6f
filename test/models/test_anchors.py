"""The approximation of large studies, against dense algebra and the exact GP."""

import pytest
import torch
from torch.testing import assert_close

from botorch_risk import MeanDownside
from botorch_risk.models import HeteroscedasticGP, LogCostModel, anchors
from botorch_risk.models.anchors import Anchored, covariance_of
from botorch_risk.models.latent import LatentGP

RISK = MeanDownside(1.0)


def uniform(*shape, device="cpu"):
    return torch.rand(shape, dtype=torch.float64).to(device)


def beyond(monkeypatch, count):
    monkeypatch.setattr(anchors, "EXACT_UP_TO", count)
    monkeypatch.setattr(anchors, "ANCHORS", count)


@pytest.mark.parametrize("tasks", [False, True])
def test_it_is_the_exact_gp_of_a_covariance_through_the_anchors(tasks, device):
    torch.manual_seed(0)
    U, y, noise, tilt = uniform(40, 7, device=device).split([3, 1, 1, 2], 1)
    y, noise, tilt = y[:, 0], 0.05 * noise[:, 0] + 0.01, tilt * tasks
    prior, rows = LatentGP([0] * 3).to(device).prior(), torch.arange(0, 40, 4)
    X = torch.cat([U[3:7], uniform(3, 3, device=device)])  # One is an anchor.
    both = prior.kernel(torch.cat([U, X]))
    both[:40, :40] *= 1 + tilt @ tilt.T
    through = both[:, rows] @ both[rows][:, rows].inverse() @ both[rows]
    same = torch.cdist(torch.cat([U, X]), U) < 1e-6
    K, cross = torch.where(same, both[:, :40], through[:, :40]).split([40, 7])
    inverse = (K + noise.diag()).inverse()
    mean = cross @ inverse @ y
    covariance = both[40:, 40:] - cross @ inverse @ cross.T

    approximation = Anchored(prior, U, tilt if tasks else None, rows.to(device))
    level, weights, precision = approximation.solve(y, noise)
    close = {"atol": 1e-5, "rtol": 1e-4}
    assert_close((weights, precision), (inverse @ y, inverse.diagonal()), **close)
    assert_close(level.marginal(X), (mean, covariance.diagonal()), **close)
    joint = level.joint(X[None])[1][0]
    assert_close(joint.diagonal(), covariance.diagonal(), **close)
    assert_close(joint[4:, 4:], covariance[4:, 4:], **close)
    assert torch.linalg.eigvalsh(joint)[0] > 0
    left = joint.diagonal() - joint[4].square() / (joint[4, 4] + noise[0])
    assert_close(level.expecting(X[4:5], noise[:1]).marginal(X), (mean, left), **close)


def test_the_leaders_by_each_merit_are_anchors_beside_an_even_sample(monkeypatch):
    beyond(monkeypatch, 40)
    torch.manual_seed(0)
    U, merits = uniform(400, 2), uniform(2, 400)
    rows = covariance_of(LatentGP([0, 0]).prior(), U, *merits).rows
    assert len(set(rows.tolist())) == 40
    assert torch.isin(merits.topk(9).indices, rows).all()
    assert len((rows // 40).unique()) == 10


@pytest.mark.parametrize("maximize", [True, False])
def test_scores_are_close_to_the_exact_ones(maximize, device, monkeypatch):
    torch.manual_seed(0)
    X = uniform(400, 3, device=device)
    X = torch.cat([X, X[:10], X[:10]])
    Y = (4 * X).sin().sum(-1) + (0.1 + X[:, 0]) * torch.randn(420).to(X)
    new = uniform(50, 3, device=device)

    def beliefs():
        model = HeteroscedasticGP(X, Y, maximize=maximize)
        return model, [model.score_belief(at, RISK, maximize) for at in (None, new)]

    whole, exact = beliefs()
    beyond(monkeypatch, 120)
    model, approximate = beliefs()
    for ours, theirs in zip(approximate, exact, strict=True):
        assert 0 < ((ours.score - theirs.score) / theirs.sd).abs().mean() < 0.2
        assert (ours.variance / theirs.variance).log().abs().mean() < 0.1
    assert_close(model.possible_fall(new), whole.possible_fall(new), atol=0, rtol=0.15)
    data, solution = model.replicates, model._shrunk
    assert_close(solution.predict(data.U).level, solution.predict_at_data().level)
    best = (data.mean if maximize else -data.mean).topk(20).indices
    kept = torch.cdist(solution.points[0], solution.anchors[0]).amin(-1) < 1e-6
    assert kept[best].all() and kept[data.count > 1].all() and kept.sum() == 120


def test_costs_are_close_to_the_exact_ones(monkeypatch):
    torch.manual_seed(0)
    Z = uniform(300, 3) + 0.1
    seconds = Z[:, 2] * (Z[:, 0] + 0.1 * torch.randn(300)).exp()
    exact = LogCostModel(Z, seconds).moments(Z)[0]
    beyond(monkeypatch, 100)
    assert 0 < (LogCostModel(Z, seconds).moments(Z)[0] / exact).log().abs().max() < 0.05
