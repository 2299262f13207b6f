"""Finding an algorithm's class, and what its constructor and its policy's take."""

from __future__ import annotations

import copy
import importlib
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from inspect import Parameter
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.noise import (
    NormalActionNoise,
    OrnsteinUhlenbeckActionNoise,
)
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from botorch_risk.core.errors import InputError

ALGORITHMS = ("ppo", "a2c", "dqn", "sac", "td3", "ddpg")
_CONTRIB = ("TQC", "QRDQN", "TRPO", "RecurrentPPO", "MaskablePPO", "CrossQ", "ARS")
# The package and the class behind each name.
_KNOWN = {name: ("stable_baselines3", name.upper()) for name in ALGORITHMS} | {
    name.lower(): ("sb3_contrib", name) for name in _CONTRIB
}
_ZOO_NAMES = {"ppo_lstm": "recurrentppo"}

SET_BY_TRAINER = ("policy", "env", "seed", "device", "_init_setup_model")
_SET_BY_ALGORITHM = ("observation_space", "action_space", "lr_schedule", "use_sde")
NOISES = {
    "normal": NormalActionNoise,
    "ornstein-uhlenbeck": OrnsteinUhlenbeckActionNoise,
}


@dataclass(frozen=True)
class Noise:
    """Action noise as a value, from which both the object and its source are made."""

    kind: str
    std: float
    shape: tuple[int, ...]

    def build(self) -> Any:
        return NOISES[self.kind](np.zeros(self.shape), np.full(self.shape, self.std))


class Algorithm:
    """One SB3-style algorithm, with what its constructor accepts.

    Args:
        algo: A name, in any letter case, or a subclass of `BaseAlgorithm`.
        policy: The policy or its name, if it is not the algorithm's usual one.

    Attributes:
        family: The name of the nearest known class among its bases, or None.
        name: That name if the class is known itself, or else the class's own.
        keywords: What the constructor takes, less what the trainer sets.
        policy_keywords: What the policy takes besides, through `policy_kwargs`.
    """

    def __init__(self, algo: str | type[BaseAlgorithm], policy: Any = None) -> None:
        self.cls: Any = _class_of(algo)
        names = [_known_name(base) for base in self.cls.__mro__]
        self.family = next(filter(None, names), None)
        self.name = names[0] or self.cls.__name__
        self.on_policy = issubclass(self.cls, OnPolicyAlgorithm)
        self.keywords = _keywords(self.cls, SET_BY_TRAINER)
        if not isinstance(policy, type):
            usual = next(iter(self.cls.policy_aliases.values()), object)
            policy = self.cls.policy_aliases.get(str(policy), usual)
        taken = (*SET_BY_TRAINER, *_SET_BY_ALGORITHM, *self.keywords)
        self.policy_keywords = _keywords(policy, taken)
        self.masked = "action_masks" in inspect.signature(self.cls.predict).parameters

    def __str__(self) -> str:
        return self.cls.__name__

    def policy_like(self, name: str) -> str:
        """What this algorithm calls the policy that SB3 calls `name`."""
        recurrent = name.replace("Policy", "LstmPolicy")
        return recurrent if recurrent in self.cls.policy_aliases else name

    def build(self, env: Any, arguments: Mapping[str, Any]) -> Any:
        """Make the SB3 model."""
        # SB3 writes into policy_kwargs, and noise objects carry state.
        arguments = copy.deepcopy(dict(arguments))
        if isinstance(arguments.get("action_noise"), Noise):
            arguments["action_noise"] = arguments["action_noise"].build()
        return self.cls(env=env, **arguments)

    def overshoots(self, arguments: Mapping[str, Any], steps: int) -> bool:
        """Whether SB3 may run past `steps` per environment to finish a rollout."""
        name = "n_steps" if self.on_policy else "train_freq"
        default = getattr(self.keywords.get(name), "default", None)
        period = arguments.get(name, default)
        return not isinstance(period, int) or steps % period != 0


def _class_of(algo: Any) -> type[BaseAlgorithm]:
    if isinstance(algo, type) and issubclass(algo, BaseAlgorithm):
        return algo
    key = algo.lower() if isinstance(algo, str) else ""
    if (key := _ZOO_NAMES.get(key, key)) not in _KNOWN:
        raise InputError(
            f"Unknown algorithm {algo!r}; choose from {', '.join(_KNOWN)}, or give a "
            "subclass of SB3's BaseAlgorithm."
        )
    package, name = _KNOWN[key]
    try:
        return getattr(importlib.import_module(package), name)
    except ModuleNotFoundError as error:
        raise ImportError(f"{name} needs `pip install sb3-contrib`: {error}") from error


def _known_name(cls: type) -> str | None:
    name, package = cls.__name__.lower(), cls.__module__.partition(".")[0]
    return name if _KNOWN.get(name) == (package, cls.__name__) else None


def _keywords(cls: type, without: tuple[str, ...]) -> dict[str, Parameter]:
    """A constructor's arguments, with those that it hands on to its bases."""
    found: dict[str, Parameter] = {}
    for base in (base for base in cls.__mro__[:-1] if "__init__" in vars(base)):
        _, *given = inspect.signature(vars(base)["__init__"]).parameters.values()
        for p in given:
            if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY):
                found.setdefault(p.name, p)
        if not any(p.kind is p.VAR_KEYWORD for p in given):
            break
    return {name: p for name, p in found.items() if name not in without}
