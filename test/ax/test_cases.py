"""Inputs that break tuners, through Ax. test_optimizer.py has them on tensors."""

import math

import pytest
from linear_operator.utils.errors import NotPSDError

from botorch_risk import Curve, FitWarning
from botorch_risk.ax import CostAwareNode, recommend
from botorch_risk.models import core
from botorch_risk.policies import Racing
from test.ax.support import Range, attach, drive, new_client, plug
from test.ax.test_cost_node import report
from test.helpers import sine


def test_other_units_and_offsets_give_the_same_choices():
    plain = drive(plug(new_client()), 15)
    other = drive(
        plug(new_client([Range("x", (-30.0, 70.0), "float")])),
        15,
        lambda p, seed: {"y": 1000 * sine((p["x"] + 30) / 50, seed) - 9000},
    )
    expected = pytest.approx([p["x"] for p, _ in plain], abs=1e-3)
    assert [(p["x"] + 30) / 50 for p, _ in other] == expected


def test_the_order_of_replicates_does_not_matter():
    values = [3.0, 5.0, 4.0, 4.5, 2.0]
    a, b = (
        recommend(attach(new_client(), {0.5: order, 1.5: [0.0]}))
        for order in (values, values[::-1])
    )
    assert a.runs == b.runs == 5 and a.score == pytest.approx(b.score)


@pytest.mark.parametrize(
    ("outcomes", "winner", "failure_rate"),
    [
        ({0.5: [-200.0] * 10, 1.5: [-200.0] * 6 + [-100.0] * 4}, 1.5, 0),
        ({0.5: [5.0, 5.5] * 3, 1.5: [9.0, None] * 3}, 0.5, 0),
        ({1.5: [9.0, None] * 3}, 1.5, 0.5),
        ({0.5: [500.0] * 6, 1.5: [500.0] * 5 + [20.0]}, 0.5, 0),
        ({0.5: [7.0], 0.5 + 1e-13: [7.0]}, 0.5, 0),
    ],
    ids=["floor", "crashes", "only crashes", "ceiling", "constant"],
)
def test_floors_ceilings_crashes_and_thin_data(outcomes, winner, failure_rate):
    best = recommend(client := plug(attach(new_client(), outcomes)))
    assert (best.parameters["x"], best.failure_rate) == pytest.approx(
        (winner, failure_rate)
    )
    assert 0 <= drive(client, 1)[0][0]["x"] <= 2


def test_a_deterministic_objective_stops_being_replicated():
    asked = drive(plug(new_client()), 32, lambda p, seed: {"y": -((p["x"] - 0.7) ** 2)})
    # A run far below its prediction is still checked, in case it was a rare collapse.
    assert [s.reason for _, s in asked[-12:] if s.replicate] in ([], ["bad luck"])


def test_a_fit_that_breaks_down_warns_once(monkeypatch):
    def broken(*arguments):
        raise NotPSDError

    monkeypatch.setattr(core, "log_density", broken)
    with pytest.warns(FitWarning) as caught:
        drive(plug(attach(new_client(), {0.5: [1.0], 1.5: [2.0]})), 6)
    assert sum(warning.category is FitWarning for warning in caught) == 1


def test_gaps_divergence_and_costs_of_every_size():
    CostAwareNode(100).plug_into(client := new_client())
    for i in range(14):
        x, last = i / 7, math.nan if i == 13 else i % 5
        curve = Curve([7, 25, 60, 100], [x, math.nan, 9 * x, last], 10 ** (i / 2 - 3))
        report(client, client.attach_trial({"x": x}), curve)
    assert recommend(client).values in [(3.0,), (4.0,)]
    (parameters,) = client.get_next_trials(1).values()
    assert parameters["x"] < 13 / 7


@pytest.mark.parametrize(("sem", "replicated"), [(0.0, False), (0.1, True)])
def test_outcomes_with_a_sem_of_zero_are_not_replicated(sem, replicated):
    client = plug(new_client(), policy=Racing(initial=4))
    asked = drive(client, 9, lambda p, seed: {"y": (-((p["x"] - 0.7) ** 2), sem)})
    assert any(spec.replicate for _, spec in asked) == replicated
