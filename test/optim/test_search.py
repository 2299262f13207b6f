import pytest
import torch
from botorch.acquisition import qKnowledgeGradient
from botorch.optim import optimize_acqf

from botorch_risk import Space, UnsupportedError
from botorch_risk.acquisition import (
    LogEIPerEffectiveCost,
    LogRiskEI,
    MeanVarianceUCB,
    qLogEIPerEffectiveCost,
    qMeanVarianceUCB,
)
from botorch_risk.models import BayesianRidgeCost, HeteroscedasticGP, fit_model
from botorch_risk.optim import (
    best_samples,
    gen_candidates_batched,
    maximize_acquisition,
)
from botorch_risk.optim.local import maximize_locally
from test.helpers import SINE_BOUNDS, sine_model, sine_runs


def bowl(*centre):
    return lambda X: -(X[:, 0] - X.new_tensor(centre)).square().sum(-1)


def test_finds_interior_and_boundary_coordinates(device):
    space = Space([[0] * 4, [1] * 4], device=device)
    x, _ = maximize_acquisition(bowl(0.3, 0.9, -1, 2), space, 0)
    assert x.tolist() == pytest.approx([0.3, 0.9, 0, 1], abs=1e-3)


@pytest.mark.parametrize("kind", ["inequality_constraints", "equality_constraints"])
def test_slides_along_a_constraint_to_the_projection(kind):
    space = Space([[0] * 3, [1] * 3], **{kind: [([0, 1, 2], [-1, -1, -1], -1.0)]})
    x, _ = maximize_acquisition(bowl(0.9, 0.6, 0.4), space, 0)
    assert x.tolist() == pytest.approx([0.6, 0.3, 0.1], abs=5e-3)


def test_finds_levels_that_sampling_alone_would_miss():
    space = Space(
        [[0] * 7, [1, 50, 50, 50, 9, 9, 8]],
        steps={1: 1, 2: 1, 3: 1},
        categorical=[4, 5],
        choices={6: [0, 1, 2, 4, 8]},
    )
    x, _ = maximize_acquisition(bowl(0.4, 7, 33.2, 50, 3, 8, 3.7), space, 0)
    assert x.tolist() == pytest.approx([0.4, 7, 33, 50, 3, 8, 4], abs=5e-3)


@pytest.mark.parametrize(
    "keywords", [{"steps": {0: 1}}, {"candidates": [[0.0], [2.0], [3.0], [5.0]]}]
)
def test_excluded_points_are_passed_over(keywords):
    space, barred = Space([[0], [5]], **keywords), torch.tensor([[2.0]]).double()
    assert maximize_acquisition(bowl(2.1), space, 0, exclude=barred)[0].item() == 3


def test_reaches_the_value_of_stock_optimize_acqf():
    torch.manual_seed(0)
    X = torch.rand(40, 6, dtype=torch.float64).repeat(3, 1)
    Y = (3 * X).sin().sum(-1) + X[:, 0] * torch.randn(120)
    space = Space([[0] * 6, [1] * 6])
    model = fit_model(HeteroscedasticGP(X, Y, bounds=space.bounds))
    acquisition = MeanVarianceUCB(model, alpha=1.0)
    _, stock = optimize_acqf(acquisition, space.bounds, 1, 20, 1024)
    assert maximize_acquisition(acquisition, space, 0)[1] > stock - 0.005


def test_pieces_shrink_until_they_fit_the_memory(device):
    def cramped(X):
        if len(X) > 5:
            raise torch.OutOfMemoryError
        return bowl(0.3, 0.9)(X)

    space = Space([[0, 0], [1, 1]], device=device)
    x, _ = maximize_acquisition(cramped, space, 0, samples=64, starts=12)
    assert x.tolist() == pytest.approx([0.3, 0.9], abs=1e-3)


def test_the_effort_of_a_gpu_works_in_a_mixed_constrained_space(device):
    limit = [([0, 1], [-1, -1], -1.0)]
    space = Space(
        [[0] * 3, [1, 1, 9]], steps={2: 1}, inequality_constraints=limit, device=device
    )
    x, _ = maximize_acquisition(
        bowl(0.9, 0.5, 4.2), space, 0, samples=4096, starts=1024, steps=8
    )
    assert x.tolist() == pytest.approx([0.7, 0.3, 4], abs=1e-2)


BATCHED = {"ic_generator": best_samples, "gen_candidates": gen_candidates_batched}


@pytest.mark.parametrize("name", ["ucb", "batch", "ei", "cost", "batch cost"])
def test_optimize_acqf_does_as_well_with_our_search_inside(name, device):
    torch.manual_seed(0)
    model, (X, _) = sine_model(device), sine_runs(device=device)
    cost = fit_model(BayesianRidgeCost(X, 1 + X))
    acquisition, q = {
        "ucb": (MeanVarianceUCB(model, 1.0), 1),
        "batch": (qMeanVarianceUCB(model, 1.0), 2),
        "ei": (LogRiskEI(model, 0.8), 1),
        "cost": (LogEIPerEffectiveCost(model, cost, 0.8), 1),
        "batch cost": (qLogEIPerEffectiveCost(model, cost, 0.8), 2),
    }[name]
    search = acquisition, SINE_BOUNDS.to(device), q, 8, 128
    X, value = optimize_acqf(*search, **BATCHED)
    assert X.shape == (q, 1) and X.device.type == device.type
    assert value.item() == pytest.approx(acquisition(X).item())
    assert value > optimize_acqf(*search)[1] - 0.01


def test_a_one_shot_acquisition_is_searched_with_its_fantasies():
    torch.manual_seed(0)
    gradient = qKnowledgeGradient(sine_model(), num_fantasies=3)
    search = gradient, SINE_BOUNDS, 2, 4, 32, {"maxiter": 15}
    X, value = optimize_acqf(*search, **BATCHED, return_full_tree=True)
    assert X.shape == (5, 1) and ((X[2:] % 1 - 0.25).abs() < 0.15).all()
    assert value.item() == pytest.approx(gradient(X).item())
    with pytest.raises(UnsupportedError, match="one-shot"):
        maximize_acquisition(gradient, Space(SINE_BOUNDS), 0)


def test_optimize_acqfs_constraints_and_fixed_features_hold(device):
    def near_ones(X):
        return -(X - 1).square().sum((-1, -2))

    def constraint(indices, rhs):
        indices = torch.tensor(indices, device=device)
        return indices, -torch.ones(len(indices), device=device), -rhs

    X, _ = optimize_acqf(
        near_ones,
        torch.tensor([[0.0] * 4, [1] * 4], device=device),
        2,
        8,
        64,
        options={"seed": 0},
        inequality_constraints=[constraint([0, 1], 1.0)],
        equality_constraints=[constraint([[0, 2], [1, 2]], 0.5)],
        fixed_features={3: 0.125},
        **BATCHED,
    )
    torch.testing.assert_close(
        X, X.new_tensor([[0.5, 0.5, 0.25, 0.125]] * 2), atol=0.02, rtol=0
    )


def test_sampling_reaches_a_nearby_peak_and_another_label():
    space = Space([[0, 0, 0], [1, 1, 4]], categorical=[2])
    x = torch.tensor([[0.5, 0.5, 0.0]], dtype=torch.float64)
    for seed in range(3):
        x = maximize_locally(bowl(0.3, 1.2, 3), space, seed, near=x, include=x)[0][None]
    assert x[0].tolist() == pytest.approx([0.3, 1, 3], abs=0.01)


def test_sampling_keeps_to_constraints_and_avoids_what_is_excluded():
    space = Space(
        [[0, 0], [3, 3]],
        steps={0: 1, 1: 1},
        inequality_constraints=[([0, 1], [-1.0, -1.0], -4.0)],
    )
    x = torch.tensor([[2.0, 2.0]], dtype=torch.float64)
    found, _ = maximize_locally(bowl(3, 2.9), space, 0, near=x, include=x, exclude=x)
    assert found.tolist() == [3, 1]
