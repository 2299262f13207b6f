"""A GP of the mean outcome and of the variance between runs."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, Self

import torch
from botorch.models.gpytorch import GPyTorchModel
from botorch.models.model import FantasizeMixin, Model
from botorch.models.transforms import Normalize
from botorch.posteriors import GPyTorchPosterior
from gpytorch.likelihoods import GaussianLikelihood
from gpytorch.mlls import MarginalLogLikelihood
from gpytorch.models import GP
from torch import Tensor

from botorch_risk.core.collapses import tamed
from botorch_risk.core.errors import (
    InputError,
    UnsupportedError,
    check_flag,
    check_number,
)
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.core.tensors import find_rows, standardisation
from botorch_risk.models.base import BoxModule
from botorch_risk.models.belief import Belief
from botorch_risk.models.estimator import Estimator, Solution, Stage
from botorch_risk.models.fantasy import FantasyModel
from botorch_risk.models.fit import fit_model
from botorch_risk.models.plain import TwoGPEstimator
from botorch_risk.models.posterior import GaussianModel, gaussian_posterior
from botorch_risk.models.related import RelatedLevel
from botorch_risk.models.replicates import Replicates
from botorch_risk.models.scores import ScoreBelief, score_belief
from botorch_risk.models.shrunk import ShrinkageEstimator, ShrunkSolution
from botorch_risk.models.training import check_training_data, input_bounds
from botorch_risk.models.warp import LogTailWarp, Warp


class HeteroscedasticGP(BoxModule, GP, GaussianModel, GPyTorchModel, FantasizeMixin):  # type: ignore[misc]
    """A model of the mean outcome f(x) and of the run-to-run variance v(x).

    It takes one row per run, in raw units, and predicts in them. Equal rows of
    `train_X` are replicates, and their counts may differ. Results have the device
    and dtype of `train_X`; the linear algebra is always in float64.

    Args:
        train_X: `runs x d` configurations.
        train_Y: `runs x 1` (or `runs`) outcomes.
        train_Yvar: Their measurement variances where known, else NaN. A
            configuration's noise is never taken to be below these.
        bounds: `2 x d` bounds of the search; by default those of the data.
        input_transform: A `Normalize` may give the bounds instead, as Ax does.
        categorical: Dimensions whose whole numbers are labels with no order.
        form: "shrunk" has main effects, an effect of each configuration's own, and
            variances shrunk towards their neighbours'. "plain" is RAHBO's two GPs.
        beta: In the plain form, a run's noise is v plus `sqrt(beta)` of its sd.
        failed: Which runs failed, so that their outcomes are only stand-ins.
        index: If given, `train_X` holds each configuration once, and this holds
            the row of each run. It saves finding the replicates.
        maximize: Whether high outcomes are good, if the outcome is an objective. The
            default form then warps the bad end, and expects the interior to be better
            than the bounds; either form keeps penalties from drowning the rest.
        tasks: For runs on several tasks, `runs x tasks` one-hot rows. Outcomes must be
            on a common scale, and predictions are over all tasks and seeds together.
        related: Fitted models of other tasks, in the same bounds and direction. They
            shape the prior of the mean, as far as the runs here bear them out.

    Example:
        >>> model = fit_model(HeteroscedasticGP(train_X, train_Y, bounds=bounds))
        >>> model.posterior(X).mean, model.variance_posterior(X).mean
    """

    offset: Tensor
    scale: Tensor
    form: Estimator
    warp: Warp

    def __init__(
        self,
        train_X: Tensor,
        train_Y: Tensor,
        train_Yvar: Tensor | None = None,
        bounds: Tensor | None = None,
        input_transform: Normalize | None = None,
        *,
        categorical: Sequence[int] = (),
        form: Literal["shrunk", "plain"] = "shrunk",
        beta: float | None = None,
        failed: Tensor | None = None,
        index: Tensor | None = None,
        maximize: bool | None = None,
        tasks: Tensor | None = None,
        related: Sequence[HeteroscedasticGP] = (),
    ) -> None:
        super().__init__()
        self._set_runs(
            *check_training_data(train_X, train_Y, train_Yvar, failed, index)
        )
        self._sign = 0 if maximize is None else 2 * check_flag("maximize", maximize) - 1
        X, y = self._X, self._tamed()
        self._set_box(X, input_bounds(X, bounds, input_transform), categorical)
        if form != "shrunk" and (related or tasks is not None):
            raise InputError("tasks and related need the default form.")
        if tasks is not None and (
            tasks.ndim != 2 or len(tasks) != len(y) or tasks.shape[1] < 2
        ):
            raise InputError(
                f"tasks must have shape {len(y)} x tasks, for two or more."
            )
        if any(
            other.bounds.shape != self.bounds.shape
            or not torch.equal(other.bounds.to(self.bounds), self.bounds)
            for other in related
        ):
            raise InputError("A related model must have the same bounds.")
        self._tasks, self._related = tasks, list(related)
        self.form = _make_form(form, self.levels, beta, self._sign, tasks is not None)
        weight = self.form.weights(torch.bincount(self._index).to(y))[self._index]
        for name, value in zip(
            ("offset", "scale"), standardisation(y, weight), strict=True
        ):
            self.register_buffer(name, value)
        self.warp = Warp()
        if self._sign and form == "shrunk":
            self.warp = LogTailWarp((y - self.offset) / self.scale, weight, self._sign)
        self._follow(X)

    def variance_posterior(self, X: Tensor) -> GPyTorchPosterior:
        """The posterior of the run-to-run variance, in units of Y squared.

        It is Gaussian with a mean of at least zero; clamp samples and bounds at zero.
        """
        mean, covariance = self._solution.variance_joint(self._unit(X))
        unit = self.scale.double().square()
        return gaussian_posterior(
            unit * mean, unit.square() * covariance, False, X.dtype
        )

    def mean_joint(self, X: Tensor) -> tuple[Tensor, Tensor]:
        mean, covariance = self._solution.mean_joint(self._unit(X))
        scale = self.scale.double()
        return self.offset + scale * mean, scale.square() * covariance

    def run_variance(self, X: Tensor) -> Tensor:
        return self.scale.double().square() * self._solution.moments(self._unit(X))[2]

    def belief(self, X: Tensor, risk: RiskMeasure, maximize: bool = True) -> Belief:
        """The moments behind bounds on the score, at each of `... x d` points."""
        U = self._unit(X)
        mean, mean_sd, variance, variance_sd = self._solution.moments(U)
        sign, scale = 1 if maximize else -1, self.scale.double()
        shapes = self._cached((risk, sign), lambda: self.replicates.shapes(risk, sign))
        return Belief(
            risk,
            sign * (self.offset + scale * mean),
            scale * mean_sd,
            scale.square() * variance,
            scale.square() * variance_sd,
            shapes[find_rows(U, self.replicates.U)],
        )

    def score_belief(
        self, X: Tensor | None, risk: RiskMeasure, maximize: bool = True
    ) -> ScoreBelief:
        """The posterior of the score at `... x d` points, negated if minimising.

        It follows the shape of each configuration's own runs. With None for `X`, it is
        at the distinct configurations of `replicates`, which takes little time.
        """
        solution, data, sign = self._shrunk, self.replicates, 1 if maximize else -1
        if X is None:
            at = solution.predict_at_data()
        else:
            at = solution.predict(self._unit(X).reshape(-1, X.shape[-1]))
        flat = score_belief(at, data, risk, sign, self.offset, self.scale.double())
        if X is None or X.ndim == 2:
            return flat
        return ScoreBelief(*(part.view(X.shape[:-1]) for part in vars(flat).values()))

    def warped(self, score: Tensor, maximize: bool = True) -> Tensor:
        """Scores, as `score_belief` gives them, on the scale of its `warped`."""
        sign = 1 if maximize else -1
        return sign * self.warp((sign * score - self.offset) / self.scale)

    def possible_fall(self, X: Tensor, maximize: bool = True) -> Tensor:
        """How far a run at each of `m x d` points might fall short of its level.

        The runs around it tell. It is never beyond the floor.
        """
        solution, sign, U = self._solution, 1 if maximize else -1, self._unit(X)
        level = solution.mean_at(U)
        fallen = level - sign * solution.fall(U, sign)
        start, end = sign * self.warp.inverse(torch.stack([level, fallen]))
        return self.scale * (start - end.maximum(self.replicates.floors[sign])).relu()

    def residuals(self) -> Tensor:
        """The leave-one-out residual of each of `replicates`, on the warped scale."""
        return self._shrunk.residuals()

    def surprises(self) -> Tensor:
        """How far each run lies above the level that the other runs predict for it."""
        data, solution = self.replicates, self._solution
        if isinstance(solution, ShrunkSolution):
            return solution.surprises()
        return data.z - solution.mean_at(data.U)[data.index]

    def skill(self) -> Tensor:
        """How surely runs that were left out are predicted, as a t statistic."""
        return self._shrunk.skill()

    def expecting(self, X: Tensor) -> Self:
        """A view of the model in which runs at `m x d` points came out as predicted.

        Estimates stay and uncertainty shrinks, which spreads out parallel runs. The
        view shares the hyperparameters, and is for predictions only.
        """
        if self._cache.get("expected") is not X:
            view = copy.copy(self)
            solution = self._solution.expecting(self._unit(X).reshape(-1, X.shape[-1]))
            view._cache = {"solution": solution, "replicates": self.replicates}
            self._cache |= {"expected": X, "view": view}
        return self._cache["view"]

    def condition_on_observations(  # type: ignore[override]
        self, X: Tensor, Y: Tensor, noise: Tensor | None = None, **kwargs: Any
    ) -> Model:
        """A new model with more runs, at the same hyperparameters.

        Args:
            X: `m x d` configurations, which may repeat earlier ones.
            Y: `m x 1` outcomes.
            noise: Their measurement variances, as `train_Yvar`.

        Returns:
            A `HeteroscedasticGP`. With batch dimensions, as from `fantasize`, it is
            a batched model of the mean in which the variance stays as it is.
        """
        if kwargs:
            raise UnsupportedError(f"Unknown arguments: {sorted(kwargs)}.")
        if self._tasks is not None and X.ndim == Y.ndim == 2:
            raise UnsupportedError("New runs need their tasks; build a new model.")
        self._unit(X)
        if X.ndim > 2 or Y.ndim > 2:
            return FantasyModel(self, X, Y, noise)
        if not len(X) and not len(Y):
            return copy.deepcopy(self)
        X, index, y, known, failed = check_training_data(X.to(self._X), Y, noise)
        model = copy.deepcopy(self)
        model._set_runs(
            *check_training_data(
                torch.cat([self._X[self._index], X[index]]),
                torch.cat([self._y, y]),
                torch.cat([self._known, known]),
                torch.cat([self._failed, failed]),
            )
        )
        return model

    @property
    def replicates(self) -> Replicates:
        """The training data by configuration, in standardised units."""
        return self._cached("replicates", self._summarise)

    def fit_stages(self) -> Iterator[Stage]:
        """What `fit_model` maximises."""
        return self.form.stages(self.replicates)

    # The rest is what BoTorch, GPyTorch and Ax expect of a model.

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    @property
    def train_inputs(self) -> tuple[Tensor]:
        return (self._X[self._index],)

    @property
    def train_targets(self) -> Tensor:
        return self._y.to(self._X)

    @property
    def likelihood(self) -> GaussianLikelihood:
        """Marks the noise as Gaussian, so that callers can build an MLL to fit by."""
        return GaussianLikelihood()

    def custom_fit(self, mll: MarginalLogLikelihood, **options: Any) -> Any:
        """Let `fit_gpytorch_mll` run `fit_model`."""
        if given := [name for name, value in options.items() if value]:
            raise UnsupportedError(f"HeteroscedasticGP's fit does not take {given}.")
        fit_model(self)
        return mll.eval()

    def forward(self, X: Tensor) -> Any:
        return gaussian_posterior(*self.mean_joint(X), False, X.dtype).distribution

    def load_state_dict(  # type: ignore[override]
        self,
        state_dict: Mapping[str, Any],
        strict: bool = True,
        keep_transforms: bool = True,
        assign: bool = False,
    ) -> Any:
        # GPyTorchModel's version re-transforms stored targets; ours are kept raw.
        return torch.nn.Module.load_state_dict(self, state_dict, strict, assign)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        X = fn(self._X)
        rest = (
            part.to(X.device)
            for part in (self._index, self._y, self._known, self._failed)
        )
        self._set_runs(X, *rest)
        return super()._apply(fn, recurse)

    def _set_runs(
        self, X: Tensor, index: Tensor, y: Tensor, known: Tensor, failed: Tensor
    ) -> None:
        self._X, self._index, self._y = X, index, y
        self._known, self._failed = known, failed
        self._clear_cache()

    @property
    def _solution(self) -> Solution:
        return self._cached("solution", lambda: self.form.solve(self.replicates))

    @property
    def _shrunk(self) -> ShrunkSolution:
        if not isinstance(solution := self._solution, ShrunkSolution):
            raise UnsupportedError(
                "The plain form has bounds only; use RiskUCB with it."
            )
        return solution

    def _tamed(self) -> Tensor:
        return self._sign * tamed(self._sign * self._y) if self._sign else self._y

    def _summarise(self) -> Replicates:
        scale = self.scale.double()
        y, on_scale = ((y - self.offset) / scale for y in (self._y, self._tamed()))
        known = self._known / scale.square()
        tasks = None if self._tasks is None else self._tasks.to(y)
        related = tuple(other._as_related() for other in self._related)
        U, index, failed = self._unit(self._X), self._index, self._failed
        return Replicates.of(
            U, index, y, on_scale, known, failed, self.warp, tasks, related
        )

    def _as_related(self) -> RelatedLevel:
        return self._cached(
            "related", lambda: RelatedLevel(self._shrunk.level, self.replicates.U)
        )


def _make_form(
    name: str, levels: list[int], beta: float | None, sign: int, tasks: bool
) -> Estimator:
    if name == "plain":
        return TwoGPEstimator(
            levels, 1.0 if beta is None else check_number("beta", beta, 0)
        )
    if name != "shrunk" or beta is not None:
        raise InputError(
            'form must be "shrunk", without beta, or "plain"; '
            f"got {name!r} and beta={beta}."
        )
    return ShrinkageEstimator(levels, sign, tasks)
