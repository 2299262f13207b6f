"""Expected improvement for each unit of a cautious estimate of the cost."""

from __future__ import annotations

from typing import Any

from botorch.acquisition import AcquisitionFunction, qLogExpectedImprovement
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from botorch.utils.transforms import t_batch_mode_transform
from torch import Tensor
from torch.nn import Module

from botorch_risk.acquisition.log_ei import log_improvement
from botorch_risk.core.errors import (
    InputError,
    UnsupportedError,
    check_flag,
    check_number,
)
from botorch_risk.core.tensors import safe_sqrt
from botorch_risk.models import CostModel
from botorch_risk.models.cost import above


class EffectiveCost(Module):
    """`mu_c + beta * sigma_c + eps` at `... x d` points; always positive.

    Args:
        model: Any single-output BoTorch model of the cost of a run.
        beta: The weight of the cost's uncertainty.
        eps: Added to every cost.
        min_cost: Below this a prediction is not believed, and only its order is kept.
            By default the model's `floor`, or `eps` for a model from elsewhere.
    """

    def __init__(
        self,
        model: Model,
        beta: float = 1.0,
        eps: float = 1e-6,
        min_cost: float | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(model, Model) or model.num_outputs != 1:
            raise InputError(
                "cost_model must be a BoTorch model with one output, such as "
                f"LogCostModel; got {model!r:.80}."
            )
        self.model, self.beta = model, check_number("beta", beta, minimum=0)
        self.eps = check_number("eps", eps, minimum=0)
        if min_cost is None:
            min_cost = float(model.floor) if isinstance(model, CostModel) else eps
        self.min_cost = max(check_number("min_cost", min_cost, minimum=0), 1e-30)

    def forward(self, Z: Tensor) -> Tensor:
        return self.of(*self.moments(Z))

    def of(self, mean: Tensor, sd: Tensor) -> Tensor:
        """The effective cost, given `moments`."""
        return above(self.min_cost, mean + self.beta * sd) + self.eps

    def moments(self, Z: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and sd of the cost of one run at each point."""
        if isinstance(self.model, CostModel):
            return self.model.moments(Z)
        run: Any = self.model.posterior(Z[..., None, :], observation_noise=True)
        return run.mean[..., 0, 0].double(), safe_sqrt(run.variance[..., 0, 0].double())


class LogEIPerEffectiveCost(AcquisitionFunction):
    """BOIL-UC's acquisition, `log EI(z) - log(mu_c(z) + beta * sigma_c(z) + eps)`.

    Its value and gradient stay finite where EI underflows, and where a line predicts
    a cost below zero. At `beta = 0` it is BOIL's.

    Args:
        model: Any BoTorch model with a Gaussian posterior.
        cost_model: A model of the cost of a run, on the same inputs.
        best_f: The value to improve on.
        beta: The weight of the cost's uncertainty.
        eps: Added to every cost.
        maximize: Whether high outcomes are good.
        posterior_transform: Picks the objective from a model with several outputs.
        min_cost: See `EffectiveCost`.
        X_pending: Refused; the batch form takes pending points.

    Example:
        >>> acquisition = LogEIPerEffectiveCost(model, cost, best_f=best, beta=1.0)
        >>> z, value = optimize_acqf(acquisition, bounds, 1, 10, 512)
    """

    _log = True

    def __init__(
        self,
        model: Model,
        cost_model: Model,
        best_f: float | Tensor,
        beta: float = 1.0,
        eps: float = 1e-6,
        maximize: bool = True,
        posterior_transform: PosteriorTransform | None = None,
        min_cost: float | None = None,
        X_pending: Tensor | None = None,
    ) -> None:
        if posterior_transform is None and model.num_outputs != 1:
            raise InputError(
                "A model with several outputs needs a posterior_transform."
            )
        super().__init__(model)
        self.cost = EffectiveCost(cost_model, beta, eps, min_cost)
        self.best_f = check_number("best_f", float(best_f))
        self.maximize = check_flag("maximize", maximize)
        self.posterior_transform = posterior_transform
        self.set_X_pending(X_pending)

    def set_X_pending(self, X_pending: Tensor | None = None) -> None:
        if X_pending is not None:
            raise UnsupportedError("For pending points, use qLogEIPerEffectiveCost.")

    @t_batch_mode_transform(expected_q=1)  # type: ignore[arg-type]
    def forward(self, X: Tensor) -> Tensor:
        """Evaluate `batch x 1 x d` points, giving `batch` values."""
        belief: Any = self.model.posterior(
            X, posterior_transform=self.posterior_transform
        )
        gain = belief.mean[..., 0, 0].double() - self.best_f
        sd = safe_sqrt(belief.variance[..., 0, 0].double())
        log_gain = log_improvement(gain if self.maximize else -gain, sd)
        return (log_gain - self.cost(X.squeeze(-2)).log()).to(X)


class qLogEIPerEffectiveCost(qLogExpectedImprovement):
    """`LogEIPerEffectiveCost` for a batch: log qEI less the log of its summed cost.

    Pending points join the improvement, but not the cost, which is already committed.
    The first arguments are those of `LogEIPerEffectiveCost`, and further keywords,
    such as `X_pending`, `sampler` and `objective`, go to `qLogExpectedImprovement`.
    """

    def __init__(
        self,
        model: Model,
        cost_model: Model,
        best_f: float | Tensor,
        beta: float = 1.0,
        eps: float = 1e-6,
        min_cost: float | None = None,
        **keywords: Any,
    ) -> None:
        super().__init__(model, best_f, **keywords)
        self.cost = EffectiveCost(cost_model, beta, eps, min_cost)

    def forward(self, X: Tensor) -> Tensor:
        """Evaluate `batch x q x d` points, giving `batch` values."""
        return super().forward(X) - self.cost(X).sum(-1).log().to(X)
