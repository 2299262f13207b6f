"""The prior of the default model's level: its mean, its kernel and its noise."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from botorch_risk.core import tuned
from botorch_risk.core.tensors import constant
from botorch_risk.models.core import Embedded, Prior, matern52, squared_distances
from botorch_risk.models.latent import Hyperparameters, corners
from botorch_risk.models.task_mix import TaskMix

# A main effect is a line with a variance of 1, and cosines with those of 1 / (j + 1)^2.
_FREQUENCIES = tuple(math.pi * j for j in range(1, 6))
_AMPLITUDES = (math.sqrt(12), *(math.sqrt(2) / (j + 1) for j in range(1, 6)))
_SAME = 1e-4  # Closer than this, two configurations share their own effect.


class InteriorMean(Hyperparameters):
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


class EffectsKernel(Hyperparameters):
    """A constant, main effects, a Matérn 5/2 interaction, and own effects.

    A few inputs explain most of a learner's results by themselves, which main effects
    learn from few runs. A numeric one is a line, which carries a trend out to the
    bounds, and a cosine series. An own effect is what sets a configuration apart from
    its closest neighbours.

    Args:
        levels: For each input, its number of labels; 0 for a numeric one.
    """

    log_lengthscale: Tensor
    log_interaction: Tensor
    log_main: Tensor
    log_own: Tensor

    def __init__(self, levels: list[int]) -> None:
        d, firm, loose = len(levels), tuned.FIRM_PRIOR, tuned.LOOSE_PRIOR
        super().__init__(
            levels,
            {
                "log_lengthscale": ([math.log(tuned.LENGTHSCALE * d**0.5)] * d, firm),
                "log_interaction": (0.0, firm),
                "log_main": ([-math.log(d)] * d, loose),
                "log_own": (math.log(tuned.OWN_VARIANCE), 2 * loose),
            },
        )

    @property
    def own(self) -> Tensor:
        """The variance of the own effects."""
        return self.log_own.double().exp()

    def with_mean(self, mean: InteriorMean) -> Prior:
        """The GP at the current hyperparameters.

        A point embeds as its scaled inputs, its main-effect features and its mean.
        """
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
        """A Gaussian weight between embedded points, led by the inputs that matter."""
        total = self.log_lengthscale.double().mul(-2).exp().sum()
        rate = -0.5 / (tuned.NEIGHBOURHOOD**2 * len(self.levels) * total)
        return squared_distances(A[0], B[0]).mul_(rate).clamp_(-60, 0).exp_()


class LevelGP(Hyperparameters):
    """The level of a configuration on the warped scale, and the usual noise around it.

    Args:
        levels: For each input, its number of labels; 0 for a numeric one.
        sign: 1 if high outcomes are good, -1 if low ones are, and 0 if neither.
        tasks: Whether runs are on several tasks, each with a level of its own.
    """

    log_noise: Tensor
    log_task: Tensor

    def __init__(self, levels: list[int], sign: int = 0, tasks: bool = False) -> None:
        noise = math.log(tuned.NOISE_VARIANCE), 2 * tuned.LOOSE_PRIOR
        task = {"log_task": (math.log(0.5), tuned.FIRM_PRIOR)} if tasks else {}
        super().__init__(levels, {"log_noise": noise, **task})
        self.mean = InteriorMean(levels, sign * tuned.INTERIOR)
        self.kernel = EffectsKernel(levels)

    @property
    def noise(self) -> Tensor:
        """The variance between the runs of a usual configuration."""
        return self.log_noise.double().exp()

    def tilt(self, mix: TaskMix | None) -> Tensor | None:
        """What `tilted` takes, if there are several tasks."""
        return None if mix is None else mix.tilt * (self.log_task.double() / 2).exp()

    def prior(self) -> Prior:
        """The GP at the current hyperparameters."""
        return self.kernel.with_mean(self.mean)

    def log_prior(self) -> Tensor:
        return super().log_prior() + self.mean.log_prior() + self.kernel.log_prior()
