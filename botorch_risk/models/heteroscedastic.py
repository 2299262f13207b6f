"""A GP of the mean outcome and of the variance between runs."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import torch
from botorch.models.gpytorch import GPyTorchModel
from botorch.models.model import FantasizeMixin, Model
from botorch.models.transforms import Normalize
from botorch.models.transforms.input import InputTransform
from botorch.models.transforms.outcome import OutcomeTransform
from botorch.posteriors import GPyTorchPosterior
from botorch.sampling.pathwise.utils import GetTrainInputs
from gpytorch.distributions import MultivariateNormal
from gpytorch.kernels import Kernel
from gpytorch.means import Mean
from gpytorch.mlls import MarginalLogLikelihood
from gpytorch.models import GP
from gpytorch.priors import Prior
from linear_operator.operators import DenseLinearOperator
from torch import Tensor

from botorch_risk.core.collapses import tamed
from botorch_risk.core.devices import all_sent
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
from botorch_risk.models.folds import Foldable
from botorch_risk.models.level import LevelGP
from botorch_risk.models.likelihood import (
    OWN_FIT,
    PriorAtRuns,
    RunLikelihood,
    WarpTransform,
    check_fit,
)
from botorch_risk.models.parts import check_kind
from botorch_risk.models.plain import TwoGPEstimator
from botorch_risk.models.posterior import GaussianModel, gaussian_posterior
from botorch_risk.models.related import RelatedLevel
from botorch_risk.models.replicates import Replicates
from botorch_risk.models.scores import ScoreBelief, score_belief
from botorch_risk.models.shrunk import ShrinkageEstimator, ShrunkSolution
from botorch_risk.models.training import (
    bounds_in,
    check_labels,
    check_tasks,
    check_training_data,
    input_bounds,
)
from botorch_risk.models.transforms import InputMap, TransformWarp
from botorch_risk.models.warp import LogTailWarp, Warp

_MAX_JOINT = 10_000  # The most points of which `forward` builds the covariance matrix.


@dataclass
class _Runs:
    """What `check_training_data` gives. A model shares it with its views."""

    X: Tensor
    index: Tensor
    y: Tensor
    known: Tensor
    failed: Tensor


class HeteroscedasticGP(  # type: ignore[misc]
    BoxModule, GP, GaussianModel, GPyTorchModel, FantasizeMixin, Foldable
):
    """A model of the mean outcome f(x) and of the run-to-run variance v(x).

    It takes one row per run, in raw units, and predicts in them. Equal rows of
    `train_X` are replicates, and their counts may differ. Results have the device
    and dtype of `train_X`; the linear algebra is always in float64.

    Args:
        train_X: `runs x d` configurations. With `folds x runs x d`, as from
            `batch_cross_validation`, the result is a batch of such models.
        train_Y: `runs x 1` (or `runs`) outcomes.
        train_Yvar: Their measurement variances where known, else NaN. A
            configuration's noise is never taken to be below these.
        bounds: `2 x d` bounds of the search; by default those of the data.
        input_transform: A BoTorch transform such as `Log10` or `Warp`, whose
            parameters are fitted too. A `Normalize` may give the bounds, as in Ax.
        outcome_transform: A BoTorch transform such as `Log` or `Standardize`, after
            which runs are normal. It replaces the warp that `maximize` brings.
        covar_module: A GPyTorch kernel in place of the `EffectsKernel`. It sees the
            transformed inputs, scaled to the unit cube, and standardised outcomes.
        mean_module: A GPyTorch mean, on the same scales.
        priors: Other priors for the model's own hyperparameters, by name: "log_noise",
            "log_task", the default mean's "weight", and those of `EffectsKernel`.
            Without "log_", a prior is on the positive value itself.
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
    _expected: Tensor | None = None  # In a view, the runs that it expects.

    def __init__(
        self,
        train_X: Tensor,
        train_Y: Tensor,
        train_Yvar: Tensor | None = None,
        bounds: Tensor | None = None,
        input_transform: InputTransform | None = None,
        # Ax finds these only if they can be given by position.
        outcome_transform: OutcomeTransform | None = None,
        covar_module: Kernel | None = None,
        mean_module: Mean | None = None,
        *,
        priors: Mapping[str, Prior] | None = None,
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
        self._runs = _Runs(
            *check_training_data(train_X, train_Y, train_Yvar, failed, index)
        )
        self._sign = 0 if maximize is None else 2 * check_flag("maximize", maximize) - 1
        X, y = self._runs.X, self._tamed()
        bounds = input_bounds(X, bounds_in(input_transform, bounds))
        self._set_box(X, bounds, categorical)
        check_labels(X, bounds, categorical)
        if tasks is not None:
            check_tasks(tasks, len(y))
        for other in related:
            self._check_related(other)
        self._tasks, self._related = tasks, list(related)
        inputs = None
        if input_transform is not None:
            inputs = InputMap(input_transform, X, bounds, self.levels)
            if type(input_transform) is Normalize:  # The unit cube is all that it asks.
                inputs = None
        self.form = self._make_form(form, beta, inputs)
        self._set_units(y, outcome_transform)
        self._follow(X)
        if covar_module is not None:
            self._assign("covar_module", covar_module)
        if mean_module is not None:
            self._assign("mean_module", mean_module)
        if priors is not None:
            self._level_gp("priors").use_priors(priors)
        self._cache["tamed"] = y

    def variance_posterior(self, X: Tensor) -> GPyTorchPosterior:
        """The posterior of the run-to-run variance, in units of Y squared.

        It is Gaussian with a mean of at least zero; clamp samples and bounds at zero.
        """
        return gaussian_posterior(*self.variance_joint(X), False, X.dtype)

    def variance_joint(self, X: Tensor) -> tuple[Tensor, Tensor]:
        mean, covariance = self._solution.variance_joint(self._unit(X))
        unit = self.scale.double().square()
        return unit * mean, unit.square() * covariance

    def mean_joint(self, X: Tensor) -> tuple[Tensor, Tensor]:
        mean, covariance = self._solution.mean_joint(self._unit(X))
        scale = self.scale.double()
        return self.offset + scale * mean, scale.square() * covariance

    def mean_marginal(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and sd of the mean outcome at each of `... x d` points."""
        solution, U = self._solution, self._unit(X)
        if type(self.warp) is Warp:  # Then the variance between runs plays no part.
            mean, variance = solution.level.marginal(U)
            sd = variance.sqrt()
        else:
            mean, sd, *_ = solution.moments(U)
        return self.offset + self.scale * mean, self.scale * sd

    def run_variance(self, X: Tensor) -> Tensor:
        return self.scale.double().square() * self._solution.moments(self._unit(X))[2]

    def belief(self, X: Tensor, risk: RiskMeasure, maximize: bool = True) -> Belief:
        """The moments behind bounds on the score, at each of `... x d` points."""
        solution, U = self._solution, self._unit(X)
        mean, mean_sd, variance, variance_sd = solution.moments(U)
        sign, scale = 1 if maximize else -1, self.scale.double()
        shapes = self._cached((risk, sign), lambda: solution.data.shapes(risk, sign))
        return Belief(
            risk,
            sign * (self.offset + scale * mean),
            scale * mean_sd,
            scale.square() * variance,
            scale.square() * variance_sd,
            shapes[find_rows(U, solution.data.U)],
        )

    def score_belief(
        self, X: Tensor | None, risk: RiskMeasure, maximize: bool = True
    ) -> ScoreBelief:
        """The posterior of the score at `... x d` points, negated if minimising.

        It follows the shape of each configuration's own runs. With None for `X`, it is
        at the distinct configurations of `replicates`, which takes little time.
        """
        solution, sign = self._shrunk, 1 if maximize else -1
        if X is None:
            at = solution.predict_at_data()
        else:
            at = solution.predict(self._unit(X).reshape(-1, X.shape[-1]))
        units = self.offset, self.scale.double()
        flat = score_belief(at, solution.data, risk, sign, *units)
        if X is None or X.ndim == 2:
            return flat
        return ScoreBelief(*(part.view(X.shape[:-1]) for part in vars(flat).values()))

    def warped(self, score: Tensor, maximize: bool = True) -> Tensor:
        """Scores, as `score_belief` gives them, on the scale of its `warped`."""
        sign = 1 if maximize else -1
        return sign * self.replicates.warp((sign * score - self.offset) / self.scale)

    def possible_fall(self, X: Tensor, maximize: bool = True) -> Tensor:
        """How far a run at each of `m x d` points might fall short of its level.

        The runs around it tell. It is never beyond the floor.
        """
        solution, sign, U = self._solution, 1 if maximize else -1, self._unit(X)
        level = solution.mean_at(U)
        fallen = level - sign * solution.fall(U, level, sign)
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
        solution = self._solution
        if self._cache.get("expected") is not X:
            U = self._unit(X.detach()).reshape(-1, X.shape[-1])
            known = [] if self._expected is None else [self._expected.to(U)]
            view = self._view(_expected=torch.cat([*known, U]))
            view._current("solution", lambda: solution.expecting(U))
            view._cache["replicates"] = solution.data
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
            a batched model of the mean in which the variance stays as it is, and a
            known `noise` is all the noise of its run.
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
        old = self._runs
        new = _Runs(*check_training_data(X.to(old.X), Y, noise))
        model = copy.deepcopy(self)
        model._runs = _Runs(
            *check_training_data(
                torch.cat([old.X[old.index], new.X[new.index]]),
                torch.cat([old.y, new.y]),
                torch.cat([old.known, new.known]),
                torch.cat([old.failed, new.failed]),
            )
        )
        model._current("replicates", model._summarise)  # The warp may refuse a run.
        return model

    @property
    def replicates(self) -> Replicates:
        """The training data by configuration, in standardised units."""
        return self._current("replicates", self._summarise)

    def fit_stages(self) -> Iterator[Stage]:
        """What `fit_model` maximises."""
        return self.form.stages(self.replicates)

    # What BoTorch, GPyTorch and Ax expect of a model. They ask whether a part is there
    # with `hasattr`, so one that is not raises an AttributeError.

    @property
    def covar_module(self) -> Kernel:
        """The kernel of the default form. Another one may be assigned."""
        return self.form.gp.covar_module

    @property
    def mean_module(self) -> Mean:
        """The prior mean of the default form. Another one may be assigned."""
        return self.form.gp.mean

    @property
    def input_transform(self) -> InputTransform:
        return self.form.gp.inputs.transform

    @property
    def outcome_transform(self) -> OutcomeTransform:
        if isinstance(self.warp, LogTailWarp):
            return WarpTransform(self.warp, self.offset, self.scale)
        return self.warp.transform  # type: ignore[return-value]

    @property
    def likelihood(self) -> RunLikelihood:
        """The noise of the training runs, as BoTorch's `loo_cv` needs it."""
        return RunLikelihood(self._noise_of_runs)

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    @property
    def train_inputs(self) -> tuple[Tensor]:
        """The configuration of each run, before any transform."""
        return (self._runs.X[self._runs.index],)

    @property
    def train_targets(self) -> Tensor:
        """The outcome of each run, after the `outcome_transform` if there is one."""
        return self._as_targets(self._tamed()).to(self._runs.X)

    def custom_fit(self, mll: MarginalLogLikelihood, **options: Any) -> Any:
        """Let `fit_gpytorch_mll` run `fit_model`."""
        check_fit(mll, options)
        fit_model(self)
        return mll.eval()

    def get_fantasy_model(
        self, X: Tensor, targets: Tensor, noise: Tensor | None = None
    ) -> Model:
        """Let a `ModelListGP` add runs, which it gives as `train_targets`."""
        runs = targets[..., None], None if noise is None else noise[..., None]
        if hasattr(self, "outcome_transform"):
            runs = self.outcome_transform.untransform(*runs)
        return self.condition_on_observations(X, *runs)

    def forward(self, X: Tensor) -> MultivariateNormal:
        """The prior at `n x d` points, on the scale of `train_targets`."""
        if X.shape[:-1].numel() > _MAX_JOINT:
            raise InputError(
                f"The joint prior, which loo_cv needs, takes at most {_MAX_JOINT} runs."
            )
        data, (shift, unit) = self.replicates, self._target_units()
        prior = self._current("prior", lambda: self.form.prior(data))
        points = prior.embed(self._unit(X))
        mean = (shift + unit * prior.mean(points)).expand(X.shape[:-1])
        K = unit.square() * prior.covariance(points, points)
        at_runs = torch.equal(X, self.train_inputs[0].to(X))
        kind = PriorAtRuns if at_runs else MultivariateNormal
        return kind(mean.to(X), DenseLinearOperator(K.to(X)))

    def __call__(self, X: Tensor) -> MultivariateNormal:
        if self.training:
            raise UnsupportedError(OWN_FIT)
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

    def _set_transformed_inputs(self) -> None:
        """The inputs stay raw, since their transform is applied within the GP."""

    def _assign(self, name: str, part: Any) -> None:
        if name == "covar_module":
            self._level_gp(name).use_kernel(part, self._runs.X)
        elif name == "mean_module":
            self._level_gp(name).use_mean(part, self._runs.X)
        else:
            super()._assign(name, part)
        self._clear_cache()

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        runs, X = self._runs, fn(self._runs.X)
        vars(runs).update(all_sent(vars(runs) | {"X": X}, X.device))
        self._related[:] = [
            other
            if other.bounds.device == X.device
            else copy.deepcopy(other).to(X.device)
            for other in self._related
        ]
        return super()._apply(fn, recurse)

    def _check_related(self, other: HeteroscedasticGP) -> None:
        check_kind("Each of related", other, HeteroscedasticGP)
        other._level_gp("A related model")
        if not torch.equal(other._host_bounds.to(self.bounds), self.bounds):
            raise InputError("A related model must have the same bounds.")
        if other._sign * self._sign < 0:
            raise InputError("A related model must have the same `maximize`.")

    def _make_form(
        self, name: str, beta: float | None, inputs: InputMap | None
    ) -> Estimator:
        tasks = self._tasks is not None
        if name == "plain":
            if self._related or tasks or inputs is not None:
                raise InputError(
                    "tasks, related, and an input_transform other than a Normalize "
                    "need the default form."
                )
            beta = 1.0 if beta is None else check_number("beta", beta, 0)
            return TwoGPEstimator(self.levels, beta)
        if name != "shrunk" or beta is not None:
            raise InputError(
                'form must be "shrunk", without beta, or "plain"; '
                f"got {name!r} and beta={beta}."
            )
        levels = self.levels if inputs is None else inputs.levels
        gp = LevelGP(levels, self._sign, tasks, inputs)
        return ShrinkageEstimator(gp, self._sign)

    def _level_gp(self, wanted_for: str) -> LevelGP:
        if not isinstance(self.form, ShrinkageEstimator):
            raise InputError(f"{wanted_for} needs the default form.")
        return self.form.gp

    def _set_units(self, y: Tensor, transform: OutcomeTransform | None) -> None:
        """Choose how outcomes are standardised and then warped."""
        index = self._runs.index
        weight = self.form.weights(torch.bincount(index).to(y))[index]
        offset, scale = standardisation(y, weight)
        if transform is not None:
            check_kind("outcome_transform", transform, OutcomeTransform)
            if not transform._is_linear:
                self._level_gp("An outcome_transform that is not linear")
                # An offset would take the digits of the small values under a log.
                offset = torch.zeros_like(offset)
            units = torch.stack([offset, scale])
            self.warp = TransformWarp(transform, y, weight, units)
        elif self._sign and isinstance(self.form, ShrinkageEstimator):
            self.warp = LogTailWarp((y - offset) / scale, weight, self._sign)
        else:
            self.warp = Warp()
        self.register_buffer("offset", offset)
        self.register_buffer("scale", scale)

    def _as_targets(self, y: Tensor) -> Tensor:
        transform = getattr(self, "outcome_transform", None)
        return y if transform is None else transform(y[:, None])[0][:, 0]

    def _target_units(self) -> tuple[Tensor, Tensor]:
        """The shift and the factor from the warped scale to that of the targets."""
        z = torch.arange(2, dtype=torch.float64, device=self.scale.device)
        ends = self._as_targets(self.offset + self.scale * self.warp.inverse(z))
        return ends[0], ends[1] - ends[0]

    def _noise_of_runs(self) -> Tensor:
        solution = self._solution
        data = solution.data
        if isinstance(solution, ShrunkSolution):
            variance = solution.predict_at_data().variance.maximum(data.known)
        else:  # Its estimate may be 0, so it takes the upper bound as the noise.
            variance = solution.level.noise[: len(data.U)] * data.count
        noise = self._target_units()[1].square() * variance
        return noise[data.index].to(self._runs.X)

    def _state(self) -> Any:
        return super()._state(), [other._state() for other in self._related]

    @property
    def _solution(self) -> Solution:
        def solve() -> Solution:
            solution, U = self.form.solve(self.replicates), self._expected
            return (
                solution if U is None else solution.expecting(U.to(self.scale.device))
            )

        return self._current("solution", solve)

    @property
    def _shrunk(self) -> ShrunkSolution:
        if not isinstance(solution := self._solution, ShrunkSolution):
            raise UnsupportedError(
                "The plain form has bounds only; use RiskUCB with it."
            )
        return solution

    def _tamed(self) -> Tensor:
        y = self._runs.y
        return self._sign * tamed(self._sign * y) if self._sign else y

    @property
    def _host_bounds(self) -> Tensor:
        return self._cached("host bounds", self.bounds.cpu)

    def _summaries(self) -> dict[str, Any]:
        return {"replicates": self.replicates}

    def _summarise(self) -> Replicates:
        runs, scale = self._runs, self.scale.double()
        y = (runs.y - self.offset) / scale
        on_scale = (self._cached("tamed", self._tamed) - self.offset) / scale
        known, warp = runs.known / scale.square(), self.warp.over(on_scale)
        tasks = None if self._tasks is None else self._tasks.to(y)
        related = tuple(other._as_related() for other in self._related)
        U = self._unit(runs.X)
        return Replicates.of(
            U, runs.index, y, on_scale, known, runs.failed, warp, tasks, related
        )

    def _as_related(self) -> RelatedLevel:
        return self._current(
            "related", lambda: RelatedLevel(self._shrunk.level, self.replicates.U)
        )


@GetTrainInputs.register(HeteroscedasticGP)
def _train_inputs(model: HeteroscedasticGP, transformed: bool = False) -> tuple[Tensor]:
    (X,) = model.train_inputs
    return (model.transform_inputs(X) if transformed else X,)
