"""A learner, its settings, and what a failed run counts as."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from benchmarks.live.settings import Setting, space_of
from botorch_risk import Space

# Studies train with seeds below this one, and are judged with seeds from it up.
_FRESH = 2**31


@dataclass(frozen=True)
class Learner:
    """Higher outcomes are better.

    Attributes:
        learn: Takes a seed and the settings that are not idle, by name, and returns
            ten evaluations, evenly spaced. They are NaN once the run has diverged.
        worst: The outcome that a diverged run counts as. No other run does worse.
    """

    name: str
    learn: Callable[..., np.ndarray]
    worst: float
    settings: tuple[Setting, ...]

    @cached_property
    def space(self) -> Space:
        return space_of(self.settings)

    def train(self, x: np.ndarray, seed: int) -> np.ndarray:
        """The curve of one run."""
        pairs = zip(self.settings, x.tolist(), strict=True)
        return self.learn(seed, **{s.name: s.value(c) for s, c in pairs if not s.idle})

    def curve(self, x: np.ndarray, repeat: int, replicate: int) -> np.ndarray:
        """A run in a study. In one repeat, all methods get the same seeds for `x`."""
        rng = np.random.default_rng([repeat, fingerprint(x), replicate])
        return self.train(x, int(rng.integers(_FRESH)))

    def outcomes(self, x: np.ndarray, runs: int, stream: int = 0) -> np.ndarray:
        """Outcomes on seeds that no study sees, with `worst` for diverged runs.

        Each configuration and each `stream` has seeds of its own, so that the errors
        of different estimates are independent.
        """
        rng = np.random.default_rng([fingerprint(x), stream])
        seeds = rng.integers(_FRESH, 2 * _FRESH, runs).tolist()
        return np.nan_to_num([self.train(x, s)[-1] for s in seeds], nan=self.worst)

    def parameters(self, x: np.ndarray) -> dict[str, float | str]:
        """A configuration by name."""
        return {
            s.name: s.labels[round(c)] if s.labels else s.value(c)
            for s, c in zip(self.settings, x.tolist(), strict=True)
        }


def fingerprint(x: np.ndarray) -> int:
    """A number that tells configurations apart."""
    coordinates = np.asarray(x, dtype=float) + 0.0  # Adding zero turns -0.0 into 0.0.
    return int.from_bytes(hashlib.blake2b(coordinates.tobytes()).digest()[:8])
