"""A study on a GPU that the CPU pretends to be: what it chooses, and how it waits."""

import copy

import pytest
import torch

from benchmarks.speed.pretend import pretend_gpu
from botorch_risk import CVaR, RiskAverseOptimizer
from botorch_risk.models import anchors
from botorch_risk.policies import Racing, fits
from test.helpers import learning, sine
from test.test_devices import mixed_space

NAMED = {"a": {"range": [0.1, 2.0]}, "b": {"range": [1, 4]}, "c": {"choice": [*"xyz"]}}
CURVES = {"max_steps": 100, "stop_early": True}
LIMIT = {"outcome_constraints": ["size <= 1.5"]}
# The settings, and the most waits in a suggestion.
STUDIES = {
    "plain": ({"bounds": NAMED}, 11),
    "anchors in a polytope": ({"bounds": mixed_space(), "risk": CVaR(0.3)}, 19),
    "curves and a limit": ({"bounds": NAMED, **CURVES, **LIMIT}, 17),
    "tasks and seconds": ({"bounds": NAMED, "tasks": ["s", "t"], "seconds": 1e4}, 19),
}


def step(optimizer):
    run = optimizer.ask_run()
    x = run.x.tolist()[0]
    value = learning(x, run.seed, run.steps) if run.steps else sine(x, run.seed)
    optimizer.tell(run, {"value": value, "size": x}, seconds=1 + x)
    return run.x.tolist()


@pytest.mark.parametrize("name", STUDIES)
def test_it_chooses_as_on_the_cpu_with_few_waits(name, monkeypatch):
    monkeypatch.setattr(fits, "_COLD_ITERATIONS", 1)
    monkeypatch.setattr(fits, "_REFIT_GROWTH", 1e9)
    if "anchors" in name:
        monkeypatch.setattr(anchors, "EXACT_UP_TO", 4)
        monkeypatch.setattr(anchors, "ANCHORS", 4)
    settings, most = STUDIES[name]
    on_cpu = RiskAverseOptimizer(**{"policy": Racing(initial=5)} | settings)
    for _ in range(11):
        step(on_cpu)
    optimizer = copy.deepcopy(on_cpu)
    expected = [step(on_cpu) for _ in range(2)]
    with pretend_gpu() as gpu:
        optimizer._move("cuda")
        searches = 0
        for x in expected:
            gpu.syncs.clear()
            assert step(optimizer) == pytest.approx(x)
            assert len(gpu.syncs) <= most, gpu.syncs
            searches += any("situation" in sync for sync in gpu.syncs)
        assert searches and optimizer.evidence.X.device.type == "cuda"
        assert optimizer.recommend().score == pytest.approx(on_cpu.recommend().score)


WAITS = [
    *(torch.Tensor.tolist, torch.Tensor.cpu, torch.nonzero, torch.unique),
    *(torch.bincount, torch.repeat_interleave),
    lambda t: bool(t.any()),
    lambda t: t[t > 0],
    lambda t: t[t.argmax()],
    lambda t: t[[0, 1]],
    lambda t: t.new_tensor([1]),
    lambda t: torch.linalg.cholesky((t + 1.0).diag()),
]


def test_the_count_sees_each_kind_of_wait_and_a_mix_of_devices():
    with pretend_gpu() as gpu:
        counts = torch.arange(3, device="cuda")
        torch.where(counts > 0, counts, 1).sort().values[counts].sum()
        assert not gpu.syncs
        for number, wait in enumerate(WAITS, 1):
            wait(counts)
            assert len(gpu.syncs) == number
        with pytest.raises(RuntimeError, match="mixes"):
            counts + torch.arange(3)
