"""Training a model for an exact number of steps, and recording its curve."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial

import gymnasium as gym
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import DummyVecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn


class _Finished(Exception):
    """Ends `learn` from inside a rollout."""


class TrainingEnvs(DummyVecEnv):
    """Environments side by side, with a hook that runs before each step.

    SB3's callbacks fire between a step and the update that it triggers. Just
    before the next step, every update that is due has been made.
    """

    def __init__(self, envs: Sequence[gym.Env]) -> None:
        super().__init__([partial(_monitored, env) for env in envs])
        self.before_step: Callable[[], None] | None = None

    def step_wait(self) -> VecEnvStepReturn:
        if self.before_step is not None:
            self.before_step()
        return super().step_wait()


def _monitored(env: gym.Env) -> gym.Env:
    return env if is_wrapped(env, Monitor) else Monitor(env)


def learn(
    model: BaseAlgorithm,
    envs: TrainingEnvs,
    evaluate: Callable[[BasePolicy], float],
    points: Collection[int],
    full_steps: int,
) -> dict[int, float]:
    """Train up to the last of `points`, or until an evaluation gives NaN.

    Args:
        model: A new model on `envs`.
        envs: The training environments.
        evaluate: Scores a policy.
        points: The step counts at which to evaluate, multiples of `envs.num_envs`.
        full_steps: The length to which SB3 scales its schedules.

    Returns:
        The value at each point reached, in order.
    """
    values: dict[int, float] = {}
    last = max(points)

    def visit() -> None:
        if (taken := model.num_timesteps) in points:
            values[taken] = evaluate(model.policy)
            if taken == last or math.isnan(values[taken]):
                raise _Finished

    if not model.verbose and model.tensorboard_log is None:
        # SB3's own silent logger leaves a temporary directory behind each run.
        model.set_logger(Logger(None, []))
    envs.before_step = visit
    try:
        with suppress(_Finished):
            model.learn(full_steps)
            visit()
    finally:
        # Break the cycle, so that the replay buffer is freed at once.
        envs.before_step = None
        if hasattr(model, "logger"):
            model.logger.close()
    return values
