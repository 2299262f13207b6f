import math
import pickle
from functools import cache
from types import SimpleNamespace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from botorch_risk import CVaR, InputError, RiskAverseOptimizer, Run, Space
from botorch_risk.core import devices
from botorch_risk.core.log import RunLog
from botorch_risk.models import HeteroscedasticGP
from botorch_risk.policies import BOIL, Racing
from test.conftest import NO_CUDA
from test.helpers import SINE_BOUNDS, drive, drive_curves, learning, sine

QUICKER = devices._cuda_is_quicker.__wrapped__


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
    """But for those of the log and the twins of spaces, which stay on the host."""
    if isinstance(value, torch.Tensor):
        return [value]
    parts = getattr(value, "__dict__", value)
    if isinstance(value, RunLog):
        return [value.X]
    if isinstance(parts, dict):
        parts = [part for name, part in parts.items() if name != "_twin"]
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


@pytest.fixture
def pretend(monkeypatch):
    """A GPU that is twice as quick from 8 configurations on, and is never moved to."""
    seen = SimpleNamespace(moves=[], trials=[])

    def seconds(size, device):
        seen.trials.append(size)
        return 1 if device == "cpu" else 0.5 if size >= 8 else 0.9

    monkeypatch.setattr(devices, "CUDA_PAYS_FROM", 4)
    monkeypatch.setattr(devices, "_trial_seconds", seconds)
    monkeypatch.setattr(devices, "_cuda_is_quicker", cache(QUICKER))
    # Only for the choice: torch itself must not believe it.
    cuda = SimpleNamespace(is_available=lambda: True)
    monkeypatch.setattr(
        devices, "torch", SimpleNamespace(**vars(torch) | {"cuda": cuda})
    )
    monkeypatch.setattr(
        RiskAverseOptimizer, "_move", lambda _, to: seen.moves.append(to)
    )
    return seen


def told(configurations, device="auto"):
    optimizer = RiskAverseOptimizer(SINE_BOUNDS, policy=Racing(4), device=device)
    for i in range(configurations):
        optimizer.tell([i / 5], sine(i / 5, i))
    return optimizer


def full(*_):
    raise torch.OutOfMemoryError


def test_auto_measures_once_for_each_size_and_moves_only_where_it_pays(pretend):
    told(3)
    assert not pretend.trials
    told(7)
    assert pretend.trials == [4, 4] and not pretend.moves
    optimizer = told(9)
    assert pretend.trials == [4, 4, 8, 8] and pretend.moves == ["cuda"]
    # A figure holds the space while it reads the models, so reading must not move it.
    optimizer.recommend()
    assert pretend.moves == ["cuda"]


def test_the_trial_is_timed_and_a_full_gpu_loses_it(monkeypatch):
    assert devices._trial_seconds(8, "cpu") > 0
    monkeypatch.setattr(devices, "_trial_seconds", full)
    assert not QUICKER(8)


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), RuntimeError("CUBLAS_STATUS_ALLOC_FAILED")]
)
@pytest.mark.parametrize("call", ["ask", "recommend"])
def test_auto_goes_back_to_the_cpu_for_good_when_memory_runs_out(
    pretend, monkeypatch, error, call
):
    expected, evidence = getattr(told(8, "cpu"), call)(), Racing.evidence

    def crowded(*arguments):
        if pretend.moves[-1] == "cuda":
            raise error
        return evidence(*arguments)

    optimizer = told(8)
    monkeypatch.setattr(Racing, "evidence", crowded)
    assert str(getattr(optimizer, call)()) == str(expected)
    optimizer.tell([1.9], 0.0)
    assert pretend.moves == ["cuda", "cpu"]


def test_other_errors_and_a_device_that_was_named_do_not_fall_back(pretend):
    with pytest.raises(torch.OutOfMemoryError):
        told(8, "cpu").computed(full)
    with pytest.raises(RuntimeError, match="size"):
        told(8).computed(lambda: torch.ones(2) @ torch.ones(3))
    assert pretend.moves == ["cuda"]


def test_mps_is_refused_by_name_and_as_the_device_of_tensors():
    class OnMPS(torch.Tensor):
        device = torch.device("mps")

    X = SINE_BOUNDS.float().as_subclass(OnMPS)
    for call in (
        lambda: RiskAverseOptimizer(SINE_BOUNDS, device="mps"),
        lambda: RiskAverseOptimizer(X),
        lambda: HeteroscedasticGP(X, X),
    ):
        with pytest.raises(InputError, match="'mps' has no float64"):
            call()


class StrictAsCuda(TorchDispatchMode):
    """Refuses what torch's docs say has no deterministic kernel on CUDA.

    Their other entries are pooling, padding, interpolation and losses.
    """

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name = function.overloadpacket.__name__.rstrip("_")
        result = function(*args, **(kwargs or {}))
        assert not (
            name in ("put", "histc", "kthvalue")
            or (name == "cumsum" and result.is_floating_point())
            or (name == "bincount" and len(args) > 1 and args[1] is not None)
            or (name in ("median", "nanmedian") and len(args) > 1)
            or (name == "scatter_reduce" and args[4] == "prod")
        ), name
        return result


@pytest.mark.parametrize(
    "policy", [Racing(initial=3), BOIL(initial=3)], ids=["racing", "boil"]
)
def test_cvar_and_boil_work_in_deterministic_mode(policy, device):
    optimizer = RiskAverseOptimizer(
        SINE_BOUNDS, CVaR(0.3), policy, max_steps=100, device=device
    )
    for x in (0.2, 0.2, 0.2, 0.9, 1.6):
        optimizer.tell([x], learning(x, len(optimizer.log.runs)))
    # The public switch also imports torch's compiler, which takes seconds.
    torch._C._set_deterministic_algorithms(True)
    try:
        with StrictAsCuda():
            assert optimizer.ask_run().x.isfinite().all()
            assert math.isfinite(optimizer.recommend().score)
    finally:
        torch._C._set_deterministic_algorithms(False)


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
    monkeypatch.setattr(devices, "_cuda_is_quicker", lambda size: True)
    optimizer = RiskAverseOptimizer(SINE_BOUNDS, device="auto")
    runs = drive(optimizer, sine, 40)
    assert optimizer.log.X.is_cuda and not any(run.x.is_cuda for run in runs)
    assert not any(t.is_cuda for t in tensors_in(optimizer.__getstate__()))
    assert optimizer.recommend().x.item() == pytest.approx(0.25, abs=0.15)
