import pickle

import pytest
import torch

from botorch_risk import InputError, RiskAverseOptimizer, Run, Space
from botorch_risk.core import devices
from botorch_risk.policies import BOIL, Racing
from test.conftest import NO_CUDA
from test.helpers import SINE_BOUNDS, drive, drive_curves, learning, sine


def mixed_space():
    return Space(
        [[0, 1, 0, 16], [2, 8, 2, 64]],
        steps={1: 1},
        categorical=[2],
        choices={3: [16, 32, 64]},
        conditions={3: (2, [1])},
        inequality_constraints=[([0, 1], [-1.0, -1.0], -8.0)],
    )


def tensors_in(value):
    """But for those in records of runs, which stay on the CPU."""
    if isinstance(value, torch.Tensor):
        return [value]
    parts = getattr(value, "__dict__", value)
    parts = parts.values() if isinstance(parts, dict) else parts
    if isinstance(value, str | Run) or not hasattr(parts, "__iter__"):
        return []
    return [tensor for part in parts for tensor in tensors_in(part)]


@pytest.mark.parametrize(
    "policy", [Racing(initial=6), BOIL(initial=4)], ids=["racing", "boil"]
)
def test_no_tensor_is_made_on_the_default_device(policy):
    """Such a tensor would be on "meta" here, and on the CPU in a CUDA study."""
    optimizer = RiskAverseOptimizer(
        mixed_space(), policy=policy, max_steps=100, seconds=1e3
    )
    with torch.device("meta"):
        optimizer.ask_run()
        drive_curves(optimizer, lambda x, *run: learning(x[0], *run), 8)
        assert optimizer.recommend().x.device.type == "cpu"


def test_moving_a_study_leaves_no_tensor_behind():
    optimizer = RiskAverseOptimizer(mixed_space())
    drive(optimizer, lambda x, seed: sine(x[0], seed), 3)
    optimizer.recommend()
    optimizer._move("meta")
    assert {tensor.device.type for tensor in tensors_in(optimizer)} == {"meta"}


def test_auto_asks_for_cuda_only_once_the_study_is_large(monkeypatch):
    moves = []
    monkeypatch.setattr(devices, "CUDA_PAYS_FROM", 5)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(RiskAverseOptimizer, "_move", lambda _, to: moves.append(to))
    optimizer = RiskAverseOptimizer(SINE_BOUNDS, device="auto")
    drive(optimizer, sine, 5)
    assert not moves
    optimizer.ask()
    assert moves[0] == "cuda"


def test_a_study_from_a_gpu_that_is_gone_loads_on_the_cpu():
    optimizer = RiskAverseOptimizer(SINE_BOUNDS)
    drive(optimizer, sine, 3)
    optimizer._home = torch.device("cuda:99")
    assert pickle.loads(pickle.dumps(optimizer)).ask().device.type == "cpu"


@pytest.mark.parametrize("name", ["cuda:99", "gpu"])
def test_a_device_that_is_not_there_is_refused(name):
    with pytest.raises(InputError, match=name):
        RiskAverseOptimizer(SINE_BOUNDS, device=name)


@NO_CUDA
def test_auto_moves_the_work_to_cuda_and_not_the_results(monkeypatch):
    monkeypatch.setattr(devices, "CUDA_PAYS_FROM", 14)
    optimizer = RiskAverseOptimizer(SINE_BOUNDS, device="auto")
    runs = drive(optimizer, sine, 40)
    assert optimizer.log.X.is_cuda and not any(run.x.is_cuda for run in runs)
    assert not any(t.is_cuda for t in tensors_in(optimizer.__getstate__()))
    assert optimizer.recommend().x.item() == pytest.approx(0.25, abs=0.15)
