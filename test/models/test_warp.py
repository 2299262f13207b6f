import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from botorch_risk.core.collapses import failure_level, tamed
from botorch_risk.models import HeteroscedasticGP, fit_model
from botorch_risk.models.quadrature import unwarped
from botorch_risk.models.warp import LogTailWarp
from test.helpers import column, noise


def warp_of(values, sign=1):
    y = column(*values)[:, 0]
    return y, LogTailWarp(y, torch.ones_like(y), sign)


@given(st.lists(st.integers(-999, 999), min_size=1), st.sampled_from([1, -1]))
def test_the_warp_rises_and_is_undone_by_its_inverse(values, sign):
    y, warp = warp_of(sorted(values), sign)
    assert ((warp(y).diff() > 0) == (y.diff() > 0)).all()
    assert_close(warp.inverse(warp(y)), y)


def test_moments_through_the_warp_match_simulation():
    _, warp = warp_of([-90, -30, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])
    level, variance = column(-0.3, 0.16)
    draws = torch.special.ndtri((torch.arange(1e5).double() + 0.5) / 1e5) * 0.4
    y, higher = (warp.inverse(level + shift + draws) for shift in (0, 1e-4))
    expected = y.mean(), (higher - y).mean() / 1e-4, y.var()
    assert_close(
        torch.cat(unwarped(warp, level, variance)),
        torch.stack(expected),
        rtol=0.05,
        atol=0,
    )


def test_losses_that_span_decades_leave_room_for_the_good_ones():
    X = torch.linspace(0, 1, 40, dtype=torch.float64)[:, None]
    Y = 1 + 9 * (X - 0.3) ** 2 + 10 ** (25 * (X - 0.8)) * (X > 0.8)
    Y = Y * column(*(math.exp(0.05 * noise(i)) for i in range(40)))
    warped, plain = (
        (fit_model(HeteroscedasticGP(X, Y, maximize=maximize)).posterior(X).mean - Y)[
            :24
        ]
        for maximize in (False, None)
    )
    assert warped.abs().max() < 0.5 and plain.abs().max() > 5


@pytest.mark.parametrize("offset", [0, -1e3])
def test_only_values_beyond_a_gap_that_dwarfs_the_rest_are_tamed(offset):
    usual = column(5, 4.5, 4, 3, -9)[:, 0] + offset
    assert torch.equal(tamed(usual), usual)
    wild = torch.cat([usual, usual.new_tensor([-1e5, -1e5, -1e30])])
    assert tamed(wild).tolist() == [*usual.tolist(), *[offset - 23] * 3]
    assert failure_level(wild) == failure_level(usual) == offset - 23


def test_closing_in_on_an_optimum_does_not_put_the_start_off_the_scale():
    closing = -column(1e-12, 2e-12, 3e-12, 1e-3, 0.01, 0.1, 0.2, 0.3, 0.4, 0.5)[:, 0]
    assert torch.equal(tamed(closing), closing)
