"""The default form against a direct computation, and its scores against simulation."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from botorch_risk import (
    CVaR,
    MeanDownside,
    MeanStd,
    MeanVariance,
)
from botorch_risk.models import HeteroscedasticGP, fit_model
from botorch_risk.models.replicates import Replicates
from botorch_risk.models.scores import cost_of_collapses, score_belief
from botorch_risk.models.shrunk import RunPrediction
from botorch_risk.models.warp import Warp
from test.helpers import column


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
        *[none] * 2,
    )
    y, index = column(*own, -9)[:, 0], torch.tensor([0] * 16 + [1])
    data = Replicates.of(column(0, 1), index, y, y, 0 * y, y.isnan(), Warp())
    belief = score_belief(at, data, risk, 1, none[0], variance[0])
    mean, sd = simulated_scores(risk, own if row == 0 else [], 0.5, 0.3, 12)
    assert belief.score.item() == pytest.approx(mean, abs=0.08)
    assert belief.sd.item() == pytest.approx(sd, rel=0.25)


def test_the_cost_of_a_collapse_matches_the_closed_form():
    sd, depth, p = column(2, 10, 0.1)
    cost = cost_of_collapses(MeanVariance(0.5), sd, depth, p)
    assert cost.item() == pytest.approx(0.1 * 10 + 0.5 * (0.09 * 100 - 0.1 * 4))


@pytest.mark.parametrize("directions", [(None, None), (True, False)])
def test_minimising_mirrors_the_scores(directions):
    X = column(0, 0, 0, 1, 1, 1, 2)
    Y = column(1, 1, -50, 0, 1, 2, 3)
    up, down = (
        fit_model(HeteroscedasticGP(X, sign * Y, maximize=maximize))
        for sign, maximize in zip((1, -1), directions, strict=True)
    )
    points = column(0, 0.5, 1)
    assert_close(
        vars(up.score_belief(points, CVaR(0.3))),
        vars(down.score_belief(points, CVaR(0.3), maximize=False)),
    )
    assert_close(up.possible_fall(points), down.possible_fall(points, maximize=False))


def test_a_point_beside_a_cliff_may_fall_and_one_on_the_plateau_may_not():
    X = torch.linspace(0, 1, 40, dtype=torch.float64)[:, None]
    Y = 10 * (X < 0.8) + 0.5 * torch.sin(999 * X)
    model = fit_model(HeteroscedasticGP(X, Y, maximize=True))
    plateau, edge, floor = model.possible_fall(column(0.1, 0.72, 0.95)).tolist()
    assert edge > 3 and plateau < 1.5 and floor < 1.5
