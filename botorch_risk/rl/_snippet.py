"""Python source that builds and trains one SB3 model."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from stable_baselines3.common.utils import ConstantSchedule, LinearSchedule

from botorch_risk.rl._algorithms import Algorithm, GaussianNoise
from botorch_risk.rl._environment import EnvSource
from botorch_risk.rl._isolation import first_env_seed


class _Writer:
    """Writes values as expressions, and collects the lines that they need."""

    def __init__(self) -> None:
        self.imports: set[str] = set()
        self.undefined: list[str] = []

    def write(self, value: Any, label: str) -> str:
        """An expression for `value`, or the name `label` if it has none."""
        if isinstance(value, np.generic):
            value = value.item()
        kind = type(value)
        if kind is float and not math.isfinite(value):
            return f"float({str(value)!r})"
        if value is None or kind in (bool, int, float, str):
            return repr(value)
        if kind in (list, tuple):
            items = ", ".join(self.write(item, label) for item in value)
            comma = "," if len(value) == 1 else ""
            return f"[{items}]" if kind is list else f"({items}{comma})"
        if kind is dict:
            pairs = (
                f"{self.write(key, label)}: {self.write(item, str(key))}"
                for key, item in value.items()
            )
            return f"{{{', '.join(pairs)}}}"
        if kind is GaussianNoise:
            self.imports |= {
                "import numpy as np",
                "from stable_baselines3.common.noise import NormalActionNoise",
            }
            return (
                f"NormalActionNoise(np.zeros({value.shape}), "
                f"np.full({value.shape}, {value.std!r}))"
            )
        if kind in (ConstantSchedule, LinearSchedule):
            self.imports.add(f"from {kind.__module__} import {kind.__name__}")
            return repr(value)
        if kind is functools.partial:
            self.imports.add("import functools")
            parts = [self.write(item, label) for item in (value.func, *value.args)]
            parts += [f"{k}={self.write(v, k)}" for k, v in value.keywords.items()]
            return f"functools.partial({', '.join(parts)})"
        return self._reference(value, label)

    def _reference(self, value: Any, label: str) -> str:
        module = getattr(value, "__module__", "")
        name = getattr(value, "__name__", "")
        if getattr(sys.modules.get(module), name, None) is value:
            if module == "__main__":
                self.undefined.append(name)
                return name
            self.imports.add(f"import {module}")
            return f"{module}.{name}"
        name = label if label.isidentifier() else "value"
        while name in self.undefined:
            name += "_"
        self.undefined.append(name)
        return name


def _write_env(writer: _Writer, source: EnvSource, n_envs: int, seed: int) -> list[str]:
    lines = []
    if not isinstance(source.given, str):
        # A factory may draw random numbers before the model seeds them.
        writer.imports.add("from stable_baselines3.common.utils import set_random_seed")
        lines.append(f"set_random_seed({seed})")
    env = writer.write(source.given, "make_env")
    wrapper = "FlattenObservation"
    if source.flatten:
        writer.imports.add(f"from gymnasium.wrappers import {wrapper}")
    if n_envs > 1:
        writer.imports.add("from stable_baselines3.common.env_util import make_vec_env")
        option = f", wrapper_class={wrapper}" if source.flatten else ""
        return [*lines, f"env = make_vec_env({env}, n_envs={n_envs}{option})"]
    if isinstance(source.given, str):
        writer.imports.add("import gymnasium as gym")
        made = f"gym.make({env})"
    else:
        made = f"{env}()"
    return [*lines, f"env = {wrapper}({made})" if source.flatten else f"env = {made}"]


def write_snippet(
    algorithm: Algorithm,
    source: EnvSource,
    arguments: Mapping[str, Any],
    steps: int,
    n_envs: int,
) -> str:
    """Source that leaves the trained model in a variable named `model`."""
    writer = _Writer()
    writer.imports.add(f"from stable_baselines3 import {algorithm}")
    body = _write_env(writer, source, n_envs, arguments["seed"])

    keywords = dict(arguments)
    policy = writer.write(keywords.pop("policy"), "policy")
    body += [f"model = {algorithm}(", f"    {policy},", "    env,"]
    body += [f"    {k}={writer.write(v, k)}," for k, v in keywords.items()]
    body.append(")")
    if n_envs > 1:
        body.append(f"env.seed({first_env_seed(arguments['seed'], n_envs)})")
    if algorithm.overshoots(arguments, steps // n_envs):
        body += [
            "# The callback stops SB3 from finishing a rollout past the budget.",
            f"model.learn({steps}, callback=lambda *_: model.num_timesteps <= {steps})",
        ]
    else:
        body.append(f"model.learn({steps})")

    head = sorted(writer.imports, key=lambda line: (line.startswith("from"), line))
    if writer.undefined:
        names = ", ".join(dict.fromkeys(writer.undefined))
        body.insert(0, f"# Define as for the trainer: {names}")
    return "\n".join([*head, "", *body, ""])
