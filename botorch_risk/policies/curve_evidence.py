"""Evidence for BOIL, in which runs of every length count."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from torch import Tensor

from botorch_risk.core.collapses import tamed
from botorch_risk.core.curves import Curve
from botorch_risk.core.log import as_stored
from botorch_risk.core.tensors import with_column
from botorch_risk.models import LearningCurveGP
from botorch_risk.models.posterior import GaussianModel
from botorch_risk.policies.evidence import Evidence
from botorch_risk.policies.fits import refit


class _AtFullLength(GaussianModel):
    """The last value of the curve, as a model of the configuration alone."""

    def __init__(self, curves: LearningCurveGP) -> None:
        super().__init__()
        self.curves = curves.uncompressed()

    def mean_joint(self, X: Tensor) -> tuple[Tensor, Tensor]:
        return self.curves.mean_joint(
            with_column(X, [self.curves.max_steps])[..., 0, :]
        )

    def run_variance(self, X: Tensor) -> Tensor:
        return self.curves.run_variance(X)


class CurveEvidence(Evidence):
    """Counts runs of every length, in one `LearningCurveGP`."""

    def __init__(
        self, *arguments: Any, curve_options: Mapping[str, Any], **keywords: Any
    ) -> None:
        super().__init__(*arguments, **keywords)
        self._curve_options = curve_options
        # A short run's success counts only until there is word of the full length.
        sound = self._having(self.final & ~self._values.isnan())
        self.succeeded &= (sound | ~self._having(self.final))[self.visited]

    def _observed(self, final: np.ndarray) -> np.ndarray:
        return np.ones_like(final)

    @cached_property
    def curves(self) -> LearningCurveGP:
        """The model of all runs."""
        space, log = self.problem.space, self.log
        model = LearningCurveGP(
            log.at(self._configuration),
            self._as_utilities(),
            self.problem.full_length,
            space.bounds,
            categorical=space.categorical,
            **self._curve_options,
        )
        self.fits["curves"] = refit(
            model, model, self.fits.get("curves"), self.finished, 1.0, space.device
        )
        return model

    @cached_property
    def outcome(self) -> GaussianModel:
        return _AtFullLength(self.curves)

    def possible_fall(self, X: Tensor) -> Tensor:
        mean = self.outcome.mean_joint(X[:, None].to(self.X))[0][:, 0].cpu()
        return (mean - tamed(self.utilities).min()).relu()

    def _as_utilities(self) -> list[Curve]:
        """Higher is better, and a failed run is its stand-in alone, at full length.

        In a mean over the curve, a good start would all but hide the failure.
        """
        full = self.problem.full_length
        runs = [
            ([full], [math.nan]) if run.status == "failed" else run.points(full)
            for run in self.log.evidence()
        ]
        flat = self._values.new_tensor(
            [as_stored(v) for _, values in runs for v in values]
        )
        utilities = iter(tamed(self.problem.utilities(flat)).tolist())
        return [Curve(steps, list(islice(utilities, len(steps)))) for steps, _ in runs]
