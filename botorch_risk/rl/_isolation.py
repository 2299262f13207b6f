"""Keeping a run and its caller out of each other's process-wide state."""

from __future__ import annotations

import random
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch

# Training seeds lie below this number, and evaluation seeds from it upwards.
SEED_LIMIT = 2**31

# SB3 draws from the global generators, so runs in one process take turns.
_TURN = threading.RLock()


def first_env_seed(seed: int, n_envs: int) -> int:
    """The first of the consecutive seeds of a run's training environments.

    SB3 starts from `seed` itself, so that neighbouring runs would share all but one.
    """
    return seed % (SEED_LIMIT // n_envs) * n_envs


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global generators of Python, NumPy and torch, then put them back."""
    with _TURN, ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        undo.callback(torch.set_rng_state, torch.get_rng_state())
        if torch.cuda.is_initialized():
            undo.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        else:
            # Reading the state would start CUDA. Until then it is only a seed.
            undo.callback(torch.cuda.manual_seed_all, torch.initial_seed())
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)
        yield


@contextmanager
def isolated(seed: int, threads: int) -> Iterator[None]:
    """As `seeded`, and with the torch settings that a run's result depends on."""
    cudnn = torch.backends.cudnn
    with seeded(seed), torch.enable_grad(), ExitStack() as undo:
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        # SB3 sets these two when it seeds a model on CUDA.
        undo.callback(setattr, cudnn, "deterministic", cudnn.deterministic)
        undo.callback(setattr, cudnn, "benchmark", cudnn.benchmark)
        torch.set_num_threads(threads)
        # BoTorch users often default to float64, on which SB3 fails.
        torch.set_default_dtype(torch.float32)
        yield
