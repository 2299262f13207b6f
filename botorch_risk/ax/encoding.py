"""An Ax search space as a `Space`, and parameter values as coordinates."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ax.core.parameter import (
    ChoiceParameter,
    DerivedParameter,
    FixedParameter,
    Parameter,
)
from ax.core.search_space import SearchSpace
from torch import Tensor

from botorch_risk.ax.axes import Axis
from botorch_risk.core.errors import InputError, UnsupportedError
from botorch_risk.core.space import Space

# The tunable parameter that switches another on, and the value at which it does.
_Condition = tuple[str, Any]


def _value_of(
    parameter: DerivedParameter | FixedParameter, values: dict[str, Any]
) -> Any:
    if isinstance(parameter, DerivedParameter):
        return parameter.compute(values)
    return parameter.value


class _RoundedSpace(Space):
    """Also rounds the values behind log and logit coordinates, as Ax will."""

    def __init__(self, axes: list[Axis], **keywords: Any) -> None:
        self._rounded = [
            (dim, axis.parameter.log_scale, axis.digits)
            for dim, axis in enumerate(axes)
            if axis.warped and axis.digits is not None and axis.choices is None
        ]
        super().__init__(list(zip(*(a.bounds for a in axes), strict=True)), **keywords)

    def _round(self, X: Tensor) -> Tensor:
        X = super()._round(X)
        for dim, log, digits in self._rounded:
            value = (X[..., dim].exp() if log else X[..., dim].sigmoid()).round(
                decimals=digits
            )
            X[..., dim] = value.log() if log else value.logit()
        return X


class Encoding:
    """Translates between Ax's parameterizations and points of a `Space`.

    Dimensions are in order of name, since storage does not keep Ax's order. Task and
    fidelity parameters are held at their target values.
    """

    def __init__(self, search_space: SearchSpace) -> None:
        self.search_space = search_space
        tunable = search_space.tunable_parameters
        if not tunable:
            raise InputError("The search space has no parameter to tune.")
        self.axes = {name: Axis(tunable[name]) for name in sorted(tunable)}
        self._dims = {name: dim for dim, name in enumerate(self.axes)}
        self._conditions = {
            name: condition
            for root in search_space.top_level_parameters.values()
            for name, condition in self._walk(root, None)
            if condition is not None
        }
        axes = list(self.axes.values())
        space = _RoundedSpace(
            axes,
            steps={dim: a.step for dim, a in enumerate(axes) if a.step},
            choices={dim: a.choices for dim, a in enumerate(axes) if a.choices},
            categorical=[dim for dim, a in enumerate(axes) if a.categorical],
            conditions={
                self._dims[name]: (self._dims[parent], [self.axes[parent].encode(on)])
                for name, (parent, on) in self._conditions.items()
                if name in self.axes
            },
            inequality_constraints=self._constraints(equality=False),
            equality_constraints=self._constraints(equality=True),
        )
        targets = {
            name: parameter.target_value
            for name, parameter in tunable.items()
            if parameter.is_fidelity or getattr(parameter, "is_task", False)
        }
        self.space = space.fix(self._coordinates(targets))

    def encode(self, parameters: Mapping[str, Any]) -> list[float]:
        """The point of a parameterization, which may lie outside the bounds.

        Raises:
            ValueError: If it has none.
        """
        space = self.search_space
        parameters = {**space.backfill_values(), **parameters}
        if unknown := parameters.keys() - space.parameters.keys():
            raise ValueError(f"it has the unknown parameters {sorted(unknown)}")
        point = self.space.rest.tolist()
        for name, parameter in space.parameters.items():
            if not self._active(name, parameters):
                continue
            value = parameters.get(name)
            try:
                if name in self.axes:
                    point[self._dims[name]] = self.axes[name].encode(value)
                elif isinstance(parameter, FixedParameter) and name in parameters:
                    [parameter.value].index(value)
            except ValueError:
                raise ValueError(f"its {name} is {value!r}") from None
        return point

    def decode(self, x: Tensor, exact: Mapping[str, Any]) -> dict[str, Any]:
        """The parameterization of a point; values in `exact` are taken as they are."""
        space = self.search_space
        values = {
            name: axis.decode(coordinate)
            for (name, axis), coordinate in zip(
                self.axes.items(), x.tolist(), strict=True
            )
        }
        values |= {name: space[name].cast(value) for name, value in exact.items()}
        for name, parameter in space.nontunable_parameters.items():
            values[name] = _value_of(parameter, values)
        return {n: values[n] for n in space.parameters if self._active(n, values)}

    def completed(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """A parameterization with the values of the parameters added since."""
        values = {**self.search_space.backfill_values(), **parameters}
        for name, parameter in self.search_space.nontunable_parameters.items():
            if name not in values and self._active(name, values):
                with suppress(KeyError):  # A source is missing or inactive.
                    values[name] = _value_of(parameter, values)
        return {
            n: v
            for n, v in values.items()
            if n in parameters or self._active(n, values)
        }

    def fixed(self, parameters: Mapping[str, Any]) -> dict[int, float]:
        """The coordinates that hold parameters at values, and keep them active."""
        space, values = self.search_space, dict(parameters)
        for name, value in parameters.items():
            if name not in space.parameters:
                raise InputError(f"The fixed parameter {name!r} is not in the space.")
            if isinstance(space[name], DerivedParameter):
                raise UnsupportedError(f"{name!r} is derived; fix its sources instead.")
            if not space[name].validate(value):
                raise InputError(
                    f"Cannot fix {name!r} at {value!r}: it is {space[name]}."
                )
            child = name
            while child in self._conditions and not space[name].is_disabled:
                child, on = self._conditions[child]
                if values.setdefault(child, on) != on:
                    raise InputError(
                        f"Cannot fix {name!r}: it needs {child!r} = {on!r}."
                    )
        return self._coordinates(values)

    def _coordinates(self, values: Mapping[str, Any]) -> dict[int, float]:
        return {
            self._dims[name]: self.axes[name].encode(value)
            for name, value in values.items()
            if name in self.axes
        }

    def _active(self, name: str, values: Mapping[str, Any]) -> bool:
        if name not in self._conditions:
            return True
        parent, on = self._conditions[name]
        return values.get(parent) == on and self._active(parent, values)

    def _walk(
        self, parameter: Parameter, condition: _Condition | None
    ) -> Iterator[tuple[str, _Condition | None]]:
        yield parameter.name, condition
        if parameter.is_hierarchical:
            switch = isinstance(parameter, ChoiceParameter)
            for value, children in parameter.dependents.items():
                for child in children:
                    yield from self._walk(
                        self.search_space[child],
                        (parameter.name, value) if switch else condition,
                    )

    def _constraints(
        self, equality: bool
    ) -> list[tuple[list[int], list[float], float]]:
        """Ax's `sum <= bound` in BoTorch's form, `-sum >= -bound`."""
        rows = []
        for constraint in self.search_space.parameter_constraints:
            weights = constraint.constraint_dict
            for name in weights:
                if self.axes[name].warped or name in self._conditions:
                    raise UnsupportedError(
                        f"{constraint} involves {name!r}, which is conditional or on "
                        "a log or logit scale."
                    )
            if constraint.is_equality == equality:
                dims = [self._dims[name] for name in weights]
                coefficients = [-float(weight) for weight in weights.values()]
                rows.append((dims, coefficients, -float(constraint.bound)))
        return sorted(rows)
