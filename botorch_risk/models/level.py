"""The prior of the default model's level: its mean, its kernel and its noise."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import gpytorch
import torch
from gpytorch.constraints import Positive
from gpytorch.kernels import Kernel
from gpytorch.means import Mean
from torch import Tensor

from botorch_risk.core import tuned
from botorch_risk.core.errors import InputError, check_integer
from botorch_risk.core.tensors import constant
from botorch_risk.models.core import Embedded, Prior, matern52, squared_distances
from botorch_risk.models.latent import Hyperparameters, corners, scaled
from botorch_risk.models.parts import (
    by_rows,
    check_kernel,
    check_kind,
    check_mean,
    trying,
    working,
)
from botorch_risk.models.priors import set_prior
from botorch_risk.models.task_mix import TaskMix
from botorch_risk.models.transforms import InputMap

# A main effect is a line with a variance of 1, and cosines with those of 1 / (j + 1)^2.
_FREQUENCIES = tuple(math.pi * j for j in range(1, 6))
_AMPLITUDES = (math.sqrt(12), *(math.sqrt(2) / (j + 1) for j in range(1, 6)))
_SAME = 1e-4  # Closer than this, two configurations share their own effect.
# Every Kernel wants one, even without a `lengthscale`, and it is slow to make.
_UNUSED_CONSTRAINT = Positive()


class InteriorMean(Hyperparameters, Mean):
    """`weight * (1/3 - mean((2u - 1)^2))` over the numeric inputs: a dome.

    It averages zero over the cube, and is level outside it.

    Args:
        levels: For each input, its number of labels; 0 for a numeric one.
        weight: The mode of the weight's prior; negative for a bowl.
    """

    weight: Tensor

    def __init__(self, levels: list[int], weight: float) -> None:
        super().__init__(levels, {"weight": (weight, tuned.FIRM_PRIOR)})
        self._shares = tuple((not n) / max(levels.count(0), 1) for n in levels)

    def forward(self, U: Tensor) -> Tensor:
        """The mean at `... x d` points."""
        dome = 1 / 3 - (2 * U - 1).square().clamp_max(1)
        return dome @ (self.weight.double() * constant(self._shares, U.device))


class EffectsKernel(Hyperparameters, Kernel):
    """A constant, main effects, a Matérn 5/2 interaction, and own effects.

    A few inputs explain most of a learner's results by themselves, which main effects
    learn from few runs. A numeric one is a line, which carries a trend out to the
    bounds, and a cosine series. An own effect is what sets a configuration apart from
    its closest neighbours.

    It is the default kernel of `HeteroscedasticGP`, and serves any GPyTorch model whose
    inputs lie in the unit cube and whose targets have a variance of about 1. Each
    parameter has a normal prior, registered under its name followed by `_prior`.

    Args:
        levels: For each input, its number of labels; 0 for a numeric one.

    Attributes:
        log_lengthscale: The log of each input's lengthscale in the interaction.
        log_interaction: The log of the interaction's variance.
        log_main: The log of the variance of each input's main effect.
        log_own: The log of the variance of own effects.

    Example:
        >>> kernel = EffectsKernel([0, 0]) + PeriodicKernel(active_dims=[1])
    """

    resting = False

    log_lengthscale: Tensor
    log_interaction: Tensor
    log_main: Tensor
    log_own: Tensor

    def __init__(self, levels: list[int]) -> None:
        if not isinstance(levels, list | tuple) or not levels:
            raise InputError(f"levels must be a list such as [0, 0], got {levels!r}.")
        levels = [check_integer("Each of levels", n, minimum=0) for n in levels]
        d, firm, loose = len(levels), tuned.FIRM_PRIOR, tuned.LOOSE_PRIOR
        super().__init__(
            levels,
            {
                "log_lengthscale": ([math.log(tuned.LENGTHSCALE * d**0.5)] * d, firm),
                "log_interaction": (0.0, firm),
                "log_main": ([-math.log(d)] * d, loose),
                "log_own": (math.log(tuned.OWN_VARIANCE), 2 * loose),
            },
            lengthscale_constraint=_UNUSED_CONSTRAINT,
        )

    def forward(
        self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any
    ) -> Tensor:
        if x1.shape[-1] != len(self.levels) or params.get("last_dim_is_batch"):
            raise InputError(
                f"This EffectsKernel takes {len(self.levels)} inputs together, "
                f"got {tuple(x1.shape)}."
            )
        prior = self.with_mean(lambda U: torch.zeros_like(U[..., 0]))
        A, B = (x.double()[..., None, :] if diag else x.double() for x in (x1, x2))
        K = prior.covariance(prior.embed(A), prior.embed(B))
        return (K[..., 0, 0] if diag else K).to(x1)

    @property
    def own(self) -> Tensor:
        """The variance of the own effects."""
        return self.log_own.double().exp()

    def with_mean(self, mean: Callable[[Tensor], Tensor]) -> Prior:
        # A point embeds as its scaled inputs, its main-effect features and its mean.
        lengthscale, own = self.log_lengthscale.double().exp(), self.own
        interaction = self.log_interaction.double().exp()
        main = (self.log_main.double() / 2).exp()
        sharpness = -0.5 / (_SAME**2 * lengthscale.detach().pow(-2).sum())
        frequency = constant(_FREQUENCIES, main.device)
        amplitude = constant(_AMPLITUDES, main.device)
        numeric = constant(tuple(float(not n) for n in self.levels), main.device)
        amplitude, rest = (main * numeric).outer(amplitude), 1 + interaction + own

        def embed(U: Tensor) -> Embedded:
            u = U.clamp(0, 1)[..., None]
            shapes = torch.cat([u - 0.5, (u * frequency).cos()], -1)
            effects = [(shapes * amplitude).flatten(-2)]
            effects += [
                corners(U[..., dim], n) * main[dim]
                for dim, n in enumerate(self.levels)
                if n
            ]
            scaled = self.scaled(U, lengthscale)
            return scaled, torch.cat(effects, dim=-1), mean(U)[..., None]

        def covariance(A: Embedded, B: Embedded) -> Tensor:
            (scaled_a, effects_a, *_), (scaled_b, effects_b, *_) = A, B
            squared = squared_distances(scaled_a, scaled_b)
            same = (squared.detach() * sharpness).clamp_(-60, 0).exp_()
            K = (effects_a @ effects_b.mT).add_(1)
            return K.addcmul_(matern52(squared), interaction).addcmul_(same, own)

        return Prior(
            lambda A: A[2][..., 0],
            embed,
            covariance,
            lambda A: A[1].square().sum(-1) + rest,
        )

    def nearness(self, A: Embedded, B: Embedded) -> Tensor:
        # The inputs that matter lead it.
        total = self.log_lengthscale.detach().double().mul(-2).exp().sum()
        return _nearness(A, B, len(self.levels) * total)


class _GivenKernel(gpytorch.Module):
    """Any GPyTorch kernel, with what the model asks of an `EffectsKernel`."""

    own: Any = 0.0

    def __init__(self, kernel: Kernel, levels: list[int]) -> None:
        super().__init__()
        self.given, self.levels = kernel, levels

    def with_mean(self, mean: Callable[[Tensor], Tensor]) -> Prior:
        # A point embeds as inputs for `nearness`, those for the kernel, and its mean.
        kernel = working(self.given)

        def embed(U: Tensor) -> Embedded:
            plain = scaled(U, self.levels, U.new_ones(len(self.levels)))
            return plain, U, mean(U)[..., None]

        return Prior(
            lambda A: A[2][..., 0],
            embed,
            # A copy, since callers work in place.
            lambda A, B: kernel(A[1], B[1]).to_dense().clone(),
            lambda A: by_rows(lambda U: kernel(U, diag=True).to_dense(), A[1]),
        )

    def nearness(self, A: Embedded, B: Embedded) -> Tensor:
        return _nearness(A, B, len(self.levels) ** 2)


def _nearness(A: Embedded, B: Embedded, stretch: Tensor | float) -> Tensor:
    """A Gaussian weight between embedded points."""
    rate = -0.5 / (tuned.NEIGHBOURHOOD**2 * stretch)
    return squared_distances(A[0], B[0]).mul_(rate).clamp_(-60, 0).exp_()


class LevelGP(Hyperparameters):
    """The level of a configuration on the warped scale, and the usual noise around it.

    Stored studies hold its parameters as one vector, so their order must stay.

    Args:
        levels: For each input of the kernel, its number of labels; 0 for a numeric one.
        sign: 1 if high outcomes are good, -1 if low ones are, and 0 if neither.
        tasks: Whether runs are on several tasks, each with a level of its own.
        inputs: What the kernel and the mean see of a point, if not the point itself.
    """

    log_noise: Tensor
    log_task: Tensor
    mean: Mean
    kernel: EffectsKernel | _GivenKernel

    def __init__(
        self,
        levels: list[int],
        sign: int = 0,
        tasks: bool = False,
        inputs: InputMap | None = None,
    ) -> None:
        noise = math.log(tuned.NOISE_VARIANCE), 2 * tuned.LOOSE_PRIOR
        task = {"log_task": (math.log(0.5), tuned.FIRM_PRIOR)} if tasks else {}
        super().__init__(levels, {"log_noise": noise, **task})
        self.mean = InteriorMean(levels, sign * tuned.INTERIOR)
        self.kernel = EffectsKernel(levels).requires_grad_(False)
        self.kernel.resting, self.inputs = True, inputs

    @property
    def covar_module(self) -> Kernel:
        """The kernel as GPyTorch knows it."""
        kernel = self.kernel
        return kernel.given if isinstance(kernel, _GivenKernel) else kernel

    def use_kernel(self, kernel: Kernel, like: Tensor) -> None:
        """Take another kernel, which moves to the device and dtype of `like`."""
        kernel = check_kernel(kernel, self.levels, like)
        fast = type(kernel) is EffectsKernel
        self.kernel = kernel if fast else _GivenKernel(kernel, self.levels)

    def use_mean(self, mean: Mean, like: Tensor) -> None:
        """Take another mean, which moves to the device and dtype of `like`."""
        self.mean = check_mean(mean, self.levels, like)

    def use_priors(self, priors: Mapping[str, gpytorch.priors.Prior]) -> None:
        """Take other priors, on parameters or, without `log_`, their exponentials."""
        owners = {
            name: part
            for part in (self, self.mean, self.kernel)
            if isinstance(part, Hyperparameters)
            for name, _ in part.named_parameters(recurse=False)
        }
        if not isinstance(priors, Mapping):
            raise InputError(f"priors must be a dict, with keys among {list(owners)}.")
        for key, prior in priors.items():
            name = key if key in owners else f"log_{key}"
            if name not in owners or (name != key and name in priors):
                raise InputError(
                    f"priors takes each of {list(owners)} once, with or without its "
                    f"'log_'; got {key!r}."
                )
            check_kind(f"priors[{key!r}]", prior, gpytorch.priors.Prior)
            value = getattr(owners[name], name)
            with trying(f"priors[{key!r}]"):
                density = prior.to(value).log_prob(
                    value if name == key else value.exp()
                )
            if not density.isfinite().all() or density.numel() > value.numel():
                raise InputError(
                    f"priors[{key!r}] must fit the shape of {name}, and allow its "
                    f"first value, {value.tolist()}."
                )
            set_prior(owners[name], name, prior, exponential=name != key)

    @property
    def noise(self) -> Tensor:
        """The variance between the runs of a usual configuration."""
        return self.log_noise.double().exp()

    def tilt(self, mix: TaskMix | None) -> Tensor | None:
        """What `tilted` takes, if there are several tasks."""
        return None if mix is None else mix.tilt * (self.log_task.double() / 2).exp()

    def prior(self) -> Prior:
        """The GP at the current hyperparameters."""
        mean: Callable[[Tensor], Tensor] = self.mean.forward
        if type(self.mean) is not InteriorMean:
            mean = partial(by_rows, working(self.mean))
        prior = self.kernel.with_mean(mean)
        if self.inputs is None:
            return prior
        inputs = working(self.inputs)
        return replace(prior, embed=lambda U: prior.embed(inputs(U)))
