"""The supported algorithms, the parameters they take, and their SB3 arguments."""

from __future__ import annotations

import copy
import difflib
import inspect
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

import numpy as np
from gymnasium import Space
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from botorch_risk.core.errors import InputError, check_integer, check_number

_CLASSES = {"ppo": PPO, "a2c": A2C, "dqn": DQN, "sac": SAC, "td3": TD3}
ALGORITHMS = tuple(_CLASSES)

_SET_BY_TRAINER = ("policy", "env", "seed", "device", "_init_setup_model")
_COUNTS = ("net_width", "n_steps", "n_epochs", "batch_size", "train_freq")


@dataclass(frozen=True)
class GaussianNoise:
    """Action noise as a value, from which both the object and its source are made."""

    std: float
    shape: tuple[int, ...]

    def build(self) -> NormalActionNoise:
        return NormalActionNoise(np.zeros(self.shape), np.full(self.shape, self.std))


class Algorithm:
    """One SB3 algorithm, with what its constructor accepts.

    Args:
        name: One of `ALGORITHMS`, in any letter case.
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or name.lower() not in _CLASSES:
            raise InputError(
                f"Unknown algorithm {name!r}; choose from {', '.join(ALGORITHMS)}."
            )
        self.name = name.lower()
        self.cls: Any = _CLASSES[self.name]
        self.on_policy = issubclass(self.cls, OnPolicyAlgorithm)

    def __str__(self) -> str:
        return self.name.upper()

    def _annotations(self) -> dict[str, Any]:
        annotations = {
            name: parameter.annotation
            for name, parameter in inspect.signature(self.cls).parameters.items()
            if name not in _SET_BY_TRAINER
        }
        annotations["net_width"] = int
        if "action_noise" in annotations:
            annotations["action_noise_std"] = float
        return annotations

    def check_names(self, names: Iterable[str], fixed: Mapping[str, Any]) -> None:
        """Refuse names that the algorithm does not take, or that `fixed` settles."""
        known = self._annotations()
        for name in names:
            if name in _SET_BY_TRAINER:
                raise InputError(f"{name!r} is set by the trainer, not by a parameter.")
            if name == "n_envs":
                raise InputError("n_envs is an argument of the trainer, not of SB3.")
            if name not in known:
                close = difflib.get_close_matches(str(name), known, n=1)
                hint = f" Did you mean {close[0]!r}?" if close else ""
                raise InputError(
                    f"{self} has no parameter {name!r}.{hint} "
                    f"It takes {', '.join(sorted(known))}."
                )
            if (other := settled_by(name, fixed)) is not None:
                raise InputError(
                    f"{name!r} cannot be set, because the trainer holds "
                    f"{other!r} fixed."
                )

    def check_value(self, name: str, value: Any) -> Any:
        """Return `value` in Python's own types, unless `name` cannot take it.

        SB3 would notice most wrong types only at its first update.
        """
        if isinstance(value, np.generic):
            value = value.item()
        annotation = self._annotations()[name]
        is_union = get_origin(annotation) in (Union, UnionType)
        types = get_args(annotation) if is_union else (annotation,)
        kind = type(value)
        if kind in (bool, int, float, str, NoneType):
            valid = kind in types or (kind is int and float in types)
        else:
            valid = not set(types) <= {bool, int, float, str, NoneType}
        if not valid:
            expected = " or ".join(getattr(t, "__name__", str(t)) for t in types)
            raise InputError(f"{self}'s {name} must be {expected}, got {value!r}.")
        if kind is float and math.isnan(value):
            raise InputError(f"{self}'s {name} must not be NaN.")
        if name in _COUNTS and kind is int:
            check_integer(name, value)
        if name == "action_noise_std":
            check_number(name, value, minimum=0)
        return value

    def check(
        self, parameters: Mapping[str, Any], fixed: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Return `parameters` as a plain dict, if they are valid beside `fixed`."""
        if not isinstance(parameters, Mapping):
            raise InputError(
                f"Parameters must map names to values, got {parameters!r}."
            )
        self.check_names(parameters, fixed)
        checked = {
            name: self.check_value(name, value) for name, value in parameters.items()
        }
        for name in checked:
            others = {key: value for key, value in checked.items() if key != name}
            if (other := settled_by(name, others)) is not None:
                raise InputError(f"Give {name!r} or {other!r}, not both.")
        return checked

    def arguments(self, values: Mapping[str, Any], actions: Space) -> dict[str, Any]:
        """Turn checked parameter values into the constructor's keyword arguments."""
        arguments = dict(values)
        if "net_width" in arguments:
            arguments["policy_kwargs"] = {
                **(arguments.get("policy_kwargs") or {}),
                "net_arch": [arguments.pop("net_width")] * 2,
            }
        if "action_noise_std" in arguments:
            std = arguments.pop("action_noise_std")
            arguments["action_noise"] = GaussianNoise(std, actions.shape or ())
        return arguments

    def build(self, env: Any, arguments: Mapping[str, Any]) -> Any:
        """Make the SB3 model."""
        # SB3 writes into policy_kwargs, and noise objects carry state.
        arguments = copy.deepcopy(dict(arguments))
        if isinstance(arguments.get("action_noise"), GaussianNoise):
            arguments["action_noise"] = arguments["action_noise"].build()
        return self.cls(env=env, **arguments)

    def overshoots(self, arguments: Mapping[str, Any], steps: int) -> bool:
        """Whether SB3 may run past `steps` per environment to finish a rollout."""
        name = "n_steps" if self.on_policy else "train_freq"
        default = inspect.signature(self.cls).parameters[name].default
        period = arguments.get(name, default)
        return not isinstance(period, int) or steps % period != 0


def settled_by(name: str, values: Mapping[str, Any]) -> str | None:
    """The key of `values` that already decides the parameter `name`, if any."""
    rivals = {"action_noise_std": "action_noise", "action_noise": "action_noise_std"}
    for key in (name, rivals.get(name)):
        if key in values:
            return key
    policy_kwargs = values.get("policy_kwargs")
    if name == "net_width" and isinstance(policy_kwargs, Mapping):
        return "policy_kwargs" if "net_arch" in policy_kwargs else None
    return None
