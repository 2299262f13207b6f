"""BoTorch's input and outcome transforms, as parts of `HeteroscedasticGP`."""

from __future__ import annotations

import copy
from typing import Self

import gpytorch
import torch
from botorch.models.transforms import input as inputs
from botorch.models.transforms.outcome import OutcomeTransform
from torch import Tensor

from botorch_risk.core.errors import InputError, UnsupportedError
from botorch_risk.core.tensors import standardisation, widths
from botorch_risk.models.parts import by_rows, check_kind, trying, working
from botorch_risk.models.warp import Warp

_FARTHEST = 20.0  # In sd of the outcomes. It keeps an exponential finite.


class InputMap(gpytorch.Module):
    """An input transform, from the unit cube of the bounds to that of their image.

    A transform that learns its range does so once, from the bounds and the data.

    Attributes:
        levels: For each transformed input, its number of labels; 0 for a numeric one.
    """

    bounds: Tensor
    image: Tensor

    def __init__(
        self,
        transform: inputs.InputTransform,
        X: Tensor,
        bounds: Tensor,
        levels: list[int],
    ) -> None:
        super().__init__()
        check_kind("input_transform", transform, inputs.InputTransform)
        for part in transform.modules():
            _check_input_transform(part, levels)
        with trying("input_transform"):
            seen = transform.to(bounds)(points := torch.cat([bounds, X.to(bounds)]))
        if seen.shape[:-1] != points.shape[:-1]:
            raise UnsupportedError("input_transform must have no batch shape.")
        if not seen.isfinite().all():
            raise InputError("input_transform must be finite within the bounds.")
        self.transform = transform.eval()
        self.register_buffer("bounds", bounds.clone())
        self.register_buffer("image", torch.stack(seen.aminmax(dim=0)))
        self.levels = levels if any(levels) else [0] * seen.shape[1]
        with torch.no_grad():
            U = (points - bounds[0]) / widths(bounds)
            labels = [dim for dim, n in enumerate(levels) if n]
            if seen.shape[1] != len(self.levels) or not torch.allclose(
                self(U)[:, labels], U[:, labels]
            ):
                raise InputError("input_transform must leave labels as they are.")

    def forward(self, U: Tensor) -> Tensor:
        """Where the kernel sees `... x d` points of the unit cube."""
        X = by_rows(self.transform, self.bounds[0] + U * widths(self.bounds))
        return (X - self.image[0]) / widths(self.image)

    def train(self, mode: bool = True) -> Self:
        # In training mode, a Normalize would learn new bounds from every call.
        return super().train(False)


def _check_input_transform(part: object, levels: list[int]) -> None:
    if not isinstance(part, inputs.InputTransform):
        return
    always = part.transform_on_train and part.transform_on_eval
    if part.is_one_to_many or not (always and part.transform_on_fantasize):
        raise UnsupportedError(
            "An input transform must map each point to one point, the same in "
            f"training, evaluation and fantasies. This {type(part).__name__} does not."
        )
    if isinstance(part, inputs.Warp) and any(levels):
        labels = {dim for dim, n in enumerate(levels) if n}
        if labels & {dim % len(levels) for dim in part.get_buffer("indices").tolist()}:
            raise InputError("input_transform must leave labels as they are.")


class TransformWarp(Warp):
    """An outcome transform as the warp, standardised.

    A score may lie where no outcome can, such as below zero under a logarithm. So
    beyond the runs that it is `over`, the way forward is a straight line.

    Args:
        transform: It must rise, and have an inverse on the whole real line.
        y: The outcomes.
        weight: How much each counts in standardising.
        units: What the model takes from outcomes, and what it then divides them by.
    """

    units: Tensor
    offset: Tensor
    scale: Tensor
    _line: list[float]  # The lowest and highest outcome, and the slopes there.

    def __init__(
        self, transform: OutcomeTransform, y: Tensor, weight: Tensor, units: Tensor
    ) -> None:
        super().__init__()
        with trying("outcome_transform"):
            t = transform.to(y)(y[:, None])[0][:, 0]
            line = torch.arange(-5, 6, device=y.device).to(y)[:, None]
            back = working(transform).untransform(line)[0][:, 0]
        if not (back.diff() >= 0).all() or list(transform.parameters()):
            raise UnsupportedError(
                "outcome_transform must rise, map every real number back, and have no "
                "parameters to fit, as Standardize, Log and Bilog do."
            )
        self.transform = transform.eval()
        self.register_buffer("units", units)
        offset, scale = standardisation(t, weight)
        self.register_buffer("offset", offset)
        self.register_buffer("scale", scale)
        self.over((y - units[0]) / units[1])  # Refuses outcomes that it cannot take.

    def over(self, y: Tensor) -> Self:
        with torch.inference_mode(False), torch.enable_grad():
            ends = torch.stack(y.aminmax()).clone().requires_grad_()
            if not (z := self._exact(ends)).isfinite().all():
                low, high = (self.units[0] + self.units[1] * ends).tolist()
                raise InputError(
                    f"outcome_transform is not finite on outcomes from {low:g} to "
                    f"{high:g}."
                )
            (slopes,) = torch.autograd.grad(z.sum(), ends)
        warp = copy.copy(self)
        # Bilog's slope at 0 comes out as 0.
        warp._line = torch.cat([ends, torch.where(slopes > 0, slopes, 1.0)]).tolist()
        return warp

    def forward(self, y: Tensor) -> Tensor:
        low, high, below, above = self._line
        beyond = above * (y - high).relu() - below * (low - y).relu()
        return self._exact(y.clamp(low, high)) + beyond

    def inverse(self, z: Tensor) -> Tensor:
        t = z.clamp(-_FARTHEST, _FARTHEST) * self.scale + self.offset
        y = self.transform.untransform(t.reshape(-1, 1))[0].view_as(z)
        return (y - self.units[0]) / self.units[1]

    def train(self, mode: bool = True) -> Self:
        # In training mode, a Standardize would learn anew from every call.
        return super().train(False)

    def _exact(self, y: Tensor) -> Tensor:
        t = self.transform((self.units[0] + self.units[1] * y).reshape(-1, 1))[0]
        return (t.view_as(y) - self.offset) / self.scale
