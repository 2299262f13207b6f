"""The stored form of what both a study's file and Ax's stores hold, as plain JSON."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any

from botorch_risk.core.errors import InputError, UnsupportedError, subclasses
from botorch_risk.core.runs import RunSpec
from botorch_risk.core.stopping import StopRule
from botorch_risk.policies import ERAHBO

FORMAT_VERSION = 2
KEY = "botorch_risk"  # Of our entry among Ax's metadata and properties.
# A schedule that is a function is stored as its values, so loading runs no code.
_STORED_ROUNDS = 2000


def check_version(version: int) -> None:
    """Refuse what a later release has stored."""
    if version > FORMAT_VERSION:
        raise UnsupportedError(
            f"This study has format {version}, and this botorch_risk reads up to "
            f"{FORMAT_VERSION}. Upgrade botorch_risk."
        )


def check_storable(*settings: object) -> None:
    if not all(map(is_dataclass, settings)):
        raise InputError("A risk measure or policy must be a dataclass to be stored.")


def encode_settings(settings: Any) -> dict[str, Any]:
    """A risk measure or a policy."""
    check_storable(settings)
    values = {field.name: getattr(settings, field.name) for field in fields(settings)}
    # A class is stored by its name, so loading runs no code.
    values |= {k: v.__name__ for k, v in values.items() if isinstance(v, type)}
    if isinstance(settings, ERAHBO) and callable(settings.stop_beta):
        values["stop_beta"] = table = []
        with suppress(Exception):  # The function may end sooner than our table.
            for number in range(1, _STORED_ROUNDS + 1):
                table.append(settings.stop_beta_at(number))
    return {"class": type(settings).__name__, "fields": values}


def decode_settings(base: type[Any], stored: Mapping[str, Any]) -> Any:
    """Rebuild an instance of a subclass that this process has defined."""
    if known := subclasses(base).get(stored["class"]):
        return known(**stored["fields"])
    raise InputError(f"Import the {base.__name__} {stored['class']!r} before loading.")


def encode_spec(spec: RunSpec) -> dict[str, Any]:
    """With a task and a rule only where it has them."""
    optional = {"task": spec.task, "rule": spec.rule and spec.rule.as_data()}
    given = vars(spec) | optional
    return {k: v for k, v in given.items() if v is not None or k not in optional}


def spec_in(
    metadata: Mapping[str, Any], properties: Mapping[str, Any]
) -> RunSpec | None:
    """The spec in a trial's `gen_metadata`, or else in its properties."""
    if (stored := metadata if KEY in metadata else properties.get(KEY)) is None:
        return None
    given: Any = {part.name: stored.get(part.name) for part in fields(RunSpec)}
    return RunSpec(**given | {"rule": given["rule"] and StopRule(*given["rule"])})


def state_in(metadata: Mapping[str, Any]) -> dict[str, Any] | None:
    """The optimizer's state in a trial's `gen_metadata`."""
    if not (ours := metadata.get(KEY)):
        return None
    check_version(ours["version"])
    return ours["state"] | {"setting": ours["setting"]}
