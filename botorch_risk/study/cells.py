"""Reading the cells of a table of runs.

A cell that cannot be read raises a `ValueError` that says why.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
from ax.core.parameter import (
    ChoiceParameter,
    FixedParameter,
    ParameterType,
    RangeParameter,
)

from botorch_risk.core.errors import InputError

TEXT_MARK = "'"  # Keeps a spreadsheet from taking what follows for a formula.
_STATUSES = {
    "completed": ("completed", "complete"),
    "failed": ("failed", "fail"),
    "abandoned": ("abandoned", "pruned", "early_stopped", "running", "waiting"),
}


def _plain(value: Any) -> str:
    return str(value).strip().removeprefix(TEXT_MARK).strip().casefold()


def _match(options: Sequence[Any], wanted: Any) -> list[int]:
    """The options equal to `wanted`; failing that, those that are typed much alike."""
    return [i for i, option in enumerate(options) if option == wanted] or [
        i for i, option in enumerate(options) if _plain(option) == _plain(wanted)
    ]


def find_column(headers: Sequence[Any], names: Sequence[Any]) -> int | None:
    """The position of the first of some names that a table has."""
    for name in names:
        if len(found := _match(headers, name)) > 1:
            raise InputError(f"The earlier runs have several columns {name!r}.")
        if found:
            return found[0]
    return None


def is_empty(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else pd.isna(value) is True


def number(value: Any) -> float:
    try:
        if isinstance(value, bool | np.bool_):
            raise TypeError
        return float(value)
    except (TypeError, ValueError):
        raise ValueError(f"{value!r:.80} is not a number") from None


def whole(value: Any) -> int:
    if not number(value).is_integer():
        raise ValueError(f"{value!r} is not a whole number")
    return value if type(value) is int else int(number(value))


def seconds(value: Any) -> float:
    """A number of seconds, or a duration as pandas holds or writes it."""
    if isinstance(value, timedelta) or ":" in str(value):
        value = pd.Timedelta(value).total_seconds()
    if not 0 <= number(value) < math.inf:
        raise ValueError(f"{value!r} is not a number of seconds")
    return number(value)


def status(value: Any) -> str:
    for name, spellings in _STATUSES.items():
        if _plain(value) in spellings:
            return name
    raise ValueError(f"{value!r:.80} is not one of {list(_STATUSES)}")


def value_of(
    parameter: RangeParameter | ChoiceParameter | FixedParameter, value: Any
) -> Any:
    """The parameter's value that a cell means."""
    if isinstance(parameter, RangeParameter):
        x = (
            whole(value)
            if parameter.parameter_type is ParameterType.INT
            else number(value)
        )
        inside = min(max(x, parameter.lower), parameter.upper)
        if not math.isclose(x, parameter.cast(inside), rel_tol=1e-7):
            raise ValueError(f"{value!r} is outside the search space, {parameter}")
        return parameter.cast(inside)
    options = (
        parameter.values
        if isinstance(parameter, ChoiceParameter)
        else [parameter.value]
    )
    found = _match(options, value)
    with suppress(ValueError):
        found = found or [
            i
            for i, option in enumerate(options)
            if math.isclose(number(option), number(value), rel_tol=1e-7)
        ]
    if len(found) != 1:
        raise ValueError(f"{value!r:.80} is not one of {options}")
    return options[found[0]]
