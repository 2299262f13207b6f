"""The runs of a study of another task, and their place in this study's space."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from botorch_risk.core.errors import InputError
from botorch_risk.core.named_space import NamedSpace
from botorch_risk.core.space import Space
from botorch_risk.models import HeteroscedasticGP
from botorch_risk.models.fit import try_fit

MAX_RELATED = 50
_ITERATIONS = 60


def check_count(related: int) -> None:
    """Refuse too many related studies."""
    if related > MAX_RELATED:
        raise InputError(f"A study takes at most {MAX_RELATED} related ones.")


@dataclass(frozen=True)
class RelatedRuns:
    """What another study has found, as plain data that can be stored.

    Attributes:
        configurations: That of each run, by name or else as a point.
        utilities: Their outcomes, turned so that higher is better, failures included.
    """

    configurations: list[Any]
    utilities: list[float]

    def placed(self, space: Space, names: NamedSpace | None) -> Related:
        """The runs that have a point in a space, though it may lie out of bounds."""
        points, utilities = [], []
        for given, utility in zip(self.configurations, self.utilities, strict=True):
            with suppress(ValueError):
                points.append(_point(given, space, names))
                utilities.append(utility)
        X = torch.tensor(points, dtype=torch.float64, device="cpu")
        if not len(X) or bool((X[0] == X).all()):
            raise InputError(
                "A related study must vary a parameter of this one, with values that "
                f"it could take. Its first run has {self.configurations[0]}."
            )
        return Related(X, X.new_tensor(utilities))


def _point(given: Any, space: Space, names: NamedSpace | None) -> list[float]:
    """What the other study lacks is at rest, and what this one lacks is left out."""
    if isinstance(given, dict) != bool(names) or not (names or len(given) == space.dim):
        raise ValueError("It is of another kind of space.")
    if names is None:
        return given
    return [
        axis.encode(given[name]) if name in given else rest
        for (name, axis), rest in zip(
            names.axes.items(), space.rest.tolist(), strict=False
        )
    ]


@dataclass(frozen=True, eq=False)
class Related:
    """What another task says of where good configurations lie.

    Attributes:
        X: The `runs x d` configurations, on the CPU. A dimension that the other study
            lacks has one value throughout.
        utilities: Their outcomes, turned so that higher is better, failures included.
    """

    X: Tensor
    utilities: Tensor
    _models: dict[Any, HeteroscedasticGP] = field(default_factory=dict, repr=False)

    def model(self, space: Space) -> HeteroscedasticGP:
        """Its model, which is fitted once for each device."""
        if space.device not in self._models:
            with torch.inference_mode(False):
                model = HeteroscedasticGP(
                    self.X.to(space.device),
                    self.utilities,
                    bounds=space.bounds,
                    categorical=space.categorical,
                    maximize=True,
                )
                try_fit(model, _ITERATIONS)
            self._models[space.device] = model.settle()
        return self._models[space.device]

    def __reduce__(self) -> tuple[type, tuple[Tensor, Tensor]]:
        return Related, (self.X, self.utilities)
