"""Making environments from an id or a factory, and reading their spaces."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import FlattenObservation, TimeLimit
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.preprocessing import is_image_space

from botorch_risk.core.errors import InputError

# The smallest height and width that SB3's default convolutions accept.
_SMALLEST_IMAGE = 36


class EnvSource:
    """A checked, picklable way to make fresh copies of one environment.

    Args:
        env: A gymnasium id, or a function of no arguments that returns a new
            environment at each call.

    Attributes:
        flatten: Whether observations are flattened, because SB3 cannot read them.
        policy: The name of the SB3 policy that suits the observations.
        has_time_limit: Whether a `TimeLimit` wrapper ends every episode.
    """

    def __init__(self, env: str | Callable[[], gym.Env]) -> None:
        if not isinstance(env, str) and not callable(env):
            raise InputError(
                "env must be a gymnasium id or a function that returns a new "
                f"environment, got {env!r}."
            )
        self.given = env
        self._spec: EnvSpec | None = None
        with ExitStack() as stack:
            first = stack.enter_context(closing(self._probe()))
            if isinstance(env, str):
                # A worker process may lack an id that this process registered.
                spec = first.unwrapped.spec
                self._spec = gym.registry.get(spec.id) if spec else None
            else:
                second = stack.enter_context(closing(self._probe()))
                if second.unwrapped is first.unwrapped:
                    raise InputError(
                        "The factory returned the same environment twice. Training "
                        "and evaluation each need a new one."
                    )
            self.action_space = first.action_space
            self.flatten = _needs_flattening(first.observation_space)
            self.policy = _policy_for(first.observation_space, self.flatten)
            self.has_time_limit = is_wrapped(first, TimeLimit)
        if _has_offset(self.action_space):
            raise InputError(
                f"SB3 needs discrete actions to start at 0, got {self.action_space}."
            )

    @contextmanager
    def open(self, count: int) -> Iterator[list[gym.Env]]:
        """Make `count` new environments, and close each of them afterwards."""
        with ExitStack() as stack:
            envs = [stack.enter_context(closing(self._make())) for _ in range(count)]
            yield [FlattenObservation(env) for env in envs] if self.flatten else envs

    def _make(self) -> gym.Env:
        if isinstance(self.given, str):
            return gym.make(self._spec or self.given)
        return self.given()

    def _probe(self) -> gym.Env:
        try:
            env = self._make()
        except Exception as error:
            raise InputError(
                f"Cannot make the environment {self.given!r}: {error}"
            ) from error
        if not isinstance(env, gym.Env):
            if callable(close := getattr(env, "close", None)):
                close()
            raise InputError(
                f"The factory must return a single gymnasium.Env, got {env!r}."
            )
        return env


def _has_offset(space: gym.Space) -> bool:
    return bool(np.any(getattr(space, "start", 0)))


def _needs_flattening(space: gym.Space) -> bool:
    parts = space.spaces.values() if isinstance(space, spaces.Dict) else [space]
    return space.is_np_flattenable and any(
        isinstance(part, spaces.Dict | spaces.Tuple) or _has_offset(part)
        for part in parts
    )


def _policy_for(space: gym.Space, flatten: bool) -> str:
    if isinstance(space, spaces.Dict) and not flatten:
        return "MultiInputPolicy"
    # SB3 takes an image's shortest axis for its channels.
    if is_image_space(space) and sorted(space.shape or ())[1] >= _SMALLEST_IMAGE:
        return "CnnPolicy"
    return "MlpPolicy"
