"""The parameters of an algorithm: its own, its policy's, and those that we add."""

from __future__ import annotations

import difflib
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from inspect import Parameter
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

import numpy as np
from gymnasium import Space
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from torch import nn

from botorch_risk.core.errors import InputError, check_integer, check_number
from botorch_risk.rl._algorithms import NOISES, SET_BY_TRAINER, Algorithm, Noise

SCHEDULE = "_schedule"
PLAIN = (bool, int, float, str, NoneType)
_ACTIVATIONS = {
    "tanh": nn.Tanh,
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "elu": nn.ELU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "mish": nn.Mish,
}
_COUNTS = (
    *("net_width", "net_depth", "frame_stack"),
    *("n_steps", "n_epochs", "batch_size", "train_freq"),
)
_NORMALIZE = (
    *("norm_obs", "norm_reward", "norm_obs_keys"),
    *("clip_obs", "clip_reward", "epsilon"),
)
_OF_TRAINER = ("n_envs", "env_kwargs", "wrappers", "vec_wrappers", "callback")
# The argument of SB3 that a parameter of ours gives a part of.
_PART_OF = {
    "net_width": "net_arch",
    "net_depth": "net_arch",
    "action_noise_std": "action_noise",
    "action_noise_type": "action_noise",
}


class Parameters:
    """Checks an algorithm's parameters, and turns them into what SB3 takes.

    Attributes:
        types: What each parameter may be, by name. Empty means anything.
        defaults: The value that a parameter has when it is not given, where known.
    """

    def __init__(self, algorithm: Algorithm) -> None:
        self.algorithm = algorithm
        taken = algorithm.policy_keywords | algorithm.keywords
        self.types = {name: _types(p.annotation) for name, p in taken.items()}
        self.defaults = {
            name: p.default for name, p in taken.items() if p.default is not p.empty
        }
        self._schedules = [
            name
            for name in algorithm.keywords
            if name == "learning_rate"  # A subclass may have no annotations.
            or Callable in (get_origin(t) or t for t in self.types[name])
        ]
        added: dict[str, Any] = {"normalize": False, "frame_stack": 1}
        added |= {name + SCHEDULE: "constant" for name in self._schedules}
        if "action_noise" in taken:
            added |= {"action_noise_std": 0.0, "action_noise_type": "normal"}
        if "net_arch" in taken:
            added |= {"net_width": 256 if "action_noise" in taken else 64}
            added |= {"net_depth": 2}
        self._added = {k: v for k, v in added.items() if k not in taken}
        self.types |= {name: (type(value),) for name, value in self._added.items()}
        self.defaults = flattened(self.defaults, self) | self._added
        for name, more in (("normalize", dict), ("activation_fn", str)):
            if self.types.get(name):
                self.types[name] += (more,)

    def check_names(self, names: Iterable[str], fixed: Mapping[str, Any]) -> None:
        """Refuse names that the algorithm does not take, or that `fixed` settles."""
        for name in names:
            if name in SET_BY_TRAINER:
                raise InputError(f"{name!r} is set by the trainer, not by a parameter.")
            if name in _OF_TRAINER:
                raise InputError(f"{name} is an argument of the trainer, not of SB3.")
            if name not in self.types:
                close = difflib.get_close_matches(str(name), self.types, n=1)
                hint = f" Did you mean {close[0]!r}?" if close else ""
                raise InputError(
                    f"{self.algorithm} has no parameter {name!r}.{hint} "
                    f"It takes {', '.join(sorted(self.types))}."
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
        types, kind = self.types[name], type(value)
        if kind in PLAIN:
            valid = kind in types or (kind is int and float in types)
        else:
            valid = not set(types) <= set(PLAIN)
        if types and not valid:
            expected = " or ".join(getattr(t, "__name__", str(t)) for t in types)
            raise InputError(
                f"{self.algorithm}'s {name} must be {expected}, got {value!r}."
            )
        if kind is float and math.isnan(value):
            raise InputError(f"{self.algorithm}'s {name} must not be NaN.")
        if name in _COUNTS and kind is int:
            check_integer(name, value)
        if name == "action_noise_std":
            check_number(name, value, minimum=0)
        if kind is str and value not in (words := self._words(name) or [value]):
            raise InputError(f"{name} is one of {', '.join(words)}, not {value!r}.")
        if (
            name == "normalize"
            and kind is not bool
            and not (kind is dict and value.keys() <= set(_NORMALIZE))
        ):
            raise InputError(
                "normalize is True, False or a dict with some of "
                f"{', '.join(_NORMALIZE)}; got {value!r}."
            )
        # JSON and YAML have no tuples.
        return tuple(value) if name == "train_freq" and kind is list else value

    def _words(self, name: str) -> list[str]:
        if name.endswith(SCHEDULE) and name in self._added:
            return ["constant", "linear"]
        if name == "activation_fn":
            return list(_ACTIVATIONS)
        return list(NOISES) if name == "action_noise_type" else []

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
        own, full = self.algorithm.keywords, self.defaults | dict(values)
        arguments = {name: value for name, value in values.items() if name in own}
        policy = {
            k: v for k, v in values.items() if k in self.algorithm.policy_keywords
        }
        if isinstance(policy.get("activation_fn"), str):
            policy["activation_fn"] = _ACTIVATIONS[policy["activation_fn"]]
        wholes = {_PART_OF.get(name) for name in values if name in self._added}
        if "net_arch" in wholes:
            policy["net_arch"] = [full["net_width"]] * full["net_depth"]
        if policy:
            arguments["policy_kwargs"] = {
                **(values.get("policy_kwargs") or {}),
                **policy,
            }
        if "action_noise" in wholes:
            kind, std = full["action_noise_type"], full["action_noise_std"]
            arguments["action_noise"] = Noise(kind, std, actions.shape or ())
        for name in self._schedules:
            if full[name + SCHEDULE] == "linear":
                start = check_number(f"With a linear schedule, {name}", full.get(name))
                arguments[name] = LinearSchedule(start, 0.0, 1.0)
        return arguments

    def vec_wrappers(self, values: Mapping[str, Any]) -> list[Callable[..., Any]]:
        """What normalises and stacks observations, in the order of RL Zoo."""
        full = self._added | {k: v for k, v in values.items() if k in self._added}
        wrappers: list[Callable[..., Any]] = []
        if (options := full.get("normalize", False)) is not False:
            options = {} if options is True else options
            gamma = {"gamma": values["gamma"]} if "gamma" in values else {}
            wrappers.append(partial(VecNormalize, **options, **gamma))
        if full.get("frame_stack", 1) > 1:
            wrappers.append(partial(VecFrameStack, n_stack=full["frame_stack"]))
        return wrappers


def _types(annotation: Any) -> tuple[Any, ...]:
    if annotation in (Parameter.empty, Any) or isinstance(annotation, str):
        return ()
    is_union = get_origin(annotation) in (Union, UnionType)
    return get_args(annotation) if is_union else (annotation,)


def settled_by(name: str, values: Mapping[str, Any]) -> str | None:
    """The key of `values` that already decides the parameter `name`, if any."""
    parts = [part for part, whole in _PART_OF.items() if whole == name]
    rivals = [name, _PART_OF.get(name, name), *parts]
    if found := [key for key in rivals if key in values]:
        return found[0]
    inner = values.get("policy_kwargs")
    if isinstance(inner, Mapping) and any(key in inner for key in rivals):
        return "policy_kwargs"
    return None


def layered(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """`upper`, and those values of `lower` that it leaves open."""
    return {k: v for k, v in lower.items() if not settled_by(k, upper)} | dict(upper)


def flattened(values: Mapping[str, Any], parameters: Parameters) -> dict[str, Any]:
    """The same settings, under the names and in the words that a search space uses."""
    flat = dict(values)
    if isinstance(flat.get("policy_kwargs"), Mapping):
        inner = dict(flat.pop("policy_kwargs"))
        for name in parameters.algorithm.policy_keywords:
            flat |= {name: inner.pop(name)} if name in inner else {}
        flat |= {"policy_kwargs": inner} if inner else {}
    if shape := net_shape(flat.get("net_arch")):
        del flat["net_arch"]
        flat |= shape
    for word, activation in _ACTIVATIONS.items():
        if flat.get("activation_fn") is activation:
            flat["activation_fn"] = word
    return flat


def net_shape(net_arch: Any) -> dict[str, int]:
    """The `net_width` and `net_depth` that give these layers, if any do."""
    if isinstance(net_arch, Mapping) and len(net_arch) == 2:
        actor, critic = net_arch.values()
        net_arch = actor if actor == critic else None
    if not (isinstance(net_arch, list) and net_arch and type(net_arch[0]) is int):
        return {}
    even = net_arch == net_arch[:1] * len(net_arch)
    return {"net_width": net_arch[0], "net_depth": len(net_arch)} if even else {}
