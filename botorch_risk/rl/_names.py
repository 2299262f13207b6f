"""Classes and modules by their dotted names."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from botorch_risk.core.errors import InputError

# Importing runs code, so a name in a file reaches only these and the user's imports.
_TRUSTED = (
    "gymnasium.wrappers",
    "rl_zoo3.callbacks",
    "rl_zoo3.wrappers",
    "sb3_contrib",
    "stable_baselines3",
)


def import_modules(names: str | Iterable[str]) -> tuple[str, ...]:
    """Import the user's modules, and return their names."""
    names = (names,) if isinstance(names, str) else tuple(names)
    for name in names:
        if not all(part.isidentifier() for part in str(name).split(".")):
            raise InputError(f"{name!r} is not the name of a module.")
        try:
            importlib.import_module(name)
        except ImportError as error:
            raise InputError(f"Cannot import {name}: {error}") from error
    return names


def class_named(name: Any, base: type, imports: Sequence[str]) -> Any:
    """The subclass of `base` with a dotted name, from a trusted or imported module."""
    module, _, own = str(name).rpartition(".")
    if not module:
        raise InputError(f"{name!r} needs its module, as in package.module.Class.")
    if not any(f"{module}.".startswith(f"{root}.") for root in (*_TRUSTED, *imports)):
        raise InputError(
            f"{name} lies in a module that is not imported unless you ask. If you "
            f"trust it, give imports=[{module!r}] (--import {module})."
        )
    if "__main__" in module.split("."):
        raise InputError(f"{module} is a program, which importing would run.")
    import_modules(module)
    found = getattr(sys.modules[module], own, None)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{module} has no {base.__name__} called {own}.")
    return found


def home_of(thing: Any) -> str | None:
    """The module with the shortest name that has a class or function, if any has."""
    parts = str(getattr(thing, "__module__", "")).split(".")
    name = getattr(thing, "__name__", "")
    modules = (".".join(parts[: i + 1]) for i in range(len(parts)))
    return next(
        (m for m in modules if getattr(sys.modules.get(m), name, None) is thing), None
    )
