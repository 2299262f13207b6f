"""One learner on variants of its task, whose outcomes have different units."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from benchmarks.live.learner import Learner


@dataclass(frozen=True)
class Variant:
    """Keywords of the learner, and the outcome as `offset + factor` times its own."""

    keywords: dict[str, float]
    factor: float = 1.0
    offset: float = 0.0


def _learn(
    learner: Learner, variant: Variant, number: int, seed: int, **settings: float
) -> np.ndarray:
    # Variants have separate luck, as different environments would.
    seed = (seed + number * 0x9E3779B9) % 2**32
    curve = learner.learn(seed, **settings, **variant.keywords)
    return variant.offset + variant.factor * np.nan_to_num(curve, nan=learner.worst)


class Variants:
    """Like a `Learner` whose runs take turns on the variants, and are standardised.

    Attributes:
        members: The learner on each variant. Its diverged runs give the worst outcome.
    """

    worst = None

    def __init__(
        self, name: str, learner: Learner, variants: dict[str, Variant]
    ) -> None:
        self.name, self.settings, self.space = name, learner.settings, learner.space
        self.members = {
            name: replace(learner, learn=partial(_learn, learner, variant, number))
            for number, (name, variant) in enumerate(variants.items())
        }

    @cached_property
    def scales(self) -> dict[str, tuple[float, float]]:
        """Each variant's mean and standard deviation over 512 Sobol configurations."""
        X = self.space.sample(512, seed=0).numpy()
        return {
            name: (outcomes.mean(), outcomes.std())
            for name, member in self.members.items()
            for outcomes in [np.array([member.outcomes(x, 1) for x in X])]
        }

    def outcomes(self, x: np.ndarray, runs: int, stream: int = 0) -> np.ndarray:
        """At least `runs` outcomes: as many on each variant, one after the other."""
        each = math.ceil(runs / len(self.members))
        return np.concatenate(
            [
                (self.members[name].outcomes(x, each, stream) - centre) / unit
                for name, (centre, unit) in self.scales.items()
            ]
        )
