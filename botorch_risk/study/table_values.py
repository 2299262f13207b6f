"""Reading the cells of a table of runs.

A cell that cannot be read raises a `ValueError` that says why.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import lru_cache
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd

from botorch_risk.core.errors import InputError
from botorch_risk.core.parameters import Choice, Range

TEXT_MARK = "'"  # Keeps a spreadsheet from taking what follows for a formula.
EMPTY = "it is empty"
_AS_TEXT = "Read the file with dtype=str and keep_default_na=False"
_STATUSES = {
    "finished": ("completed", "complete"),
    "failed": ("failed", "fail"),
    "lost": ("abandoned", "pruned", "early_stopped", "running", "waiting"),
}


def plain(value: Any) -> str:
    return str(value).strip().removeprefix(TEXT_MARK).strip().casefold()


def text(value: Any) -> str:
    return str(value).removeprefix(TEXT_MARK)


def _match(options: Sequence[Any], wanted: Any) -> list[int]:
    """The options equal to `wanted`; failing that, those that are typed much alike."""
    return (
        [i for i, option in enumerate(options) if option == wanted]
        or [i for i, option in enumerate(options) if str(option) == text(wanted)]
        or [i for i, option in enumerate(options) if plain(option) == plain(wanted)]
    )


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
    if not isinstance(value, str) and is_empty(value):
        raise ValueError(EMPTY)
    try:
        if isinstance(value, bool | np.bool_):
            raise TypeError
        return float(value)
    except (TypeError, ValueError):
        raise ValueError(f"{value!r:.80} is not a number") from None


def whole(value: Any) -> int:
    if not (number(value).is_integer() and abs(number(value)) < 2**63):
        raise ValueError(f"{value!r} is not a whole number below 2**63")
    return value if type(value) is int else int(number(value))


def is_duration(value: Any) -> bool:
    """Whether it has a unit, as a duration that pandas holds or writes."""
    return (
        isinstance(value, timedelta)
        or ":" in str(value)
        or str(value).strip()[0] == "P"
    )


def seconds(value: Any) -> float:
    """A number of seconds, or a duration as pandas holds or writes it."""
    if is_duration(value):
        value = pd.Timedelta(value).total_seconds()
    if not 0 <= number(value) < math.inf:
        raise ValueError(f"{value!r} is not a number of seconds")
    return number(value)


def status(value: Any) -> str:
    for name, spellings in _STATUSES.items():
        if plain(value) in spellings:
            return name
    raise ValueError(f"{value!r:.80} is not one of {sum(_STATUSES.values(), ())}")


def value_of(parameter: Range | Choice, value: Any, anywhere: bool) -> Any:
    """The parameter's value that a cell means; with `anywhere`, even one it lacks."""
    if isinstance(parameter, Range):
        if is_empty(value):
            raise ValueError(EMPTY)
        x = whole(value) if parameter.integer else number(value)
        inside = type(x)(min(max(x, parameter.low), parameter.high))
        if not (math.isclose(x, inside, rel_tol=1e-7) or anywhere):
            raise ValueError(
                f"{value!r} is outside the range {parameter.low} to {parameter.high}"
            )
        return x if anywhere else inside
    options = parameter.values
    if isinstance(value, str) and value in options:
        return value
    # What pandas makes of each label that it does not leave as it is.
    altered = {v: as_read(v) for v in options if isinstance(v, str) and as_read(v) != v}
    if is_empty(value):
        vanishing = [label for label, read in altered.items() if is_empty(read)]
        if None in options or not parameter.tunable:
            return None if parameter.tunable else options[0]
        hint = f", or pandas took {vanishing} for empty. {_AS_TEXT}"
        raise ValueError(EMPTY + hint * bool(vanishing))
    if (
        not isinstance(value, str)
        and len(alike := [v for v in altered if altered[v] == value]) > 1
    ):
        raise ValueError(f"{value!r} may have been any of {alike}. {_AS_TEXT}")
    found = _match(options, value) or [
        i for i, option in enumerate(options) if _same_number(option, value)
    ]
    if len(found) != 1 and not anywhere:
        raise ValueError(f"{value!r:.80} is not one of {list(options)}")
    return options[found[0]] if found else value


def _same_number(a: Any, b: Any) -> bool:
    with suppress(ValueError):
        return math.isclose(number(a), number(b), rel_tol=1e-7)
    return False


@lru_cache(4096)
def as_read(label: str) -> Any:
    """What `pd.read_csv` makes of a column that holds only this text."""
    written = pd.DataFrame({"text": [label], "other": [0]}).to_csv(index=False)
    return pd.read_csv(StringIO(written))["text"].tolist()[0]
