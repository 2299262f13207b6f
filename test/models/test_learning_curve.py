import math

import numpy as np
import pytest
import torch
from gpytorch.kernels import MaternKernel

from botorch_risk import Curve, InputError
from botorch_risk.models import LearningCurveGP, fit_model
from botorch_risk.models.curves import as_table
from test.helpers import SINE_BOUNDS, column, learning

XS = [0.1, 0.3, 0.3, 0.6, 0.8, 1.1, 1.5, 1.9]


def curves(scale=1.0, offset=0.0):
    runs = [learning(x, seed, 40 + 30 * (seed % 3)) for seed, x in enumerate(XS)]
    return [Curve(c.steps, [scale * v + offset for v in c.values]) for c in runs]


def fitted(data=None, device="cpu", **options):
    X = column(*XS, device=device)
    return fit_model(LearningCurveGP(X, data or curves(), 100, SINE_BOUNDS, **options))


def kernel(model, A, B):
    """The product kernel, from GPyTorch's."""
    gp, product = model.gp, model.gp.log_outputscale.exp().item()
    for dim, (width, log) in enumerate(
        [(2, gp.log_lengthscale), (100, gp.log_timescale)]
    ):
        matern = MaternKernel().double()
        matern.lengthscale = width * log.exp().item()
        product = product * matern(A[:, [dim]], B[:, [dim]]).to_dense().detach().numpy()
    return product


def test_the_posterior_is_a_gp_on_logistically_weighted_curves(device):
    model = fitted(device=device)
    new = torch.tensor([[0.25, 100], [1.0, 35], [0.3, 70]], dtype=torch.float64)
    posterior = model.posterior(new.to(device))
    gp, Z, y = model.cpu().gp, [], []
    for x, curve, used in zip(XS, curves(), model.used, strict=True):
        t = np.array(curve.steps)
        weights = 1 / (
            1
            + np.exp(-gp.log_growth.exp().item() * (0.12 * t - 6 - gp.midpoint.item()))
        )
        for point in used.nonzero().flatten().tolist():
            Z.append([x, t[point]])
            y.append(
                np.average(curve.values[: point + 1], weights=weights[: point + 1])
            )
    Z, y = torch.tensor(Z), np.array(y)
    K = kernel(model, Z, Z) + gp.noise.item() * np.eye(len(y))
    gain = np.linalg.solve(K, kernel(model, Z, new)).T
    level = y.mean() + y.std() * gp.constant.item()
    variance = np.diag(kernel(model, new, new) - gain @ kernel(model, Z, new)) * y.var()
    np.testing.assert_allclose(
        posterior.mean[:, 0].cpu(), level + gain @ (y - level), 1e-5
    )
    np.testing.assert_allclose(posterior.variance[:, 0].cpu(), variance, 1e-4)
    assert gp.midpoint != 0 and gp.log_growth != 0


@pytest.mark.parametrize("threshold", [8.0, 10.0, 15.0])
def test_augmentation_stops_at_the_condition_number(threshold):
    model = LearningCurveGP(
        column(*XS), curves(), 100, SINE_BOUNDS, log_condition=threshold
    )
    K = kernel(model, model.train_Z, model.train_Z)
    log_condition = np.log(np.linalg.cond(K + 5e-4 * np.eye(len(K))))
    everything = model.used.sum() == sum(len(curve.steps) for curve in curves())
    assert len(K) > len(XS) and log_condition <= threshold
    assert everything if threshold == 15 else log_condition > threshold - 1.5


@pytest.mark.parametrize("limit", [{"max_added": 2}, {"max_points": 3}])
def test_augmentation_takes_the_least_certain_point_first(limit):
    model = LearningCurveGP(column(0.3), [learning(0.3, 0)], 100, SINE_BOUNDS, **limit)
    assert model.train_Z[:, 1].round().tolist() in ([10, 50, 100], [10, 60, 100])


def test_a_state_dict_restores_the_predictions():
    model, Z = fitted(max_added=2), torch.tensor([[0.25, 100], [1.3, 50]]).double()
    fresh = LearningCurveGP(column(*XS), curves(), 100, SINE_BOUNDS, max_added=2)
    fresh.posterior(Z)
    fresh.load_state_dict(model.state_dict())
    torch.testing.assert_close(fresh.posterior(Z).mean, model.posterior(Z).mean)


def test_units_and_offsets_do_not_matter():
    Z = torch.tensor([[0.25, 100], [1.3, 50]], dtype=torch.float64)
    plain, moved = fitted(), fitted(curves(1e3, -1e5))
    for a, b in [(plain, moved), (plain.uncompressed(), moved.uncompressed())]:
        torch.testing.assert_close(
            1e3 * a.posterior(Z).mean - 1e5, b.posterior(Z).mean, rtol=0, atol=1
        )
    assert torch.equal(plain.used, moved.used)


def test_the_uncompressed_view_predicts_the_value_itself():
    Z = torch.tensor([[0.3, 100]], dtype=torch.float64)
    value = fitted().uncompressed().posterior(Z).mean.item()
    assert value == pytest.approx(curves()[2].final, abs=0.2)


def test_gaps_are_dropped_and_long_curves_averaged():
    gappy = Curve([0, 5, 20, 60], [9, 1, math.nan, 3])
    steps, means, values = as_table([gappy, Curve(range(1, 81), range(80))], 80)
    assert steps[0, :3].tolist() == [5, 60, 60] and means[0, :3].tolist() == [1, 3, 3]
    assert steps[1].tolist() == list(range(2, 81, 2))
    assert means[1, -1] == 78.5 and values[1, -1] == 79


@pytest.mark.parametrize(
    ("curve", "cause"),
    [
        (Curve([1, 2], [1, math.nan]), "diverged"),
        (Curve([101], [1]), "outside"),
        (3.0, "Curve"),
    ],
)
def test_bad_curves_are_refused(curve, cause):
    with pytest.raises(InputError, match=cause):
        LearningCurveGP(column(0.5), [curve], 100)
