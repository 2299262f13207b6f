"""How far each parameter moves the mean and the spread, and how sure that is.

An effect is the root of Sobol's total-effect variance, by Jansen's estimator (1999):
the typical change when one parameter is drawn anew, over the root of two. The changes
at a sample of points have a Gaussian posterior. Their size is positive in every draw,
even where there is no effect, so it is measured along the expected changes, where it
can be negative, and an effect counts only if that is clearly not so.

A model may also take each run's luck for a property of its configuration, and be sure
of it. So an effect on the mean must show as a trend across configurations too.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from scipy.special import ndtri
from torch import Tensor

from botorch_risk.optimizer import RiskAverseOptimizer

# The posterior mean and covariance of a function at `n x d` points.
Joint = Callable[[Tensor], tuple[Tensor, Tensor]]

_SAMPLES, _CONFIGURATIONS, _REDRAWS, _FLIPS, _WAVES = 128, 200, 6, 4000, 6
_FALSE_ALARMS = 0.02  # Of an effect on any of the parameters, where none has one.
_NEGLIGIBLE = 0.02  # An effect below this share of the outcomes' sd is none.
_SLOPE = 0.4  # The prior sd of a standardised feature's weight in the log spread.
_MISFIT = 0.15  # The variance of a log spread about an additive model.


@dataclass(frozen=True)
class Effect:
    """The size of an effect, with a 90% interval; 0 where the runs show none."""

    size: float
    low: float
    high: float


def outcome_sd(optimizer: RiskAverseOptimizer) -> float:
    """The standard deviation of a run's outcome, across the whole space."""
    model, X = optimizer.evidence.outcome, optimizer.space.sample(_SAMPLES, seed=0)
    with torch.no_grad():
        mean = model.mean_joint(X[:, None])[0]
        return float((mean.var(correction=0) + model.run_variance(X).mean()).sqrt())


@torch.no_grad()
def effects(optimizer: RiskAverseOptimizer) -> list[tuple[Effect, Effect]]:
    """For each dimension, its effect on the mean and on the spread."""
    space, least = optimizer.space, _NEGLIGIBLE * outcome_sd(optimizer)
    X = space.sample(_SAMPLES, seed=0)
    other = X[torch.randperm(len(X), generator=torch.Generator().manual_seed(0))]
    model, spread_model = optimizer.evidence.outcome, _spread_model(optimizer, X)
    level, found = _FALSE_ALARMS / space.dim, []
    for dim in range(space.dim):
        changed = X.clone()
        changed[:, dim] = other[:, dim]
        both = torch.cat([X, space.resting(changed)])
        mean = _effect(*model.mean_joint(both), level, least)
        if mean.size and _chance_of_trend(optimizer, X, dim) > level:
            mean = Effect(0.0, 0.0, mean.high)
        spread = Effect(0.0, 0.0, math.inf)
        if spread_model:
            spread = _effect(*spread_model(both), level, least)
        found.append((mean, spread))
    return found


def _chance_of_trend(optimizer: RiskAverseOptimizer, sample: Tensor, dim: int) -> float:
    """The chance that luck alone lines the configurations up along a dimension so well.

    What the other dimensions do not explain is projected on a few waves, or on the
    labels. Random signs give the projections of luck, however the noise varies.
    """
    space, model = optimizer.space, optimizer.evidence.outcome
    rows, sign = optimizer.evidence.visited, optimizer.problem.sign
    rows = rows[:: math.ceil(len(rows) / _CONFIGURATIONS)]
    X, results = optimizer.log.X[rows], optimizer.log.results
    values = sample[:, dim].sort().values
    redrawn = X.repeat(_REDRAWS + 1, 1, 1)
    middles = (2 * torch.arange(_REDRAWS) + 1) * len(values) // (2 * _REDRAWS)
    redrawn[1:, :, dim] = values[middles, None]
    points = space.resting(redrawn.flatten(0, 1))
    means = model.mean_joint(points[:, None])[0].view(_REDRAWS + 1, len(X))
    # The model's means are smooth by construction, so they stand in only for what was
    # not observed: the outcome of a failed run, or of a short one.
    outcomes = optimizer.evidence.outcomes_of
    own = [means.new_tensor(outcomes(results[i])).mean() for i in rows.tolist()]
    observed = sign * torch.stack(own)
    rest = torch.where(observed.isnan(), means[0], observed) - means[1:].mean(0)
    rest = rest.clamp(*rest.quantile(rest.new_tensor([0.05, 0.95])))
    if dim in space.categorical:
        basis = (X[:, dim, None] == X[:, dim].unique()).to(rest)
    else:
        waves = torch.arange(1, _WAVES + 1).to(rest)
        unit = (X[:, dim, None] - space.bounds[0, dim]) / space.width[dim]
        basis = (math.pi * waves * unit).cos() / waves.sqrt()
    terms = (basis - basis.mean(0)) * (rest - rest.mean())[:, None]
    generator = torch.Generator().manual_seed(0)
    signs = 2 * torch.randint(2, (_FLIPS, len(X)), generator=generator).to(rest) - 1
    lucky = (signs @ terms).square().sum(1) >= terms.sum(0).square().sum()
    return float(lucky.double().mean())


def _effect(mean: Tensor, covariance: Tensor, level: float, least: float) -> Effect:
    """From the posterior at `n` points, and at the same with one parameter changed."""
    n = len(mean) // 2
    identity = torch.eye(n).to(mean)
    difference = torch.cat([-identity, identity], dim=1) / math.sqrt(2 * n)
    change, covariance = difference @ mean, difference @ covariance @ difference.T
    size = float(change.norm())
    along = max(float(change @ covariance @ change), 0) / size**2 if size else 0.0
    across = max(float(covariance.trace()) - along, 0)
    margin = float(ndtri(0.95)) * math.sqrt(along)
    high = math.sqrt((size + margin) ** 2 + across)
    if size <= max(ndtri(1 - level / 2) * math.sqrt(along), least):
        return Effect(0.0, 0.0, high)
    return Effect(size, size - margin, high)


def _spread_model(optimizer: RiskAverseOptimizer, sample: Tensor) -> Joint | None:
    """A Bayesian regression of the log of the observed scatter, if there is any.

    The study's model gives a spread but not its uncertainty. This is additive, and
    is turned into the outcome's units at the space's typical spread.
    """
    X, scatter, freedom = _scatter(optimizer)
    if len(X) < 3 or not scatter.any():
        return None
    # The mean and variance of the log of a sample's sd, about the log of the true sd.
    half = freedom.clamp_min(1) / 2
    y = scatter.clamp_min(scatter[scatter > 0].median() / 20).log()
    y = y - (half.digamma() - half.log()) / 2
    noise = half.polygamma(1) / 4 / freedom.clamp_max(1) + _MISFIT
    features = _features(sample, optimizer.space.categorical)
    design = torch.cat([torch.ones_like(y)[:, None], features(X)], dim=1)
    prior = torch.full_like(design[0], _SLOPE**-2)
    prior[0] = 0
    covariance = (design.T / noise @ design + prior.diag()).inverse()
    weights = covariance @ (design.T @ (y / noise))
    typical = weights[0].exp()

    def joint(points: Tensor) -> tuple[Tensor, Tensor]:
        basis = typical * features(points)
        return basis @ weights[1:], basis @ covariance[1:, 1:] @ basis.T

    return joint


def _scatter(optimizer: RiskAverseOptimizer) -> tuple[Tensor, Tensor, Tensor]:
    """The configurations that show a spread, its estimate, and its degrees of freedom.

    Replicates show it among themselves. A single run shows it against the model's
    mean, but only in so far as its neighbours, and not the run itself, set that mean.
    """
    log, model, rows = optimizer.log, optimizer.evidence.outcome, []
    mean, variance = (part.flatten() for part in model.mean_joint(log.X[:, None]))
    shares = (1 - variance / model.run_variance(log.X)).tolist()
    for row, runs in enumerate(log.results):
        sound = optimizer.evidence.outcomes_of([r for r in runs if r.error is None])
        values = [optimizer.problem.sign * value for value in sound]
        if len(values) > 1:
            rows.append((row, float(mean.new_tensor(values).std()), len(values) - 1.0))
        elif len(values) == len(runs) == 1 and (share := shares[row]) > 0.5:
            rows.append((row, abs(values[0] - float(mean[row])) / share**0.5, share))
    table = mean.new_tensor(rows).reshape(-1, 3)
    return log.X[table[:, 0].long()], table[:, 1], table[:, 2]


def _features(sample: Tensor, categorical: list[int]) -> Callable[[Tensor], Tensor]:
    """A slope and a bend for each number, and a flag for each label, standardised."""

    def standardised(values: Tensor, like: Tensor) -> Tensor:
        sd = like.std(0, correction=0)
        return torch.where(sd > 1e-9, (values - like.mean(0)) / sd, 0)

    def raw(X: Tensor) -> Tensor:
        unit, columns = standardised(X.double(), sample.double()), []
        for dim in range(X.shape[1]):
            if dim in categorical:
                columns += [X[:, dim] == label for label in sample[:, dim].unique()]
            else:
                columns += [unit[:, dim], unit[:, dim].square()]
        return torch.stack([column.double() for column in columns], dim=1)

    reference = raw(sample)
    return lambda X: standardised(raw(X), reference)
