"""Several tasks and related studies, on tensors."""

import math
from collections import Counter

import pytest
import torch

from botorch_risk import InputError, NoRecommendationError, RiskAverseOptimizer
from botorch_risk.policies import BOIL, RAHBO, Racing
from test.helpers import column, drive, noise

UNIT = [[0.0], [1.0]]
PEAKS = {"a": 0.2, "b": 0.4, "c": 0.6}


def on_tasks(runs, units=(1, 1, 1), **keywords):
    optimizer = RiskAverseOptimizer(UNIT, tasks=list(PEAKS), **keywords)
    unit = dict(zip(PEAKS, units, strict=True))
    for _ in range(runs):
        run = optimizer.ask_run()
        value = noise(run.seed) / 50 - (run.x.item() - PEAKS[run.task]) ** 2
        optimizer.tell(run, unit[run.task] * (value + 3))
    return optimizer


@pytest.fixture(scope="module")
def usual():
    return on_tasks(30)


def test_the_winner_suits_all_tasks_and_poor_ones_have_had_one(usual):
    best, log = usual.recommend(), usual.log
    assert best.x.item() == pytest.approx(0.4, abs=0.12)
    runs = [len(best.tasks[task].values) for task in PEAKS]
    assert 0 < min(runs) >= max(runs) - 1 and sum(runs) == best.runs
    poor = [len(rs) for rs in log.results if rs[0].x > 0.75]
    assert poor and set(poor) == {1}


def test_the_units_of_a_task_do_not_matter(usual):
    scaled = on_tasks(20, units=(1, 1024, 1 / 64)).log.runs
    for ours, theirs in zip(usual.log.runs, scaled, strict=False):
        assert (theirs.task, theirs.x.item()) == (
            ours.task,
            pytest.approx(ours.x.item()),
        )


def test_bounds_set_the_scale_and_the_weakest_task_is_named():
    optimizer = RiskAverseOptimizer(UNIT, tasks={"a": (0, 500), 7: (-10, 0)})
    optimizer.tell([0.9], 500.0, task="a")
    optimizer.tell([0.5], 100.0, task="a")
    with pytest.raises(NoRecommendationError, match="every task"):
        optimizer.recommend()
    optimizer.tell([0.5], -1.0, task=7)
    best = optimizer.recommend()
    assert (best.x.item(), best.values, best.weakest) == (0.5, (0.2, 0.9), "a")
    assert best.tasks[7].values == (-1.0,) and "100 in 1 run (the weakest)" in str(best)


def first_tasks(optimizer):
    return Counter(optimizer.ask_run().task for _ in range(8))


def test_new_configurations_go_to_the_cheaper_task():
    optimizer = RiskAverseOptimizer(
        UNIT, policy=Racing(initial=30), tasks=["dear", "cheap"], seconds=1e9
    )
    for i in range(4):
        for task, seconds in (("dear", 100), ("cheap", 1)):
            optimizer.tell([i / 3], i + noise(i), task=task, seconds=seconds)
    assert first_tasks(optimizer) == {"cheap": 8}


def test_new_configurations_go_to_the_task_that_tells_more():
    optimizer = RiskAverseOptimizer(
        UNIT, policy=Racing(initial=40), tasks=["noise", "a", "b"]
    )
    for i in range(15):
        for task, value in (("noise", noise(i)), ("a", i), ("b", i)):
            optimizer.tell([i / 14], value + noise(99 + i) / 9, task=task)
    assert first_tasks(optimizer)["noise"] == 0


def test_a_round_that_is_shorter_than_the_tasks_goes_on_to_cover_them():
    optimizer = on_tasks(6, policy=RAHBO(k=2))
    assert [len(entry.tasks) for entry in optimizer.ranking()] == [3, 3]


def test_new_configurations_avoid_a_task_whose_outcome_never_changes():
    firsts = Counter(run.task for run in on_tasks(25, units=(1, 0, 1)).log.first)
    assert firsts["b"] <= firsts.total() / 3


def test_a_task_can_be_asked_for():
    optimizer = RiskAverseOptimizer(UNIT, tasks=["a", "b"])
    assert [optimizer.ask_run(task="b").task for _ in range(2)] == ["b", "b"]


def spike(x, seed):
    return math.exp(-(((float(x[0]) - 0.9) / 0.1) ** 2)) + noise(seed) / 30


def finished(change):
    other = RiskAverseOptimizer(UNIT)
    for seed, x in enumerate(torch.linspace(0, 1, 25)[:, None]):
        other.tell(x, change(spike(x, seed)))
    return other


def test_a_related_study_gives_a_head_start_and_none_of_its_runs():
    optimizer = RiskAverseOptimizer(UNIT, related=[finished(lambda y: 500 + 90 * y)])
    with pytest.raises(NoRecommendationError, match="No run"):
        optimizer.recommend()
    runs = drive(optimizer, spike, 8)
    best = optimizer.recommend()
    assert runs[0].x.item() == pytest.approx(0.9, abs=0.04)
    assert best.mean == pytest.approx(1, abs=0.25) and best.runs <= 3


def test_a_related_study_that_misleads_is_overruled():
    optimizer = RiskAverseOptimizer(UNIT, related=[finished(lambda y: -y)])
    drive(optimizer, spike, 20)
    assert optimizer.recommend().x.item() == pytest.approx(0.9, abs=0.05)


def new(**keywords):
    return RiskAverseOptimizer(UNIT, **keywords)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: new(tasks="ab"), "list of names"),
        (lambda: new(tasks=[1, "1"]), "twice"),
        (lambda: new(tasks=[0.5]), "text or an integer"),
        (lambda: new(tasks=range(10**12)), "at most"),
        (lambda: new(tasks={"a": (1, 0)}), "low, high"),
        (lambda: new(tasks=["a", "b"]).ask(), "ask_run"),
        (lambda: new(tasks=["a", "b"]).tell([0.5], 1.0), "one of"),
        (lambda: new().tell([0.5], 1.0, task="a"), "one of"),
        (lambda: new(tasks=["a", "b"], policy=BOIL(), max_steps=9), "not take tasks"),
        (lambda: new(related=[finished(abs)], policy=RAHBO()), "not take related"),
        (lambda: new(related=[new()]), "outcomes differ"),
        (lambda: new(related=[column(1)]), "list of optimizers"),
        (
            lambda: RiskAverseOptimizer([[0, 0], [1, 1]], related=[finished(abs)]),
            "vary a parameter",
        ),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
