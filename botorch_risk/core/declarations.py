"""Search spaces as users declare them: as plain data, its file, or Ax's configs."""

from __future__ import annotations

import math
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, is_dataclass
from typing import Any

from botorch_risk.core.errors import InputError, check_flag, check_number
from botorch_risk.core.formulas import read_constraints, read_formula
from botorch_risk.core.named_space import NamedSpace
from botorch_risk.core.parameters import (
    TYPES,
    Choice,
    Derived,
    Parameter,
    Range,
    is_number,
    tidy,
)
from botorch_risk.core.yaml_data import read_yaml

# By name, each parameter's declaration; the path of that; or a list of Ax's configs.
Declared = Mapping[str, Mapping[str, Any]] | Sequence[Any]

MAX_CHOICES = 1000
_OPTIONS = {
    "range": ("log", "step", "when"),
    "choice": ("ordered", "log", "when"),
    "formula": ("type", "when"),
}


def read_space(
    declared: Declared,
    constraints: object = (),
    former: Mapping[str, Any] | None = None,
) -> NamedSpace:
    """The space that is declared, with constraints such as `"a + b <= 1"`."""
    parameters = read_parameters(declared)
    names = [parameter.name for parameter in parameters]
    former = as_configuration("former", former or {})
    if unknown := sorted(former.keys() - set(names)):
        raise InputError(f"former names {unknown}, which the search space lacks.")
    space = NamedSpace(
        parameters, read_constraints(constraints or (), names), former=former
    )
    space.space.sample(1, 0)  # This fails if the constraints leave nothing.
    return space


def read_parameters(declared: Declared) -> list[Parameter]:
    """The parameters that are declared."""
    parameters = []
    for name, entry in (data := as_data(declared)).items():
        try:
            parameters.append(_parameter(name, entry, data))
        except InputError as error:
            raise InputError(f"In the search space, {name!r}: {error}") from None
    return parameters


def as_data(declared: Declared | os.PathLike[str]) -> dict[str, Any]:
    """A declaration as JSON would hold it."""
    if isinstance(declared, str | os.PathLike):
        return _from_file(declared)
    if not isinstance(declared, Mapping):
        if not isinstance(declared, Sequence) or not all(
            is_dataclass(config) and hasattr(config, "parameter_type")
            for config in declared
        ):
            raise InputError(
                'A search space is a dict such as {"x": {"range": [0.0, 1.0]}}, its '
                "file, or a list of Ax parameter configs such as RangeParameterConfig; "
                f"got {declared!r:.200}."
            )
        declared = from_configs(map(asdict, declared))
    return _plain(declared)


def as_configuration(name: str, given: object) -> dict[str, Any]:
    """A copy of parameters by name, as JSON would hold it."""
    if not isinstance(given, Mapping):
        raise InputError(f"{name} must be a dict of parameters, got {given!r:.80}.")
    return as_data(given)


def _from_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    if not (isinstance(data := read_yaml(path), dict) and data):
        raise InputError(
            f"{path} holds no search space. Give each parameter a line such as "
            "`x: {range: [0.0, 1.0]}`."
        )
    for name, entry in data.items():
        for key, value in entry.items() if isinstance(entry, dict) else ():
            if value is None:
                raise InputError(f"In {path}, {name!r} has no value for {key!r}.")
    return _plain(data)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        if strange := [key for key in value if not isinstance(key, str)]:
            raise InputError(f"Names and keys must be text, got {strange[0]!r}.")
        return {str(key): _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple | range):
        return list(map(_plain, value))
    if hasattr(value, "tolist") and not isinstance(value, type):
        return value.tolist()
    if value is None or type(value) in TYPES.values():
        return value
    raise InputError(
        f"Parameters are plain data, not {value!r:.80}. Choose among names, and look "
        "the object up in train."
    )


def from_configs(configs: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """The plain form of Ax's configs, each given as a dict of its fields."""
    data: dict[str, Any] = {}
    children: list[tuple[str, str, Any]] = []
    for config in configs:
        name, kind = config["name"], config["parameter_type"]
        if name in data:
            raise InputError(f"The parameter {name!r} is given twice.")
        try:
            data[name] = _from_config(config, TYPES[kind])
            for value, names in (config.get("dependent_parameters") or {}).items():
                children += [(child, name, TYPES[kind](value)) for child in names]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"In the search space, {name!r} is no valid {kind!r} parameter: {error}"
            ) from None
    for child, parent, value in children:
        if child not in data:
            raise InputError(
                f"{parent!r} switches on {child!r}, which is no parameter."
            )
        data[child].setdefault("when", {}).setdefault(parent, []).append(value)
    return data


def _from_config(config: Mapping[str, Any], kind: type) -> dict[str, Any]:
    if "expression_str" in config:
        return {"formula": config["expression_str"], "type": kind.__name__}
    if "values" in config:
        values = [None if v is None else kind(v) for v in config["values"]]
        ordered = config.get("is_ordered")
        if ordered is None:
            ordered = kind is not str and None not in values
        # Ax sorts all but text, also where the order means nothing.
        unsorted = kind is str or None in values
        return {"choice": values if unsorted else sorted(values), "ordered": ordered}
    if (ends := list(map(kind, config["bounds"]))) != list(config["bounds"]):
        raise ValueError(f"its bounds are {config['bounds']}")
    step = config.get("step_size")
    return {"range": ends, "log": config.get("scaling") == "log"} | (
        {} if step is None else {"step": kind(step) if kind(step) == step else step}
    )


def _parameter(name: str, entry: Any, names: Collection[str]) -> Parameter:
    kinds = [kind for kind in _OPTIONS if isinstance(entry, dict) and kind in entry]
    if len(kinds) != 1:
        raise InputError(
            'Give {"range": [low, high]}, {"choice": [...]} or {"formula": "..."}, not '
            f"{entry!r:.80}. A list of Ax parameter configs, such as "
            "RangeParameterConfig, is a search space too."
        )
    (kind,), when = kinds, _condition(entry.get("when"))
    if unknown := entry.keys() - {kind, *_OPTIONS[kind]}:
        raise InputError(f"A {kind} takes {_OPTIONS[kind]}, not {sorted(unknown)}.")
    log = (
        entry.get("log")
        if entry.get("log") is None
        else check_flag("log", entry["log"])
    )
    if kind == "choice":
        return _choice(name, entry[kind], entry.get("ordered"), log, when)
    if kind == "formula":
        formula, result = read_formula(entry[kind], names), entry.get("type", "float")
        if not formula.weights or result not in list(TYPES):
            raise InputError(f"A formula needs a parameter, and a type in {[*TYPES]}.")
        return Derived(name, formula, result, when=when)
    low, high = _ends(entry[kind], bool(log))
    if (step := _as_number(entry.get("step"))) is None:
        return Range(name, low, high, "log" if log else "linear", when=when)
    if log or check_number("step", step) <= 0:
        raise InputError("A step must be positive, and on a linear scale.")
    count = int(min((high - low) / step + 1e-9, MAX_CHOICES)) + 1
    values = [low + i * step for i in range(count)]
    if not isinstance(low + step, int):  # Near zero, the error is that of the ends.
        digits = 12 - math.ceil(math.log10(max(abs(low), abs(high))))
        values = [
            float(min(max(tidy(round(v, digits)) + 0.0, low), high)) for v in values
        ]
    return _choice(name, values, True, None, when)


def _as_number(value: Any) -> Any:
    """PyYAML reads `1e-5` as text."""
    for kind in (int, float) if isinstance(value, str) else ():
        with suppress(ValueError):
            return kind(value)
    return value


def _ends(ends: Any, log: bool) -> tuple[float, float]:
    if not (isinstance(ends, list) and len(ends) == 2):
        raise InputError(f"A range is [low, high], got {ends!r:.80}.")
    ends = list(map(_as_number, ends))
    low, high = (check_number("An end of a range", end) for end in ends)
    if not (0 if log else -math.inf) < low < high:
        raise InputError(f"A range needs {'0 < ' * log}low < high, got {ends}.")
    return (ends[0], ends[1]) if isinstance(sum(ends), int) else (low, high)


def _condition(when: Any) -> tuple[str, tuple[Any, ...]] | None:
    if when is None:
        return None
    if not isinstance(when, dict) or len(when) != 1 or [] in when.values():
        raise InputError(
            f'when is {{"one parameter": [its values]}}, got {when!r:.80}.'
        )
    ((parent, on),) = when.items()
    return parent, tuple(on) if isinstance(on, list) else (on,)


def _choice(name: str, given: Any, ordered: Any, log: bool | None, when: Any) -> Choice:
    if not (isinstance(given, list) and 0 < len(given) <= MAX_CHOICES):
        raise InputError(f"It needs a list of 1 to {MAX_CHOICES} values or steps.")
    values = [value for i, value in enumerate(given) if value not in given[:i]]
    for value in given:
        if type(twin := values[values.index(value)]) is not type(value):
            raise InputError(f"{twin!r} and {value!r} are equal. Choose among names.")
    for value in filter(is_number, values):
        check_number("A value", value)
    numbers = all(map(is_number, values))
    ordered = numbers if ordered is None else check_flag("ordered", ordered)
    ordered |= len(values) <= 2
    if (numbers and ordered) or all(isinstance(value, bool) for value in values):
        values.sort()
    positive = numbers and ordered and values[0] > 0
    if log and not positive:
        raise InputError("A log scale needs ordered, positive numbers.")
    log = positive and _looks_logarithmic(values) if log is None else log
    return Choice(name, tuple(values), ordered, "log" if log else "linear", when=when)


def _looks_logarithmic(values: Sequence[float]) -> bool:
    """Powers of a base, or two decades: Ax's rule, so that both see one space."""
    if len(values) < 3:
        return False
    powers = [math.log(value, values[1] / values[0]) for value in values]
    offsets = [power - round(power) for power in powers]
    decades = math.floor(math.log10(values[-1])) - math.floor(math.log10(values[0]))
    return decades >= 2 or all(abs(offset - offsets[0]) < 0.1 for offset in offsets)
