"""Tasks and related studies as inputs of the default model."""

import pytest
import torch
from torch.nn.functional import one_hot

from botorch_risk import InputError
from botorch_risk.core.tuned import RELATED_DOUBT, RELATED_WEIGHT
from botorch_risk.models import HeteroscedasticGP, fit_model
from botorch_risk.models.task_mix import TaskMix, tilted
from test.helpers import SINE_BOUNDS, column, sine_model, sine_runs


def test_means_over_tasks_have_the_covariance_of_a_gp_over_points_and_tasks():
    """By hand: a level that all share, and departures that sum to zero."""
    index, tasks = torch.tensor([0, 1, 1, 2, 2, 2]), torch.tensor([0, 0, 1, 0, 1, 2])
    A = torch.randn(3, 3, generator=torch.Generator().manual_seed(0)).double()
    K, share = A @ A.T, 0.3
    between = 1 + share * ((tasks[:, None] == tasks).double() - 1 / 3) / (2 / 3)
    average = one_hot(index).double().T / torch.bincount(index)[:, None]
    expected = average @ (K[index][:, index] * between) @ average.T
    z = torch.arange(6.0).double()
    mix = TaskMix.of(index, one_hot(tasks).double(), z, torch.ones(3).double())
    torch.testing.assert_close(tilted(K, mix.tilt * share**0.5), expected)


def test_a_region_that_ran_only_on_the_easy_task_does_not_pass_for_good(device):
    X = torch.linspace(0, 2, 20, dtype=torch.float64, device=device).repeat(2)[:, None]
    task = torch.arange(40, device=device) // 20
    Y = X.sin() / 9 + 2 * task[:, None]
    kept = (task == 1) | (X[:, 0] < 1.4)
    X, Y, task, at = X[kept], Y[kept], task[kept], column(1.6, device=device)
    pooled, apart = (
        fit_model(HeteroscedasticGP(X, Y, bounds=SINE_BOUNDS, tasks=tasks))
        .mean_joint(at)[0]
        .item()
        for tasks in (None, one_hot(task))
    )
    assert abs(apart - 1.11) < 0.3 < abs(pooled - 1.11)


def test_a_related_level_is_a_feature_with_a_normal_weight(device):
    other, (X, Y) = sine_model(device), sine_runs(6, device)
    model, plain = (
        HeteroscedasticGP(X, Y, bounds=SINE_BOUNDS, related=r) for r in ([other], [])
    )
    data, new = model.replicates, column(0.25, 1.7, device=device)
    n, U = len(data.U), torch.cat([data.U, new / 2])
    known = other.mean_joint(other.train_inputs[0].unique()[:, None])[0]
    feature = (other.mean_joint(2 * U)[0] - known.mean()) / other.scale
    feature /= ((known / other.scale).var(correction=0) + 0.1).sqrt()
    K = plain.form.gp.prior().kernel(U) + RELATED_DOUBT**2 * feature.outer(feature)
    prior, noise = RELATED_WEIGHT * feature, model._solution.level.noise
    weights = torch.linalg.solve(K[:n, :n] + noise.diag(), data.mean - prior[:n])
    expected = model.offset + model.scale * (prior[n:] + K[n:, :n] @ weights)
    torch.testing.assert_close(model.mean_joint(new)[0], expected)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_related_study_fills_a_gap_whichever_way_it_is_related(sign):
    X = torch.linspace(0, 1.2, 25, dtype=torch.float64)[:, None]
    Y = sign * (2 * torch.pi * X).sin()
    wide = torch.linspace(0, 2, 40, dtype=torch.float64)[:, None]
    other = HeteroscedasticGP(wide, (2 * torch.pi * wide).sin(), bounds=SINE_BOUNDS)
    model = HeteroscedasticGP(X, Y, bounds=SINE_BOUNDS, related=[fit_model(other)])
    assert sign * fit_model(model).mean_joint(column(1.75))[0] < -0.7


def test_bad_tasks_and_related_models_are_refused():
    X, Y = sine_runs(4)
    with pytest.raises(InputError, match="shape"):
        HeteroscedasticGP(X, Y, tasks=torch.zeros(len(X)))
    with pytest.raises(InputError, match="same bounds"):
        HeteroscedasticGP(X, Y, related=[HeteroscedasticGP(2 * X, Y)])
