"""What every model does under copying, moving, loading and other hyperparameters."""

import copy
import pickle

import pytest
import torch
from botorch.models.transforms import Log, Warp
from gpytorch.kernels import LinearKernel, MaternKernel
from gpytorch.means import ConstantMean
from torch.testing import assert_close

from botorch_risk import Curve, InputError, UnsupportedError, models
from botorch_risk.core.errors import subclasses
from botorch_risk.models import (
    BayesianRidgeCost,
    HeteroscedasticGP,
    LearningCurveGP,
    LeastSquaresCost,
    LogCostModel,
    MeanAndSpread,
    fit_model,
)
from botorch_risk.models.posterior import GaussianModel

X = torch.quasirandom.SobolEngine(2).draw(9, dtype=torch.float64).repeat(2, 1) + 0.1
Y = (4 * X[:, :1]).sin() + X[:, 1:] * torch.linspace(0, 1, 18)[:, None] + 2
AT = X[:3] + 0.05


def gp(**options):
    return HeteroscedasticGP(X, Y, **options)


def own_parts():
    return gp(
        input_transform=Warp(2, [0]),
        outcome_transform=Log(),
        covar_module=MaternKernel() + LinearKernel(),
        mean_module=ConstantMean(),
    )


def curves():
    points = [Curve([0.5, 1, 2], [y / 3, y / 2, y]) for y in Y.flatten().tolist()]
    return LearningCurveGP(X[:, :1], points, max_steps=2)


def itself(model):
    return model


# How each is built, and how it follows from that, if it is a view.
KINDS = {
    "default": (lambda: gp(maximize=True), itself),
    "plain": (lambda: gp(form="plain"), itself),
    "own parts": (own_parts, itself),
    "tasks, related": (
        lambda: gp(tasks=torch.eye(2).repeat(9, 1), related=[gp()]),
        itself,
    ),
    "expecting": (gp, lambda model: model.expecting(AT[:1]).expecting(AT[1:2])),
    "fantasy": (gp, lambda m: m.condition_on_observations(AT, Y[:6].view(2, 3, 1))),
    "two outputs": (gp, MeanAndSpread),
    "spread": (gp, lambda model: MeanAndSpread(model).subset_output([1])),
    "folds": (lambda: HeteroscedasticGP(X.view(2, 9, 2), Y.view(2, 9, 1)), itself),
    "curves": (curves, itself),
    "uncompressed": (curves, lambda model: model.uncompressed()),
    "curves expecting": (curves, lambda model: model.uncompressed().expecting(AT)),
    "log cost": (lambda: LogCostModel(X, Y), itself),
    "ridge": (lambda: BayesianRidgeCost(X, Y), itself),
    "least squares": (lambda: LeastSquaresCost(X, Y), itself),
}


@pytest.fixture(params=KINDS)
def make(request):
    build, view = KINDS[request.param]
    return lambda iterations=0: view(
        fit_model(build(), iterations) if iterations else build()
    )


def predicted(model, at=AT):
    posterior = model.posterior(at)
    assert posterior.mean.dtype == at.dtype and not posterior.mean.requires_grad
    return torch.stack([posterior.mean, posterior.variance.sqrt()])


def test_every_model_of_the_package_is_among_the_kinds():
    covered = {base for b, view in KINDS.values() for base in type(view(b())).__mro__}
    assert covered >= {
        kind
        for kind in subclasses(GaussianModel).values()
        if kind.__module__.startswith(models.__name__)
    }


def test_copies_moves_and_a_loaded_state_predict_the_same(make, device):
    model, fresh = make(iterations=2), make()
    expected, _ = predicted(model), predicted(fresh)
    fresh.load_state_dict(model.state_dict())
    pickled = pickle.loads(pickle.dumps(model))
    for same in (copy.copy(model), copy.deepcopy(model), pickled, fresh):
        assert_close(predicted(same), expected)
    assert_close(predicted(model.train().eval()), expected)
    assert_close(predicted(model.to(device), AT.to(device)).cpu(), expected)
    single = predicted(model.to(torch.float32), AT.to(device, torch.float32))
    assert_close(single.cpu(), expected.float(), atol=1e-3, rtol=1e-3)


def test_a_move_leaves_no_tensor_behind(make):
    def tensors(value):
        if isinstance(value, torch.Tensor):
            return [value]
        parts = getattr(value, "__dict__", value)
        if isinstance(parts, dict):
            moved_on_use = "_expected", "_tasks", "_initial_value"
            parts = [v for k, v in parts.items() if k not in moved_on_use]
        inside = parts if isinstance(parts, list) else ()
        return [tensor for part in inside for tensor in tensors(part)]

    predicted(model := make())
    assert {tensor.device.type for tensor in tensors(model.to("meta"))} == {"meta"}


def test_a_changed_hyperparameter_counts_at_once_and_not_in_a_copy(make):
    model = make()
    before, earlier = predicted(model), copy.deepcopy(model)
    for parameter in model.parameters():
        parameter.data.add_(0.2)  # As GPyTorch's setters do, unseen by autograd.
    assert_close(predicted(model), predicted(copy.deepcopy(model)))
    assert torch.allclose(predicted(model), before) == (not list(model.parameters()))
    assert_close(predicted(earlier), before)


def test_a_subset_is_that_output(make):
    model = make()
    assert_close(predicted(model.subset_output([0])), predicted(model)[..., :1])
    with pytest.raises(InputError, match="output"):
        model.subset_output([2])


@pytest.mark.parametrize("kind", ["plain", "curves", "log cost", "ridge"])
@pytest.mark.parametrize("name", ["covar_module", "likelihood", "input_transform"])
def test_a_part_that_would_not_be_used_cannot_be_assigned(kind, name):
    with pytest.raises((InputError, UnsupportedError), match=name):
        setattr(KINDS[kind][0](), name, MaternKernel())


def test_a_model_follows_a_change_to_its_related_one():
    model = gp(related=[other := gp()])
    before = predicted(model)
    other.covar_module.initialize(log_main=-5.0)
    assert not torch.allclose(predicted(model), before)
    assert_close(predicted(model), predicted(copy.deepcopy(model)))


def test_a_copy_of_a_settled_model_notices_changes_again():
    predicted(model := copy.deepcopy(gp().settle()))
    model.covar_module.initialize(log_own=1.0)
    assert_close(predicted(model), predicted(copy.deepcopy(model)))
