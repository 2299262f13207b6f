import os

import pytest
import torch

from botorch_risk.workers.shares import environments

CUDA, HIP, ROCR = (f"{name}_VISIBLE_DEVICES" for name in ("CUDA", "HIP", "ROCR"))


@pytest.mark.parametrize(
    ("rocm", "given", "count", "seen"),
    [
        (None, {}, 2, [0, 1, 0]),
        (None, {CUDA: "5, 7"}, 2, [5, 7, 5]),
        (None, {CUDA: "1,-1,2"}, 1, [1, 1, 1]),
        (None, {CUDA: "GPU-a,GPU-b"}, 2, ["GPU-a", "GPU-b", "GPU-a"]),
        (None, {CUDA: "MIG-a,MIG-b,MIG-c"}, 1, ["MIG-a", "MIG-b", "MIG-c"]),
        (None, {CUDA: "5,7", HIP: "1"}, 2, [5, 7, 5]),
        ("7.0", {}, 2, [0, 1, 0]),
        ("7.0", {CUDA: "5,7"}, 2, [5, 7, 5]),
        ("7.0", {HIP: "2,3", CUDA: "0,1"}, 2, [2, 3, 2]),
        ("7.0", {ROCR: "4,6", CUDA: "4,6"}, 2, [0, 1, 0]),
        ("7.0", {ROCR: "4,5,6", HIP: "1,2"}, 2, [1, 2, 1]),
    ],
)
def test_torch_finds_one_gpu_in_each_worker(monkeypatch, rocm, given, count, seen):
    monkeypatch.setattr(torch.version, "hip", rocm)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    monkeypatch.setattr(os, "environ", given)
    for env, gpu in zip(environments(3), seen, strict=True):
        monkeypatch.setattr(os, "environ", given | env)
        assert torch.cuda._parse_visible_devices() == [gpu]
        assert ROCR not in env


def test_hidden_gpus_stay_hidden(monkeypatch):
    monkeypatch.setenv(CUDA, "")
    assert not any(CUDA in env for env in environments(2))
