"""Training a model for an exact number of steps, and recording its curve."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from typing import Any

import gymnasium as gym
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import BasePolicy


class _Finished(Exception):
    """Ends `learn` from inside a rollout."""


class Watched(gym.Wrapper):
    """An environment that reports how many steps it has taken before each new one.

    SB3's callbacks fire between a step and the update that it triggers. Just
    before the next step, every update that is due has been made.
    """

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.before_step: Callable[[int], None] = lambda taken: None
        self._taken = 0

    def step(self, action: Any) -> Any:
        self.before_step(self._taken)
        self._taken += 1
        return self.env.step(action)


def learn(
    model: BaseAlgorithm,
    env: Watched,
    evaluate: Callable[[BasePolicy], float],
    points: Collection[int],
    full_steps: int,
) -> dict[int, float]:
    """Train up to the last of `points`, or until an evaluation gives NaN.

    Args:
        model: A new model on `env`.
        env: The training environment.
        evaluate: Scores a policy.
        points: The step counts at which to evaluate.
        full_steps: The length to which SB3 scales its schedules.

    Returns:
        The score at each point reached, in order.
    """
    scores: dict[int, float] = {}
    last = max(points)

    def visit(taken: int) -> None:
        if taken in points:
            scores[taken] = evaluate(model.policy)
            if taken == last or math.isnan(scores[taken]):
                raise _Finished

    env.before_step = visit
    if not model.verbose and model.tensorboard_log is None:
        # SB3's own silent logger leaves a temporary directory behind each run.
        model.set_logger(Logger(None, []))
    with suppress(_Finished), ExitStack() as stack:
        stack.callback(_release, model, env)
        model.learn(full_steps)
        visit(model.num_timesteps)
    return scores


def _release(model: BaseAlgorithm, env: Watched) -> None:
    # Break the cycle, so that the replay buffer is freed with the model.
    env.before_step = lambda taken: None
    with suppress(AttributeError):  # `learn` failed before it made a logger
        model.logger.close()
