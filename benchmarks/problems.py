"""Synthetic problems whose noise depends on the configuration."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from botorch.test_functions import Branin, Hartmann
from scipy.optimize import differential_evolution
from scipy.special import expit, ndtri

from botorch_risk import RiskMeasure, Space

_LEVELS = (np.arange(2000) + 0.5) / 2000
_BRANIN, _HARTMANN = Branin(negate=True), Hartmann(6, negate=True)


@dataclass(frozen=True)
class Problem:
    """`quantile(x, u)` is the outcome at x of a run whose luck is u, in (0, 1)."""

    name: str
    space: Space
    quantile: Callable[[np.ndarray, np.ndarray], np.ndarray]
    failure_value = None

    def run(self, x: np.ndarray, repeat: int, replicate: int) -> float:
        rng = np.random.default_rng([repeat, zlib.crc32(x.tobytes()), replicate])
        return self.quantile(x, rng.random(1)).item()

    def outcomes(self, x: np.ndarray) -> np.ndarray:
        return self.quantile(x, _LEVELS)

    def best_and_median(self, risk: RiskMeasure) -> tuple[float, float]:
        X = self.space.sample(2048, seed=0).numpy()
        scores = np.array([risk.score(self.outcomes(x)) for x in X])
        search = differential_evolution(
            lambda x: -risk.score(self.outcomes(x)),
            self.space.bounds.T.tolist(),
            strategy="rand1bin",
            init=X[scores.argsort()[-48:]],
            integrality=self.space.discrete.tolist(),
            maxiter=200,
            tol=1e-4,
            rng=0,
        )
        return -search.fun, float(np.median(scores))


def _sine(x: np.ndarray, u: np.ndarray) -> np.ndarray:
    return np.sin(2 * np.pi * x[0]) + (0.1 + expit(30 * (x[0] - 1))) * ndtri(u)


def _branin(x: np.ndarray, u: np.ndarray) -> np.ndarray:
    sd = (0.2 + expit(2 * (x[0] - 3.2))) * (0.2 + expit(2 * x[1]))
    return _BRANIN(torch.tensor(x)).item() + sd * ndtri(u)


def _hartmann(x: np.ndarray, u: np.ndarray) -> np.ndarray:
    """The highest peak has x[1] = 0.15 and is noisy; the second, at 0.88, is quiet."""
    sd = 0.1 + 0.8 * expit(12 * (0.5 - x[1]))
    return _HARTMANN(torch.tensor(x)).item() + sd * ndtri(u)


def _collapse(x: np.ndarray, u: np.ndarray) -> np.ndarray:
    """A higher rate scores more when it works, and more often collapses to zero."""
    rate, decay, _unused, depth, label = x
    label = round(label)
    height = (3.0, 3.6, 2.4)[label] * np.exp(
        -3 * (rate - 0.8) ** 2 - 4 * (decay - 0.3) ** 2 - 0.04 * (depth - 5) ** 2
    )
    chance = 0.6 * expit(14 * (rate - (0.85, 0.5, 1.0)[label]) + 0.3 * (depth - 5))
    luck = ((u - chance) / (1 - chance)).clip(1e-9, 1 - 1e-9)
    return np.where(u < chance, 0.0, height + 0.15 * ndtri(luck))


# Sine and Branin are from Makarova, Usmanova, Bogunovic and Krause (2021).
PROBLEMS = [
    Problem("sine", Space([[0], [2]]), _sine),
    Problem("branin", Space([[-5, 0], [10, 15]]), _branin),
    Problem("hartmann6", Space([[0] * 6, [1] * 6]), _hartmann),
    Problem(
        "collapse",
        Space([[0, 0, 0, 1, 0], [1, 1, 1, 8, 2]], steps={3: 1}, categorical=[4]),
        _collapse,
    ),
]
