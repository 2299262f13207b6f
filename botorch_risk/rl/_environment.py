"""Making environments from an id or a factory, and reading their spaces."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import FlattenObservation, NormalizeReward, TimeLimit
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.preprocessing import is_image_space

from botorch_risk.core.errors import InputError
from botorch_risk.core.fingerprint import fingerprint

Env: TypeAlias = str | Callable[..., gym.Env]
Wrap: TypeAlias = Callable[[Any], Any]

# The smallest height and width that SB3's default convolutions accept.
_SMALLEST_IMAGE = 36
# A copy of one of these is a few numbers, where another's may be a simulator.
_TOYS = ("gymnasium.envs.classic_control.", "gymnasium.envs.toy_text.")


class EnvSource:
    """A picklable way to make fresh copies of one environment.

    Args:
        env: A gymnasium id, or a function that returns a new environment at each call.
        keywords: For `gym.make` or that function.
        wrappers: Applied in turn to each copy.

    Attributes:
        flatten: Whether observations are flattened, because SB3 cannot read them.
        policy: The name of the SB3 policy that suits the observations.
        has_time_limit: Whether a `TimeLimit` wrapper ends every episode.
        is_toy: Whether it is one of gymnasium's own that cost nothing to open.
        registration: The code and arguments behind an id that is not gymnasium's own.
    """

    def __init__(
        self, env: Env, keywords: Mapping[str, Any], wrappers: Sequence[Wrap]
    ) -> None:
        if not isinstance(env, str) and not callable(env):
            raise InputError(
                "env must be a gymnasium id or a function that returns a new "
                f"environment, got {env!r}."
            )
        self.given, self.keywords, self.wrappers = env, keywords, wrappers
        self.flatten = self.is_toy = False
        self.registration: list[str] = []
        self._spec: EnvSpec | None = None

    @property
    def all_wrappers(self) -> list[Wrap]:
        return [*self.wrappers, *[FlattenObservation] * self.flatten]

    @contextmanager
    def probe(self) -> Iterator[gym.Env]:
        """Check the environment and set the attributes, then lend a copy."""
        with ExitStack() as stack:
            first = stack.enter_context(closing(self._try_making()))
            if isinstance(self.given, str):
                # A worker process may lack an id that this process registered.
                spec = first.unwrapped.spec
                self._spec = gym.registry.get(spec.id) if spec else None
                kind = type(first.unwrapped)
                self.is_toy = kind.__module__.startswith(_TOYS)
                if spec and not kind.__module__.startswith("gymnasium."):
                    limit = getattr(self._spec, "max_episode_steps", None)
                    self.registration = fingerprint((kind, spec.kwargs, limit), True)
            else:
                second = stack.enter_context(closing(self._try_making()))
                if second.unwrapped is first.unwrapped:
                    raise InputError(
                        "The factory returned the same environment twice. Training "
                        "and evaluation each need a new one."
                    )
            self.action_space = first.action_space
            if _has_offset(self.action_space):
                raise InputError(
                    f"SB3 needs discrete actions to start at 0: {self.action_space}."
                )
            self.flatten = _needs_flattening(first.observation_space)
            self.policy = _policy_for(first.observation_space, self.flatten)
            self.has_time_limit = is_wrapped(first, TimeLimit)
            yield FlattenObservation(first) if self.flatten else first

    @contextmanager
    def open(self, count: int, meter: Wrap) -> Iterator[list[gym.Env]]:
        """Make `count` new environments, and close each of them afterwards.

        `meter` wraps each where its true rewards pass: under `wrappers`, and under any
        normalising of rewards.
        """
        with ExitStack() as stack:
            yield [
                stack.enter_context(closing(self._make(meter))) for _ in range(count)
            ]

    def _make(self, meter: Wrap) -> gym.Env:
        if isinstance(self.given, str):
            env = gym.make(self._spec or self.given, **self.keywords)
        else:
            env = self.given(**self.keywords)
        with ExitStack() as undo:
            undo.callback(getattr(env, "close", lambda: None))
            if not isinstance(env, gym.Env):
                raise InputError(
                    f"The factory must return a single gymnasium.Env, got {env!r}. In "
                    "place of a VecEnv, give the trainer n_envs, normalize, "
                    "frame_stack or vec_wrappers."
                )
            if scalers := layers(env, NormalizeReward):
                scalers[-1].env = meter(scalers[-1].env)
            else:
                env = meter(env)
            env = wrapped(env, self.all_wrappers)
            undo.pop_all()
        return env

    def _try_making(self) -> gym.Env:
        try:
            return self._make(gym.Wrapper)
        except Exception as error:
            raise InputError(
                f"Cannot make the environment {self.given!r}: {error}"
            ) from error


def by_task(env: Any) -> dict[Any, Any]:
    """Each environment by the name of its task, or a single one under None."""
    if not isinstance(env, list | tuple | Mapping):
        return {None: env}
    if not env or not all(isinstance(n, str) for n in env) or len(set(env)) < len(env):
        raise InputError(
            "Several environments are a list of different gymnasium ids, or a dict of "
            f"ids or functions by name; got {env!r}."
        )
    return dict(env) if isinstance(env, Mapping) else {name: name for name in env}


def listed(given: Any) -> list[Any]:
    """None, one or several, as a list."""
    if isinstance(given, list | tuple):
        return list(given)
    return [] if given is None else [given]


def wrapped(env: Any, wrappers: Sequence[Wrap]) -> Any:
    """`env` inside each of the wrappers in turn."""
    for wrap in wrappers:
        if not hasattr(env := wrap(env), "step"):
            raise InputError(f"The wrapper {wrap!r} returned {env!r}.")
    return env


def layers(env: Any, kind: type) -> list[Any]:
    """The wrappers of one kind around an environment, the outermost first."""
    found = []
    while isinstance(env, gym.Wrapper):
        found += [env] * isinstance(env, kind)
        env = env.env
    return found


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
