"""Training a model for an exact number of steps, and recording its curve."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import gymnasium as gym
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from botorch_risk.core.errors import InputError


class _Finished(Exception):
    """Ends `learn` from inside a rollout."""


class Copies(DummyVecEnv):
    """Environments side by side, which whoever opened them will close."""

    def __init__(self, envs: Sequence[gym.Env]) -> None:
        super().__init__([partial(envs.__getitem__, i) for i in range(len(envs))])

    def close(self) -> None:
        pass


class TrainingEnvs(Copies):
    """With a hook that runs before each step.

    SB3's callbacks fire between a step and the update that it triggers. Just
    before the next step, every update that is due has been made.
    """

    before_step: Callable[[], None] | None = None

    def step_wait(self) -> VecEnvStepReturn:
        if self.before_step is not None:
            self.before_step()
        return super().step_wait()


def monitored(env: gym.Env) -> gym.Env:
    """With the records of episodes that SB3's logs and callbacks read."""
    return env if is_wrapped(env, Monitor) else Monitor(env)


def new_callbacks(given: Sequence[Any]) -> CallbackList:
    """Callbacks for one run, since they keep state: copies, or what factories make."""
    made = []
    for item in given:
        try:
            made.append(item() if callable(item) else copy.deepcopy(item))
            if not isinstance(made[-1], BaseCallback):
                raise TypeError(f"it gives a {type(made[-1]).__name__}")
        except TypeError as error:
            raise InputError(
                "A callback is an SB3 BaseCallback that can be copied, or a function "
                f"of no arguments that returns one. {item!r} is not: {error}"
            ) from error
    return CallbackList(made)


def learn(
    model: BaseAlgorithm,
    envs: TrainingEnvs,
    evaluate: Callable[[], float],
    points: Collection[int],
    full_steps: int,
    callbacks: CallbackList,
    should_stop: Callable[[float, float], bool] | None,
) -> tuple[dict[int, float], bool]:
    """Train up to the last of `points`, or until a callback ends training.

    Args:
        model: A new model on `envs`.
        envs: The training environments.
        evaluate: Scores the model as it is.
        points: The step counts at which to evaluate, multiples of `envs.num_envs`.
        full_steps: The length to which SB3 scales its schedules.
        callbacks: The user's.
        should_stop: Asked at each point.

    Returns:
        The value at each point reached, in order, and whether the run finished:
        it neither diverged nor was stopped by `should_stop`.
    """
    values: dict[int, float] = {}
    ahead = sorted(points, reverse=True)

    def record(step: int) -> bool:
        """Evaluate, and say whether there is no use in going on."""
        values[step] = value = evaluate()
        return bool(should_stop and should_stop(step, value)) or math.isnan(value)

    def visit() -> None:
        if model.num_timesteps < ahead[-1]:
            return
        while ahead and ahead[-1] <= model.num_timesteps:  # ARS counts in leaps.
            step = ahead.pop()
        if record(step) or not ahead:
            raise _Finished

    if not model.verbose and model.tensorboard_log is None:
        # SB3's own silent logger leaves a temporary directory behind each run.
        model.set_logger(Logger(None, []))
    envs.before_step = visit
    try:
        try:
            model.learn(full_steps, callback=callbacks)
        except _Finished:
            callbacks.on_training_end()
        else:
            record(min(model.num_timesteps, ahead[0]))
            ahead.clear()
    finally:
        # Break the cycles, so that the model and its buffers are freed at once.
        envs.before_step = None
        callbacks.locals.clear()
        for name in ("replay_buffer", "rollout_buffer"):
            vars(model).pop(name, None)
        if hasattr(model, "logger"):
            model.logger.close()
    return values, not (ahead or math.isnan(values[max(values)]))
