import pytest
import torch
from botorch.optim import optimize_acqf

from botorch_risk import Space
from botorch_risk.acquisition import MeanVarianceUCB
from botorch_risk.models import HeteroscedasticGP, fit_model
from botorch_risk.optim import maximize_acquisition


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
