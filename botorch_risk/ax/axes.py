"""One tunable Ax parameter as one coordinate."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

from ax.core.parameter import ChoiceParameter, ParameterType, RangeParameter
from scipy.special import expit, logit

from botorch_risk.core.errors import InputError

# Up to this many whole numbers on a log scale are searched as a list of choices.
_MAX_LISTED = 64


class Axis:
    """The coordinate of a parameter: its value, log or logit, or a label's position.

    Attributes:
        bounds: The coordinate's range.
        step: The spacing of its levels, if they are even.
        choices: Its levels, if they are listed.
        categorical: Whether its levels have no order.
        warped: Whether the coordinate is not the value itself.
        digits: The decimals to which its values are rounded, if any.
    """

    def __init__(self, parameter: RangeParameter | ChoiceParameter) -> None:
        self.parameter = parameter
        self.step: float | None = None
        self.choices: list[float] | None = None
        self.digits: int | None = None
        self.categorical = self._labelled = False
        self._logit = isinstance(parameter, RangeParameter) and parameter.logit_scale
        self.warped = parameter.log_scale or self._logit
        if isinstance(parameter, RangeParameter):
            whole = parameter.parameter_type is ParameterType.INT
            self.digits = 0 if whole else parameter.digits
            ends: list[Any] = [parameter.lower, parameter.upper]
            if self.digits is not None and not self.warped:
                self.step = 10.0**-self.digits
            elif whole and parameter.cardinality() <= _MAX_LISTED:
                levels = range(int(parameter.lower), int(parameter.upper) + 1)
                self.choices = [self.encode(level) for level in levels]
        else:
            ends = [parameter.values[0], parameter.values[-1]]
            self.categorical = not parameter.is_ordered
            self._labelled = self.categorical or not parameter.is_numeric
            self.choices = [self.encode(value) for value in parameter.values]
        try:
            self.bounds = [self.encode(end) for end in ends]
        except ValueError as error:
            raise InputError(f"A bound of {parameter.name!r}: {error}.") from None

    def encode(self, value: Any) -> float:
        """The coordinate of a value, even one out of range.

        Raises:
            ValueError: If it has none.
        """
        if isinstance(self.parameter, ChoiceParameter) and self._labelled:
            return float(self.parameter.values.index(value))
        if not isinstance(value, Real):
            raise ValueError(f"{value!r} is not a number")
        if self.parameter.log_scale:
            coordinate = math.log(value)
        else:
            coordinate = float(logit(value) if self._logit else value)
        if not math.isfinite(coordinate):
            raise ValueError(f"{value!r} is out of range")
        return coordinate

    def decode(self, coordinate: float) -> Any:
        """The valid value nearest to a coordinate."""
        parameter = self.parameter
        if isinstance(parameter, ChoiceParameter):
            gaps = [abs(choice - coordinate) for choice in self.choices or ()]
            return parameter.values[gaps.index(min(gaps))]
        value = coordinate
        if self.warped:
            # Twelve digits undo the rounding error of the log and its inverse.
            value = float(f"{expit(value) if self._logit else math.exp(value):.12g}")
        if self.digits is not None:
            value = round(value, self.digits)
        return parameter.cast(min(max(value, parameter.lower), parameter.upper))
