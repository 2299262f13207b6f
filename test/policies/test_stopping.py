"""Runs that are stopped while they train, on tensors."""

import copy

import pytest

from botorch_risk import Curve, InputError, RiskAverseOptimizer
from botorch_risk.core.tuned import AUDIT_PERIOD
from test.helpers import noise

STEPS = range(1, 11)


def steady(x, seed):
    return [t / 10 - 4 * (x - 0.7) ** 2 + noise(seed) / 20 for t in STEPS]


def study(learner, runs=30, sign=1, as_number=False, **keywords):
    optimizer = RiskAverseOptimizer(
        [[0.0], [1.0]], max_steps=10, stop_early=True, maximize=sign > 0, **keywords
    )
    for _ in range(runs):
        run, values = optimizer.ask_run(), []
        assert run.steps == 10
        run = copy.deepcopy(run) if as_number else run  # As from another process.
        for step, value in zip(STEPS, learner(run.x.item(), run.seed), strict=True):
            values.append(sign * value)
            if run.should_stop(step, values[-1]):
                break
        curve = Curve(STEPS[: len(values)], values)
        optimizer.tell(run, values[-1] if as_number and len(values) < 10 else curve)
    return optimizer


def stopped(optimizer):
    return [run for run in optimizer.log.runs if run.status == "stopped"]


@pytest.fixture(scope="module")
def usual():
    return study(steady)


def test_hopeless_runs_stop_and_the_best_is_found(usual):
    best = usual.recommend()
    assert best.x.item() == pytest.approx(0.7, abs=0.1) and best.runs > 1
    assert len(stopped(usual)) >= 3 and min(r.reached for r in stopped(usual)) <= 3
    assert best.mean == pytest.approx(1, abs=0.1)


def test_replicates_and_some_new_configurations_cannot_be_stopped(usual):
    log = usual.log
    ruled = [run for run in log.runs if run.rule]
    assert {run.replicate for run in ruled} == {0}
    assert all(log.rows[run.number] % AUDIT_PERIOD for run in ruled)
    assert max(log.rows) > 2 * AUDIT_PERIOD


def test_a_stopped_run_counts_as_what_it_would_have_come_to(usual):
    for run in stopped(usual):
        (expected,) = usual.evidence.expected_of(usual.log.rows[run.number])
        assert expected == pytest.approx(steady(run.x.item(), run.seed)[-1], abs=0.25)


def test_minimising_is_the_mirror_image(usual):
    mirrored = study(steady, 20, sign=-1).log.runs
    assert [(r.x.item(), r.reached) for r in mirrored] == [
        (r.x.item(), r.reached) for r in usual.log.runs[:20]
    ]


def test_a_number_told_after_a_stop_is_not_taken_for_a_final_one():
    runs = stopped(study(steady, 20, as_number=True))
    assert runs and not any(run.final for run in runs)


def test_slow_starters_that_end_best_are_not_stopped():
    def crossing(x, seed):
        final = steady(x, seed)[-1]
        return [-final] * 9 + [final]

    optimizer = study(crossing, 24)
    assert not stopped(optimizer)
    assert optimizer.recommend().x.item() == pytest.approx(0.7, abs=0.15)


def test_stop_early_needs_a_full_length():
    with pytest.raises(InputError, match="needs max_steps"):
        RiskAverseOptimizer([[0.0], [1.0]], stop_early=True)
