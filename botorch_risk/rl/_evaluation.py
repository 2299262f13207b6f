"""The mean return of a policy, on environments and seeds of its own."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from stable_baselines3.common.policies import BasePolicy

from botorch_risk.rl._environment import EnvSource
from botorch_risk.rl._isolation import SEED_LIMIT, seeded

_MAX_ENVS = 10
_DEFAULT_EPISODE_LIMIT = 10_000


class Evaluator:
    """Plays the same seeded episodes at each call, several at a time.

    Args:
        source: Makes the environments.
        seed: The run's seed, from which the episodes' seeds derive.
        episodes: How many episodes to average.
        episode_limit: The step at which an episode is cut. By default only an
            environment without a time limit is cut, with a warning.
    """

    def __init__(
        self, source: EnvSource, seed: int, episodes: int, episode_limit: int | None
    ) -> None:
        words = np.random.SeedSequence(seed).generate_state(episodes)
        self._seeds = [int(word) | SEED_LIMIT for word in words]
        self._warn = episode_limit is None
        self._limit = episode_limit or (
            math.inf if source.has_time_limit else _DEFAULT_EPISODE_LIMIT
        )
        self._stack = ExitStack()
        with seeded(self._seeds[0]):
            count = min(episodes, _MAX_ENVS)
            self._envs = self._stack.enter_context(source.open(count))

    def close(self) -> None:
        self._stack.close()

    def __call__(self, policy: BasePolicy) -> float:
        """The mean return of the deterministic policy, or NaN if it diverged."""
        # Greedy actions hide divergence: the argmax of NaNs is a valid action.
        if not all(weights.isfinite().all() for weights in policy.parameters()):
            return math.nan
        width = len(self._envs)
        with seeded(self._seeds[0]):
            total = sum(
                self._play(policy, self._seeds[start : start + width])
                for start in range(0, len(self._seeds), width)
            )
        return total / len(self._seeds) if math.isfinite(total) else math.nan

    def _play(self, policy: BasePolicy, seeds: Sequence[int]) -> float:
        """The summed return of one episode for each seed, played in lockstep."""
        playing = [
            (env, env.reset(seed=seed)[0])
            for env, seed in zip(self._envs, seeds, strict=False)
        ]
        total, length = 0.0, 0
        while playing and length < self._limit:
            batch = _stack([observation for _, observation in playing])
            if _has_nan(batch):
                return math.nan
            actions, _ = policy.predict(batch, deterministic=True)
            if _has_nan(actions):
                return math.nan
            stepped, playing = playing, []
            for (env, _), action in zip(stepped, actions, strict=True):
                observation, reward, terminated, truncated, _ = env.step(action)
                total += float(np.asarray(reward).item())
                if not (terminated or truncated):
                    playing.append((env, observation))
            length += 1
        if playing and self._warn:
            warnings.warn(
                "The environment has no time limit, so an evaluation episode was "
                f"cut at {length} steps. Set episode_limit to choose the length.",
                stacklevel=1,
            )
        return total


def _stack(observations: Sequence[Any]) -> Any:
    if isinstance(observations[0], dict):
        return {
            key: np.array([observation[key] for observation in observations])
            for key in observations[0]
        }
    return np.array(observations)


def _has_nan(batch: Any) -> bool:
    arrays = batch.values() if isinstance(batch, dict) else [batch]
    return any(np.isnan(array).any() for array in arrays)
