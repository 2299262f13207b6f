"""The values of options: settings, literals and parameters."""

from __future__ import annotations

import argparse
import ast
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from botorch_risk.core.errors import InputError


def risk(text: str) -> Any:
    from botorch_risk.core.risk import RISK_MEASURES

    return _instance(RISK_MEASURES, text)


def policy(text: str) -> Any:
    from botorch_risk.policies import POLICIES

    return _instance(POLICIES, text)


def _instance(classes: Sequence[type], text: str) -> Any:
    """`Name` or `Name:1,2` as an instance of one of the classes."""
    name, _, numbers = text.partition(":")
    for option in classes:
        if option.__name__.lower() == name.lower():
            try:
                return option(*map(literal, numbers.split(",") if numbers else ()))
            except (TypeError, InputError) as error:
                raise argparse.ArgumentTypeError(str(error)) from None
    names = ", ".join(option.__name__ for option in classes)
    raise argparse.ArgumentTypeError(f"{name!r} is not one of {names}")


def pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=..., got {text!r}")
    return name.strip(), value


def literal(text: str) -> Any:
    """A Python literal, `true` or `false`; anything else stays text."""
    text = text.strip()
    try:
        return ast.literal_eval(text.title() if text in ("true", "false") else text)
    except (ValueError, TypeError, SyntaxError):
        return text


def configuration(text: str) -> dict[str, Any]:
    """Parameters as JSON, or a file of that or of an exported winner."""
    try:
        given = json.loads(
            text if text.lstrip().startswith("{") else Path(text).read_bytes()
        )
    except (OSError, ValueError) as error:
        raise argparse.ArgumentTypeError(
            f'expected JSON such as {{"gamma": 0.9}}, or its file: {error}'
        ) from None
    if not isinstance(given, dict):
        raise argparse.ArgumentTypeError(f"{text} holds no parameters by name")
    return given["parameters"] if "parameters" in given and "risk" in given else given


def range_of(name: str, text: str) -> Any:
    from ax.api.configs import RangeParameterConfig

    match [literal(part) for part in text.split(":")]:
        case [int() | float() as low, int() | float() as high, *rest] if rest in (
            [],
            ["log"],
        ):
            whole = isinstance(low + high, int)
            scaling: Any = "log" if rest else "linear"
            return RangeParameterConfig(
                name, (low, high), "int" if whole else "float", scaling=scaling
            )
    raise InputError(f"--range {name} needs LOW:HIGH or LOW:HIGH:log, got {text!r}.")


def choice_of(name: str, text: str) -> Any:
    from ax.api.configs import ChoiceParameterConfig

    values = [literal(part) for part in text.split(",")]
    kinds = {type(value).__name__ for value in values}
    kind: Any = "float" if kinds == {"int", "float"} else "/".join(sorted(kinds))
    if kind not in ("int", "float", "bool", "str"):
        raise InputError(
            f"--choice {name} needs values of one simple type, got {kind}."
        )
    return ChoiceParameterConfig(name, values, kind, is_ordered=kind != "str")
