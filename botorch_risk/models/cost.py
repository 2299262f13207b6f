"""What every model of the cost of a run provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from botorch_risk.core.errors import InputError, subclasses
from botorch_risk.models.base import BoxModule
from botorch_risk.models.estimator import Stage
from botorch_risk.models.posterior import GaussianModel
from botorch_risk.models.training import check_inputs, input_bounds


class CostModel(BoxModule, GaussianModel, ABC):
    """A BoTorch model of what a run costs, in the units of its training data.

    `posterior(Z, observation_noise=True)` is that of the cost of one run.

    Args:
        train_Z: `runs x d` inputs, such as a configuration and a training length.
        seconds: `runs x 1` (or `runs`) positive costs, in any unit.
        bounds: `2 x d` bounds of the inputs.
        categorical: Dimensions whose whole numbers are labels with no order.
    """

    train_Z: Tensor
    seconds: Tensor

    def __init__(
        self,
        train_Z: Tensor,
        seconds: Tensor,
        bounds: Tensor | None = None,
        *,
        categorical: Sequence[int] = (),
    ) -> None:
        super().__init__()
        Z = check_inputs("train_Z", train_Z)
        if not isinstance(seconds, Tensor) or seconds.shape not in (
            (len(Z),),
            (len(Z), 1),
        ):
            raise InputError(f"seconds must be a tensor of shape {len(Z)} x 1.")
        seconds = seconds.detach().to(Z, copy=True).flatten()
        if not (seconds.isfinite() & (seconds > 0)).all():
            raise InputError("Every cost must be finite and positive.")
        self._set_box(Z, input_bounds(Z, bounds), categorical)
        self._keep(train_Z=Z, seconds=seconds)
        self._follow(Z)

    @abstractmethod
    def moments(self, Z: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and sd of the cost of a run at `... x d` points, in float64."""

    @property
    def floor(self) -> Tensor:
        """The cost below which a prediction is no longer believed."""
        return self.seconds.min().double() / 10

    def positive(self, cost: Tensor, X: Tensor | None = None) -> Tensor:
        """`... x 1` predictions as `...` positive costs.

        This is the `cost_objective` for BoTorch's `InverseCostWeightedUtility`, which
        refuses the costs below zero that a line can predict.
        """
        return above(self.floor, cost.squeeze(-1)).to(cost)

    def fit_stages(self) -> Iterator[Stage]:
        """What `fit_model` maximises; nothing, for a model in closed form."""
        return iter(())

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()


def above(floor: Tensor | float, cost: Tensor) -> Tensor:
    """`cost` where it exceeds `floor`, and below that a smooth fall towards half of it.

    The order of costs is kept, so that of two equal gains the cheaper still wins.
    """
    lack = (floor - cost).clamp_min(0)
    return torch.where(lack > 0, floor / 2 * (1 + floor / (floor + 2 * lack)), cost)


def cost_model_named(name: object) -> type[CostModel]:
    """A subclass of `CostModel`, given as itself or by its name."""
    classes = subclasses(CostModel).items()  # type: ignore[type-abstract]
    usable = {key: known for key, known in classes if not key.startswith("_")}
    for key, known in usable.items():
        if name is known or (isinstance(name, str) and name.lower() == key.lower()):
            return known
    raise InputError(f"cost_model must be one of {sorted(usable)}, got {name!r}.")
