"""Sharing this machine's cores and GPUs among its workers."""

from __future__ import annotations

import os

import loky
import torch

_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_CUDA, _HIP = "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"


def environments(workers: int, deal_gpus: bool = True) -> list[dict[str, str]]:
    """For each worker, its share of the cores and its turn among the GPUs."""
    share = str(max(1, loky.cpu_count() // workers))
    threads = os.environ.get(_THREAD_LIMITS[0], share)
    limits = {name: os.environ.get(name, threads) for name in _THREAD_LIMITS}
    if workers == 1 or not deal_gpus or not (gpus := _visible_gpus()):
        return [limits] * workers
    names = (_CUDA, _HIP) if torch.version.hip else (_CUDA,)
    return [limits | dict.fromkeys(names, gpus[i % len(gpus)]) for i in range(workers)]


def _visible_gpus() -> list[str]:
    """The names by which a worker can be confined to each of our devices."""
    listed = os.environ.get(_CUDA)
    if torch.version.hip:
        # As in torch, either of ROCm's variables overrides CUDA's. HIP's numbers count
        # within ROCR's list, which the workers therefore inherit whole.
        masked = "ROCR_VISIBLE_DEVICES" in os.environ
        listed = os.environ.get(_HIP, None if masked else listed)
    if listed is None:
        return [str(gpu) for gpu in range(torch.cuda.device_count())]
    gpus = [gpu.strip() for gpu in listed.split(",")]
    # torch counts the MIG instances that one process can use, not those listed.
    instances = [gpu for gpu in gpus if gpu.startswith("MIG-")]
    return instances or gpus[: torch.cuda.device_count()]
