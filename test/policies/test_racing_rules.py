"""Each of Racing's rules, in a study where it alone decides."""

import pytest
import torch

from botorch_risk import BudgetSpentError, RiskAverseOptimizer
from botorch_risk.core.tuned import OPTIMUM_PERIOD
from botorch_risk.policies import Racing
from test.helpers import column, noise

NO_SHARE = Racing(initial=1, leader_share=0)


def told(outcomes, policy=NO_SHARE, **keywords):
    optimizer = RiskAverseOptimizer([[0.0], [1.0]], policy=policy, **keywords)
    for x, values in outcomes.items():
        for value in values:
            optimizer.tell([x], value)
    return optimizer


def next_run(optimizer):
    run = optimizer.ask_run()
    return run.reason, run.x.item()


def hill(x, runs, sd=0.005):
    return [-((x - 0.6) ** 2) + sd * noise(round(1e3 * x) + i) for i in range(runs)]


def test_a_run_far_below_its_neighbours_is_repeated_while_replicates_agree():
    line = {x / 20: [x] * (1 + (x % 4 == 0)) for x in range(21)}
    assert next_run(told(line | {0.85: [0.0]})) == ("bad luck", 0.85)
    assert next_run(told(line))[0] != "bad luck"
    assert next_run(told(line | {0.85: [0.0], 0.2: [4, 4.1]}))[0] != "bad luck"


def test_one_agreeing_pair_is_not_taken_for_determinism():
    optimizer = told({x / 20: [x] * (1 + (x == 20)) for x in range(21)})
    first, second = next_run(optimizer), next_run(optimizer)
    assert first[0] == second[0] == "bad luck" and first != second


def test_a_new_leader_gets_a_second_run_and_only_one():
    optimizer = told({0.1: hill(0.1, 2), 0.6: hill(0.6, 1), 0.9: hill(0.9, 2)})
    assert next_run(optimizer) == ("leader", 0.6)
    assert next_run(optimizer)[0] != "leader"


@pytest.mark.parametrize(("share", "due"), [(0.3, True), (0.2, False)])
def test_the_leader_gets_its_share(share, due):
    outcomes = {x: hill(x, 2) for x in (0.1, 0.3, 0.55, 0.9)}
    optimizer = told(outcomes, Racing(initial=1, leader_share=share))
    assert (next_run(optimizer) == ("leader", 0.55)) == due


@pytest.mark.parametrize("more", [0, 1])
def test_the_models_optimum_is_run_regularly(more):
    outcomes = {x: hill(x, OPTIMUM_PERIOD) for x in (0, 0.2, 0.4, 0.8, 1)}
    reason, x = next_run(told(outcomes | {0.1: hill(0.1, more)}))
    assert (reason == "optimum") == (not more)
    assert more or x == pytest.approx(0.6, abs=0.05)


def test_the_optimum_is_not_run_where_the_leader_is_better():
    outcomes = {x / 5: hill(x / 5, OPTIMUM_PERIOD) for x in range(6)}
    candidates = column(*outcomes, 0.1, 0.9)
    assert next_run(told(outcomes, candidates=candidates))[0] != "optimum"


def test_the_optimum_keeps_to_the_outcome_constraints():
    optimizer = told({})
    for x in (0, 0.1, 0.2, 0.3, 0.8, 1):
        for value in hill(x, OPTIMUM_PERIOD):
            optimizer.tell([x], value, constraints=[x - 0.45])
    reason, x = next_run(optimizer)
    assert reason == "optimum" and 0.3 < x <= 0.45


@pytest.mark.parametrize(("rival", "reason"), [(0.9, "challenger"), (-9.0, "leader")])
def test_a_close_rival_is_raced_and_a_beaten_one_is_not(rival, reason):
    outcomes = {0.0: [0.5, 1.5] * 10, 1.0: [rival - 0.5, rival + 0.5, rival]}
    assert next_run(told(outcomes, candidates=column(0, 1)))[0] == reason


def test_without_a_feasible_leader_the_search_looks_for_one():
    optimizer = told({})
    for x in (0.5, 0.6, 0.7, 0.8, 0.9):
        optimizer.tell([x], x, constraints=[x - 0.3])
    assert optimizer.ask().item() < 0.4


def test_the_study_ends_when_the_leader_no_longer_fits_the_budget():
    optimizer = told({}, candidates=column(0, 1), seconds=35)
    for value in (0.9, 1.0, 1.1):
        optimizer.tell([0], value, seconds=10)
        optimizer.tell([1], value - 0.3, seconds=0.1)
    optimizer.tell([1], 0.7, seconds=0.1)
    with pytest.raises(BudgetSpentError):
        optimizer.ask_run()


def test_a_single_run_wins_only_if_it_is_clearly_ahead():
    tested = {0.0: [0.0, 0.1, -0.1], 0.5: [0.4, 1.0, 1.6, 1.2, 0.8]}
    lucky, clear = (told(tested | {0.6: [value]}) for value in (2.2, 30.0))
    evidence, risk = lucky.evidence, lucky.problem.risk
    assert evidence.X[lucky.policy.merit(evidence, risk).argmax()].item() == 0.6
    assert lucky.recommend().x.item() == 0.5 and clear.recommend().x.item() == 0.6


def test_the_design_begins_at_the_centre_and_is_denser_there():
    optimizer = RiskAverseOptimizer([[0.0] * 6, [4.0] * 6], policy=Racing(initial=33))
    X = torch.stack([optimizer.ask() for _ in range(33)])
    assert X[0].tolist() == [2.0] * 6
    # Even points have a variance of 4/3, and triangular ones half of that.
    assert X[1:].var().item() == pytest.approx(2 / 3, rel=0.1)
