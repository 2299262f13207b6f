"""Python source that builds and trains one SB3 model."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.utils import (
    ConstantSchedule,
    LinearSchedule,
    set_random_seed,
)

from botorch_risk.rl._algorithms import NOISES, Algorithm, Noise
from botorch_risk.rl._environment import EnvSource, Wrap
from botorch_risk.rl._isolation import first_env_seed
from botorch_risk.rl._names import home_of


class _Writer:
    """Writes values as expressions, and collects the lines that they need."""

    def __init__(self) -> None:
        self.imports: set[str] = set()
        self.undefined: list[str] = []
        self._names: dict[str, Any] = dict.fromkeys(("env", "model", "np"))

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
        if kind is Noise:
            self.imports.add("import numpy as np")
            return (
                f"{self.write(NOISES[value.kind], label)}(np.zeros({value.shape}), "
                f"np.full({value.shape}, {value.std!r}))"
            )
        if kind in (ConstantSchedule, LinearSchedule):
            return repr(value).replace(kind.__name__, self.write(kind, label))
        if kind is functools.partial:
            self.imports.add("import functools")
            parts = [self.write(item, label) for item in (value.func, *value.args)]
            parts += [f"{k}={self.write(v, k)}" for k, v in value.keywords.items()]
            return f"functools.partial({', '.join(parts)})"
        return self._reference(value, label)

    def call(self, function: Any, label: str, *first: str) -> str:
        """An expression that calls `function` on the expressions `first`."""
        parts = list(first)
        if type(function) is functools.partial and not function.args:
            parts += [f"{k}={self.write(v, k)}" for k, v in function.keywords.items()]
            function = function.func
        return f"{self.write(function, label)}({', '.join(parts)})"

    def _reference(self, value: Any, label: str) -> str:
        if module := home_of(value):
            name = value.__name__
            if module == "__main__":
                self.undefined.append(name)
                return name
            if self._names.setdefault(name, value) is value:
                self.imports.add(f"from {module} import {name}")
                return name
            self.imports.add(f"import {module}")
            return f"{module}.{name}"
        name = label if label.isidentifier() else "value"
        while name in (*self.undefined, *self._names):
            name += "_"
        self.undefined.append(name)
        return name


def _write_env(writer: _Writer, source: EnvSource, n_envs: int, seed: int) -> list[str]:
    lines = []
    if not isinstance(source.given, str) or source.wrappers:
        # The user's code may draw random numbers before the model seeds them.
        lines.append(f"{writer.write(set_random_seed, '')}({seed})")
    parts = [writer.write(source.given, "make_env"), f"n_envs={n_envs}"]
    if source.keywords:
        parts.append(f"env_kwargs={writer.write(dict(source.keywords), 'env_kwargs')}")
    wrapping = "env"
    for wrapper in source.all_wrappers:
        wrapping = writer.call(wrapper, "wrapper", wrapping)
    if wrapping != "env":
        parts.append(f"wrapper_class=lambda env: {wrapping}")
    return [*lines, f"env = {writer.write(make_vec_env, '')}({', '.join(parts)})"]


def _write_learning(
    writer: _Writer, callbacks: Sequence[Any], steps: int, overshoots: bool
) -> list[str]:
    lines = []
    parts = [
        (writer.call if callable(c) else writer.write)(c, "callback") for c in callbacks
    ]
    if overshoots:
        lines.append("# The lambda stops SB3 from finishing a rollout past the budget.")
        stop = f"lambda *_: model.num_timesteps <= {steps}"
        parts.append(writer.call(ConvertCallback, "", stop))
    option = f", callback=[{', '.join(parts)}]" if parts else ""
    return [*lines, f"model.learn({steps}{option})"]


def write_snippet(
    algorithm: Algorithm,
    source: EnvSource,
    vec_wrappers: Sequence[Wrap],
    arguments: Mapping[str, Any],
    callbacks: Sequence[Any],
    imports: Sequence[str],
    steps: int,
    n_envs: int,
) -> str:
    """Source that leaves the trained model in a variable named `model`."""
    writer = _Writer()
    writer.imports |= {f"import {module}" for module in imports}
    cls = writer.write(algorithm.cls, "algorithm")
    body = _write_env(writer, source, n_envs, arguments["seed"])
    body += [f"env = {writer.call(w, 'vec_wrapper', 'env')}" for w in vec_wrappers]

    keywords = dict(arguments)
    policy = writer.write(keywords.pop("policy"), "policy")
    body += [f"model = {cls}(", f"    {policy},", "    env,"]
    body += [f"    {k}={writer.write(v, k)}," for k, v in keywords.items()]
    body.append(")")
    if n_envs > 1:
        body.append(f"env.seed({first_env_seed(arguments['seed'], n_envs)})")
    overshoots = algorithm.overshoots(arguments, steps // n_envs)
    body += _write_learning(writer, callbacks, steps, overshoots)

    head = sorted(writer.imports, key=lambda line: (line.startswith("from"), line))
    if writer.undefined:
        names = ", ".join(dict.fromkeys(writer.undefined))
        body.insert(0, f"# Define as for the trainer: {names}")
    return "\n".join([*head, "", *body, ""])
