"""The mean return of a policy, on environments and seeds of its own."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import NormalizeObservation
from stable_baselines3.common.vec_env import (
    VecEnvWrapper,
    VecNormalize,
    sync_envs_normalization,
)

from botorch_risk.rl._environment import EnvSource, Wrap, layers, wrapped
from botorch_risk.rl._isolation import SEED_LIMIT, seeded
from botorch_risk.rl._learning import Copies

_DEFAULT_EPISODE_LIMIT = 10_000


def episode_seeds(seed: int, episodes: int) -> list[int]:
    """The seeds of the episodes on which a run is evaluated."""
    words = np.random.SeedSequence(seed).generate_state(episodes)
    return [int(word) | SEED_LIMIT for word in words]


class _Tally(gym.Wrapper):
    """Sums an episode's rewards, whatever the wrappers around it make of them."""

    total, over, resets = 0.0, False, 0

    def reset(self, **options: Any) -> Any:
        self.total, self.over, self.resets = 0.0, False, self.resets + 1
        return super().reset(**options)

    def step(self, action: Any) -> Any:
        result = _, reward, terminated, truncated, _ = super().step(action)
        self.total += float(np.asarray(reward).item())
        self.over = bool(terminated or truncated)
        return result


class _Episodes(Copies):
    """One episode for each of `seeds`, in lockstep. Finished copies stand still."""

    def __init__(self, envs: Sequence[gym.Env]) -> None:
        super().__init__(envs)
        self._tallies = [layers(env, _Tally)[0] for env in envs]
        self.seeds: Sequence[int] = ()

    def reset(self) -> Any:
        self._seen = []
        for env, tally, seed in zip(self.envs, self._tallies, self.seeds, strict=False):
            resets, (observation, _) = tally.resets, env.reset(seed=seed)
            if tally.resets == resets:  # A wrapper went on with a game that was cut.
                tally.reset(seed=seed)
                observation, _ = env.reset(seed=seed)
            self._seen.append(observation)
        self.playing = list(range(len(self.seeds)))
        self.returns = [0.0] * len(self.seeds)
        self._seen += self._seen[:1] * (self.num_envs - len(self.seeds))
        return _stack(self._seen)

    def step_wait(self) -> Any:
        rewards, dones = np.zeros(self.num_envs), np.zeros(self.num_envs, bool)
        infos: list[dict[str, Any]] = [{} for _ in self.envs]
        for i in list(self.playing):
            env, tally = self.envs[i], self._tallies[i]
            seen, rewards[i : i + 1], *ends, infos[i] = env.step(self.actions[i])
            self.returns[i], resets = tally.total, tally.resets
            if any(ends) and not tally.over:
                # A wrapper ended it. After a lost life, the game itself goes on.
                dones[i], infos[i]["terminal_observation"] = True, seen
                seen, _ = env.reset()
            if tally.over or tally.resets != resets:
                self.playing.remove(i)
            else:
                self._seen[i] = seen
        return _stack(self._seen), rewards, dones, infos

    def masks(self) -> np.ndarray:
        """The valid actions. An environment that stands still is not asked."""
        asked = self.env_method("action_masks", indices=self.playing)
        masks = dict(zip(self.playing, asked, strict=True))
        return np.stack([masks.get(i, asked[0]) for i in range(self.num_envs)])


@contextmanager
def evaluator(
    source: EnvSource,
    vec_wrappers: Sequence[Wrap],
    seeds: Sequence[int],
    copies: int,
    episode_limit: int | None,
    masked: bool,
) -> Iterator[Callable[[Any, Any], float]]:
    """Lends a function of a model and its training environments, for its mean return.

    It plays the same episodes at each call, and gives NaN if the policy diverged.

    Args:
        source: Makes the environments.
        vec_wrappers: Those around the training environments.
        seeds: One for each episode.
        copies: How many episodes to play at a time.
        episode_limit: The step at which an episode is cut. By default only an
            environment without a time limit is cut, with a warning.
        masked: Whether the model must be told which actions are valid.
    """
    limit = episode_limit or (
        math.inf if source.has_time_limit else _DEFAULT_EPISODE_LIMIT
    )

    def evaluate(model: Any, training: Any) -> float:
        # Greedy actions hide divergence: the argmax of NaNs is a valid action.
        if not all(weights.isfinite().all() for weights in model.policy.parameters()):
            return math.nan
        _freeze_statistics(training, outer)
        total = 0.0
        with seeded(seeds[0]):
            for start in range(0, len(seeds), episodes.num_envs):
                episodes.seeds = seeds[start : start + episodes.num_envs]
                total += _play(model, outer, limit, masked)
                if not math.isfinite(total):
                    return math.nan
                if episodes.playing and episode_limit is None:
                    warnings.warn(
                        "The environment has no time limit, so an evaluation episode "
                        f"was cut at {limit} steps. Set episode_limit to choose the "
                        "length.",
                        stacklevel=1,
                    )
        return total / len(seeds)

    with ExitStack() as stack:
        with seeded(seeds[0]):
            envs = stack.enter_context(source.open(min(copies, len(seeds)), _Tally))
            episodes = _Episodes(envs)
            outer = stack.enter_context(closing(wrapped(episodes, vec_wrappers)))
        yield evaluate


def _play(model: Any, envs: Any, limit: float, masked: bool) -> float:
    """The summed return of the episodes that `envs` is set to play."""
    episodes, batch, length = envs.unwrapped, envs.reset(), 0
    state, starts = None, np.ones(envs.num_envs, bool)
    while episodes.playing and length < limit:
        if _has_nan(batch):
            return math.nan
        masks = {"action_masks": episodes.masks()} if masked else {}
        actions, state = model.predict(batch, state, starts, True, **masks)
        if _has_nan(actions):
            return math.nan
        batch, _, starts, _ = envs.step(actions)
        length += 1
    return sum(episodes.returns)


def _freeze_statistics(training: Any, evaluation: Any) -> None:
    """Normalise as training does now. Gymnasium's wrappers follow the first copy."""
    sync_envs_normalization(training, evaluation)
    while isinstance(evaluation, VecEnvWrapper):
        if isinstance(evaluation, VecNormalize):
            evaluation.training = False
        evaluation = evaluation.venv
    trained = layers(training.unwrapped.envs[0], NormalizeObservation)
    for env in evaluation.envs:
        for own, other in zip(layers(env, NormalizeObservation), trained, strict=True):
            own.obs_rms, own.update_running_mean = other.obs_rms, False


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
