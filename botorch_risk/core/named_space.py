"""A search space of named parameters, and its encoding as a `Space` of tensors."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from torch import Tensor

from botorch_risk.core.errors import InputError, UnsupportedError
from botorch_risk.core.formulas import Linear
from botorch_risk.core.parameters import Choice, Derived, Parameter, Range, is_number
from botorch_risk.core.space import Space


class _RoundedSpace(Space):
    """Also rounds the values behind log and logit coordinates, as decoding will."""

    def __init__(self, axes: Sequence[Range | Choice], **keywords: Any) -> None:
        self._rounded = [
            (dim, axis.scale == "log", axis.decimals)
            for dim, axis in enumerate(axes)
            if axis.decimals is not None and not (axis.step or axis.levels)
        ]
        # With every parameter fixed, the space is one point.
        bounds = [axis.bounds for axis in axes] or [[0.0, 0.0]]
        super().__init__(
            list(zip(*bounds, strict=True)),
            steps={dim: axis.step for dim, axis in enumerate(axes) if axis.step},
            choices={dim: axis.levels for dim, axis in enumerate(axes) if axis.levels},
            categorical=[dim for dim, axis in enumerate(axes) if axis.categorical],
            **keywords,
        )

    def _round(self, X: Tensor) -> Tensor:
        X = super()._round(X)
        for dim, log, digits in self._rounded:
            value = X[..., dim].exp() if log else X[..., dim].sigmoid()
            value = value.round(decimals=digits)
            X[..., dim] = value.log() if log else value.logit()
        return X


class NamedSpace:
    """Translates between parameters by name and points of a `Space`.

    Args:
        parameters: The parameters.
        constraints: Linear constraints on them.
        held: Values at which tunable parameters are suggested.
        disabled: Parameters that may be fixed without being switched on.
        former: The value that each added parameter had in the runs that lack it.

    Attributes:
        axes: The tunable parameters, one for each dimension, in order of name.
        space: The space of their coordinates.
    """

    # The configurations, in a space that is a list of them.
    listed: Sequence[dict[str, Any]] = ()

    def __init__(
        self,
        parameters: Iterable[Parameter],
        constraints: Sequence[Linear] = (),
        held: Mapping[str, Any] | None = None,
        disabled: Collection[str] = (),
        former: Mapping[str, Any] | None = None,
    ) -> None:
        self.parameters: dict[str, Any] = {}
        for parameter in parameters:
            if self.parameters.setdefault(parameter.name, parameter) is not parameter:
                raise InputError(f"The parameter {parameter.name!r} is given twice.")
        if not self.parameters:
            raise InputError("The search space has no parameter to tune.")
        self.former, self.order = dict(former or {}), self._sources_first()
        self._disabled = disabled
        self.constraints = sorted(map(self._admit, constraints), key=str)
        self.axes: dict[str, Range | Choice] = {
            name: p for name, p in sorted(self.parameters.items()) if p.tunable
        }
        self._dims = {name: dim for dim, name in enumerate(self.axes)}
        self.space = _RoundedSpace(
            list(self.axes.values()),
            conditions={
                self._dims[name]: switch
                for name in self.order
                if name in self.axes and (switch := self._switch(name))
            },
            inequality_constraints=self._rows(equality=False),
            equality_constraints=self._rows(equality=True),
        ).fix(self._coordinates(held or {}))

    @property
    def names(self) -> list[str]:
        """Those that a configuration may have."""
        return list(self.parameters)

    def encode(self, parameters: Mapping[str, Any]) -> list[float]:
        """The point of a configuration, which may lie outside the bounds.

        Raises:
            ValueError: If it has none.
        """
        values = self.completed(parameters)
        if unknown := values.keys() - self.parameters.keys():
            raise ValueError(f"it has the unknown parameters {sorted(unknown)}")
        point = self.space.rest.tolist()
        for name, parameter in self.parameters.items():
            if isinstance(parameter, Derived) or not self.active(name, values):
                continue
            try:
                if name in self.axes:
                    point[self._dims[name]] = parameter.encode(values[name])
                else:
                    parameter.values.index(values[name])
            except (KeyError, ValueError):
                raise ValueError(f"its {name} is {values.get(name)!r}") from None
        return point

    def misfit(self, parameters: Mapping[str, Any]) -> str | None:
        """Why a configuration has no point, if it has none."""
        try:
            self.encode(parameters)
        except ValueError as error:
            return str(error)
        return None

    def decode(self, x: Tensor, exact: Mapping[str, Any]) -> dict[str, Any]:
        """The configuration at a point; values in `exact` are taken as they are."""
        pairs = zip(self.axes.items(), x.tolist(), strict=False)
        values = {name: axis.decode(at) for (name, axis), at in pairs} | dict(exact)
        values = self._filled(values)
        return {
            n: values[n]
            for n in self.parameters
            if n in values and self.active(n, values)
        }

    def completed(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """A configuration with the values of the parameters that were added since."""
        values = self._filled({**self.former, **parameters})
        added = [n for n in values if n not in parameters and self.active(n, values)]
        return {name: values[name] for name in [*parameters, *added]}

    def fixed(self, parameters: Mapping[str, Any]) -> dict[int, float]:
        """The coordinates that hold parameters at values, and keep them active."""
        values = dict(parameters)
        for name, value in parameters.items():
            if (parameter := self.parameters.get(name)) is None:
                raise InputError(f"The fixed parameter {name!r} is not in the space.")
            if isinstance(parameter, Derived):
                raise UnsupportedError(f"{name!r} is derived; fix its sources instead.")
            if not parameter.holds(value):
                raise InputError(
                    f"Cannot fix {name!r} at {value!r}: it is {parameter}."
                )
            while parameter.when and name not in self._disabled:
                parent, on = parameter.when
                if values.setdefault(parent, on[0]) not in on:
                    raise InputError(
                        f"Cannot fix {name!r}: it needs {parent!r} in {on}."
                    )
                parameter = self.parameters[parent]
        return self._coordinates(values)

    def active(self, name: str, values: Mapping[str, Any]) -> bool:
        """Whether a parameter is switched on."""
        if (when := self.parameters[name].when) is None:
            return True
        parent, on = when
        return parent in values and values[parent] in on and self.active(parent, values)

    def _filled(self, values: dict[str, Any]) -> dict[str, Any]:
        """With the fixed and derived values that are missing."""
        for name in self.order:
            if name in values or (parameter := self.parameters[name]).tunable:
                continue
            if isinstance(parameter, Choice):
                values[name] = parameter.values[0]
            elif parameter.formula.weights.keys() <= values.keys():
                values[name] = parameter.compute(values)
        return values

    def _coordinates(self, values: Mapping[str, Any]) -> dict[int, float]:
        return {
            self._dims[name]: self.axes[name].encode(value)
            for name, value in values.items()
            if name in self.axes
        }

    def _switch(self, name: str) -> tuple[int, list[float]] | None:
        """The nearest dimension that switches a parameter on, and where it does."""
        if (when := self.parameters[name].when) is None:
            return None
        parent, on = when
        if parent not in self.axes:
            return self._switch(parent)
        return self._dims[parent], [self.axes[parent].encode(value) for value in on]

    def _sources_first(self) -> list[str]:
        """The names, each after those that it depends on, if those are valid."""
        needs: dict[str, list[str]] = {}
        for name, parameter in self.parameters.items():
            derived = isinstance(parameter, Derived)
            needs[name] = list(parameter.formula.weights) if derived else []
            for source in needs[name]:
                if not (parameter.formula.copies and source in self.parameters):
                    self._numeric(source, f"The formula of {name!r}")
            if parameter.when:
                parent, on = parameter.when
                switch = self.parameters.get(parent)
                if not (
                    (isinstance(switch, Choice) or getattr(switch, "integer", False))
                    and all(map(switch.holds, on))  # type: ignore[union-attr]
                ):
                    raise InputError(
                        f"{name!r} is for when {parent!r} is in {list(on)}, so that "
                        "must be a choice, or a range of integers, with those values."
                    )
                needs[name].append(parent)
        try:
            return list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            raise InputError(f"{error.args[1]} depend on each other.") from None

    def _numeric(self, name: str, user: str) -> Any:
        parameter = self.parameters.get(name)
        if parameter is None or not all(
            map(is_number, getattr(parameter, "values", ()))
        ):
            raise InputError(f"{user} names {name!r}, which is no numeric parameter.")
        return parameter

    def _admit(self, constraint: Linear) -> Linear:
        """A constraint on tunable parameters alone, whose coordinates it makes linear.

        For a choice, the scale is no more than a guess at what is near what.
        """
        weights, constant = {}, constraint.constant
        for name, weight in constraint.weights.items():
            parameter = self._numeric(name, "A parameter constraint")
            if parameter.when or isinstance(parameter, Derived):
                raise UnsupportedError(
                    f"A constraint involves {name!r}, which is conditional or derived."
                )
            if isinstance(parameter, Choice):
                self.parameters[name] = replace(
                    parameter,
                    values=tuple(sorted(parameter.values)),
                    ordered=True,
                    scale="linear",
                )
            elif parameter.scale != "linear":
                raise (InputError if parameter.scale == "log" else UnsupportedError)(
                    f"A constraint involves {name!r}, a range on a {parameter.scale} "
                    "scale. Make it linear, or a choice."
                )
            if parameter.tunable:
                weights[name] = weight
            else:
                constant += weight * parameter.values[0]
        return Linear(weights, constant, constraint.equality)

    def _rows(self, equality: bool) -> list[tuple[list[int], list[float], float]]:
        """The constraints in BoTorch's form, `-sum >= constant`."""
        return [
            (
                [self._dims[n] for n in c.weights],
                [-w for w in c.weights.values()],
                c.constant,
            )
            for c in self.constraints
            if c.equality == equality
        ]
