"""Ax's search spaces as ours, and ours as Ax's."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ax.core import parameter as ax
from ax.core.parameter_constraint import ParameterConstraint
from ax.core.search_space import SearchSpace
from ax.exceptions.core import AxError

from botorch_risk.ax.private import NarrowRange
from botorch_risk.core.errors import UnsupportedError
from botorch_risk.core.formulas import Linear
from botorch_risk.core.listed_space import POSITION
from botorch_risk.core.named_space import NamedSpace
from botorch_risk.core.parameters import Choice, Derived, Parameter, Range

_TYPES = {kind.__name__: key for key, kind in ax.PARAMETER_PYTHON_TYPE_MAP.items()}
# Ax hands formulas to SymPy, which evaluates them as Python. With no call, string or
# subscript in their names, they are arithmetic and no more.
_PLAIN_NAME = re.compile(r"[\w .+\-/:|@~]*")


def named_space_of(search_space: SearchSpace, task: str | None = None) -> NamedSpace:
    """Without the parameter `task`. Other task and fidelity ones are held at target."""
    when: dict[str, Any] = {}
    for parent in search_space.parameters.values():
        for value, children in (
            parent.dependents.items() if parent.is_hierarchical else ()
        ):
            when |= dict.fromkeys(children, (parent.name, (value,)))
    parameters = {n: p for n, p in search_space.parameters.items() if n != task}
    return NamedSpace(
        [_ours(parameter, when.get(name)) for name, parameter in parameters.items()],
        [
            Linear(
                {name: float(w) for name, w in sorted(c.constraint_dict.items())},
                -float(c.bound),
                c.is_equality,
            )
            for c in search_space.parameter_constraints
        ],
        held={
            name: parameter.target_value
            for name, parameter in search_space.tunable_parameters.items()
            if parameter.is_fidelity or getattr(parameter, "is_task", False)
        },
        disabled={name for name, p in parameters.items() if p.is_disabled},
        former=search_space.backfill_values(),
    )


def _ours(p: Any, when: Any) -> Parameter:
    if isinstance(p, ax.FixedParameter):
        return Choice(p.name, (p.value,), when=when)
    if isinstance(p, ax.DerivedParameter):
        formula = Linear(p.parameter_names_to_weights, p.intercept)
        return Derived(p.name, formula, p.python_type.__name__, when=when)
    scale: Any = "log" if p.log_scale else "linear"
    if isinstance(p, ax.ChoiceParameter):
        return Choice(p.name, tuple(p.values), p.is_ordered, scale, when=when)
    scale = "logit" if p.logit_scale else scale
    return Range(p.name, p.lower, p.upper, scale, p.digits, when=when)


def check_plain(names: Iterable[str]) -> None:
    """Refuse names that Ax would evaluate as code."""
    for name in names:
        if not _PLAIN_NAME.fullmatch(name):
            raise UnsupportedError(f"Ax cannot take {name!r:.80} in a formula.")


class AxView:
    """One of our spaces, as nearly as Ax can hold it.

    Attributes:
        as_text: The choices whose values Ax has as text, since it has no type for them.
        always_on: The conditional parameters that Ax has as plain ones, since it can
            only switch a parameter on by a single value of a choice.
    """

    def __init__(self, names: NamedSpace) -> None:
        self._names, parameters = names, names.parameters
        self.as_text = [n for n, p in parameters.items() if _type_of(p) is None]
        self.always_on = [
            name
            for name, p in parameters.items()
            if p.when
            and (len(p.when[1]) > 1 or isinstance(parameters[p.when[0]], Range))
        ]
        self._rest = {
            name: axis.decode(at)
            for (name, axis), at in zip(
                names.axes.items(), names.space.rest.tolist(), strict=False
            )
        }

    def search_space(self, *more: Parameter) -> SearchSpace:
        try:
            return SearchSpace(
                list(map(self._theirs, [*self._names.parameters.values(), *more])),
                [
                    ParameterConstraint(equality=f"{_text(c)} == 0")
                    if c.equality
                    else ParameterConstraint(inequality=f"{_text(c)} <= 0")
                    for c in self._names.constraints
                    if c.weights
                ],
            )
        except (AxError, ValueError) as error:
            raise UnsupportedError(
                f"Ax cannot hold this search space: {error}"
            ) from error

    def to_ax(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """A configuration with no place in the space is all None, as in Ax."""
        if self._names.misfit(parameters):
            return dict.fromkeys(self._names.parameters)
        if self._names.listed:
            return {POSITION: self._names.listed.index(dict(parameters))}
        values = self._names.completed(parameters)
        values |= {
            n: self._rest[n] for n in self.always_on if n in self._rest.keys() - values
        }
        return {name: self._shown(name, value) for name, value in values.items()}

    def from_ax(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        values, names = dict(parameters), self._names
        if names.listed:
            return names.listed[values[POSITION]]
        for name in values.keys() & set(self.as_text):
            options = {self._shown(name, v): v for v in names.parameters[name].values}
            values[name] = options.get(values[name], values[name])
        return {
            name: value
            for name, value in values.items()
            if name not in names.parameters or names.active(name, values)
        }

    def _shown(self, name: str, value: Any) -> Any:
        return str(value) if name in self.as_text else value

    def _theirs(self, p: Any) -> ax.Parameter:
        kind = _TYPES[_type_of(p) or "str"]
        if isinstance(p, Derived):
            return ax.DerivedParameter(p.name, kind, _text(p.formula))
        if isinstance(p, Range):
            make = NarrowRange if p.high - p.low < 100 * ax.EPS else ax.RangeParameter
            return make(p.name, kind, p.low, p.high, p.scale == "log")
        values, children = [self._shown(p.name, value) for value in p.values], {}  # type: ignore[var-annotated]
        for name, child in self._names.parameters.items():
            if child.when and child.when[0] == p.name and name not in self.always_on:
                children.setdefault(self._shown(p.name, child.when[1][0]), []).append(
                    name
                )
        if len(values) == 1:
            return ax.FixedParameter(
                p.name, kind, values[0], dependents=children or None
            )
        return ax.ChoiceParameter(
            p.name,
            kind,
            values,
            is_ordered=p.ordered,
            sort_values=p.numeric,
            log_scale=p.scale == "log",
            dependents=children or None,
        )


def _type_of(parameter: Any) -> str | None:
    if isinstance(parameter, Derived):
        return parameter.type
    values = getattr(parameter, "values", None) or (parameter.low, parameter.high)
    kinds = {type(value).__name__ for value in values}
    kind = "float" if kinds == {"int", "float"} else "/".join(kinds)
    return kind if kind in _TYPES else None


def _text(formula: Linear) -> str:
    check_plain(formula.weights)
    return next(iter(formula.weights)) if formula.copies else str(formula)
