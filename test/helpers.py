"""Problems and loops that several test files use."""

import math

import numpy as np
import torch

from botorch_risk import Curve
from botorch_risk.models import HeteroscedasticGP, fit_model

SINE_BOUNDS = torch.tensor([[0.0], [2.0]], dtype=torch.float64)


def noise(seed):
    return float(np.random.default_rng(seed).normal())


def coin(seed):
    return float(np.random.default_rng(seed).random())


def sine_sd(x):
    return 0.1 + 1 / (1 + math.exp(-30 * (x - 1)))


def sine(x, seed):
    """Two equal peaks: a quiet one at 0.25 and a noisy one at 1.25."""
    x = float(x)
    return math.sin(2 * math.pi * x) + sine_sd(x) * noise(seed)


def sine_runs(configurations=24, device="cpu"):
    """One row per run, with 3 to 8 runs a configuration."""
    grid = np.linspace(0, 2, configurations)
    xs = [x for i, x in enumerate(grid) for _ in range(3 + i % 6)]
    rows = [[x, sine(x, seed)] for seed, x in enumerate(xs)]
    return torch.tensor(rows, dtype=torch.float64, device=device).split(1, dim=1)


def sine_model(device="cpu", **options):
    X, Y = sine_runs(device=device)
    return fit_model(HeteroscedasticGP(X, Y, bounds=SINE_BOUNDS, **options))


def column(*values, device="cpu"):
    return torch.tensor(values, dtype=torch.float64, device=device)[:, None]


def drive(optimizer, objective, runs):
    """Ask and tell; returns the runs."""
    asked = []
    for _ in range(runs):
        asked.append(run := optimizer.ask_run())
        optimizer.tell(run, objective(run.x, run.seed))
    return asked


def learning(x, seed, steps=100):
    """A curve towards `sine`, at a cost of (1 + x) seconds for 100 steps."""
    x, points = float(x), sorted({*range(10, steps, 10), steps})
    values = [(sine(x, seed) + 2) * (1 - math.exp(-t / 30)) - 2 for t in points]
    return Curve(points, values, (1 + x) * steps / 100)


def drive_curves(optimizer, learner, runs):
    """Ask and tell runs of the length asked for; returns them."""
    asked = []
    for _ in range(runs):
        asked.append(run := optimizer.ask_run())
        optimizer.tell(run, learner(run.x, run.seed, run.steps))
    return asked
