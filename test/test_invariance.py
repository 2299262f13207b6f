import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from botorch_risk.acquisition.log_ei import log_improvement
from botorch_risk.models import HeteroscedasticGP
from botorch_risk.models.cost import above
from botorch_risk.models.curves import compress
from test.helpers import column, sine_model, sine_runs
from test.models.test_heteroscedastic import GRID, summary

FORMS = pytest.mark.parametrize("form", ["shrunk", "plain"], scope="module")


@pytest.fixture(scope="module")
def model(form):
    return sine_model(form=form)


@FORMS
@given(st.floats(-6, 6), st.floats(-100, 100), st.floats(-3, 3))
def test_predictions_follow_the_units_of_the_data(form, power, offset, x_power):
    X, Y = sine_runs(6)
    scale, stretch = 10**power, 10**x_power
    expected = summary(HeteroscedasticGP(X, Y, form=form))
    other = HeteroscedasticGP((X + 7) * stretch, (Y + offset) * scale, form=form)
    mean, sd, variance = summary(other, (GRID + 7) * stretch)
    actual = mean / scale - offset, sd / scale, variance / scale**2
    assert_close(actual, expected, atol=1e-5, rtol=1e-5)


@FORMS
@given(st.permutations(range(5)))
def test_five_runs_singly_together_or_reordered_give_one_posterior(model, form, order):
    x, ys = column(0.4), column(0.5, 0.7, 0.2, 0.9, 0.6)
    singly = model
    for i in order:
        singly = singly.condition_on_observations(x, ys[i, None])
    together = model.condition_on_observations(x.expand(5, 1), ys)
    X, Y = sine_runs()
    anew = HeteroscedasticGP(
        torch.cat([x.expand(5, 1), X]), torch.cat([ys, Y]), form=form
    )
    anew.load_state_dict(model.state_dict())
    assert_close(summary(singly), summary(together))
    assert_close(summary(anew), summary(together))
    assert singly.replicates.count[singly.replicates.U[:, 0] == 0.2].tolist() == [5]
    assert len(model.train_targets) == len(Y)


@given(st.floats(1e-6, 1e4), st.floats(-1e9, 1e9), st.floats(1e-3, 1e3))
def test_floored_costs_are_positive_and_keep_their_order(floor, cost, more):
    low, high = above(floor, column(cost, cost + more))
    assert floor / 2 <= low <= high and (cost < floor or low == cost)


@given(st.floats(-1e30, 1e30), st.floats(1e-100, 1e30))
def test_log_improvement_is_finite_everywhere(gain, sd):
    both = column(gain, sd).requires_grad_()
    value = log_improvement(*both)
    assert value.isfinite() and torch.autograd.grad(value, both)[0].isfinite().all()


@given(
    st.lists(st.floats(-1e3, 1e3), min_size=1, max_size=9),
    st.floats(-6, 6),
    st.floats(0.1, 4),
)
def test_a_compressed_curve_stays_within_its_values_so_far(values, midpoint, growth):
    curve = column(*values).T
    times = torch.arange(1, len(values) + 1).to(curve)[None] / 9
    scores = compress(times, curve, midpoint, growth)
    assert (scores >= curve.cummin(1).values - 1e-9).all()
    assert (scores <= curve.cummax(1).values + 1e-9).all()
