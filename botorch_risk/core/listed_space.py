"""A search space that is a list of whole configurations."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from botorch_risk.core.declarations import MAX_CHOICES, as_configuration
from botorch_risk.core.errors import InputError
from botorch_risk.core.named_space import NamedSpace
from botorch_risk.core.parameters import Choice

POSITION = "configuration"


class ListedSpace(NamedSpace):
    """Its one coordinate is a position in the list, whose order means nothing."""

    def __init__(self, configurations: Sequence[Mapping[str, Any]]) -> None:
        if not (
            isinstance(configurations, Sequence)
            and 0 < len(configurations) <= MAX_CHOICES
        ):
            raise InputError(
                f"Give a list of 1 to {MAX_CHOICES} configurations, each a dict of "
                f"parameters; got {configurations!r:.80}."
            )
        self.listed = [as_configuration("A configuration", c) for c in configurations]
        for position, configuration in enumerate(self.listed):
            if configuration in self.listed[:position]:
                raise InputError(f"The configuration {configuration} is given twice.")
        super().__init__(
            [Choice(POSITION, tuple(range(len(self.listed))), ordered=False)]
        )

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for listed in self.listed for name in listed))

    def encode(self, parameters: Mapping[str, Any]) -> list[float]:
        if parameters not in self.listed:
            raise ValueError("it is not among those compared")
        return [float(self.listed.index(dict(parameters)))]

    def decode(self, x: Tensor, exact: Mapping[str, Any]) -> dict[str, Any]:
        return copy.deepcopy(self.listed[round(float(x[0]))])

    def completed(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        return dict(parameters)
