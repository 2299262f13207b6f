"""A user's subclass of `HeteroscedasticGP` as the model of a study."""

from __future__ import annotations

import zlib
from typing import Any

import torch

from botorch_risk.core.errors import InputError, RiskError, subclasses
from botorch_risk.core.risk import DEFAULT_RISK
from botorch_risk.core.space import Space
from botorch_risk.models import HeteroscedasticGP
from botorch_risk.models.base import parts_in

_TRIAL_RUNS = 8


def model_named(model: object) -> type[HeteroscedasticGP]:
    """A subclass, given as itself or by the name under which a study stores it."""
    if isinstance(model, type) and issubclass(model, HeteroscedasticGP):
        return model
    if not isinstance(model, str):
        raise InputError(
            "model must be a subclass of HeteroscedasticGP, since a study builds one "
            f"after each run and stores its name; got {model!r:.80}."
        )
    known = subclasses(HeteroscedasticGP) | {"HeteroscedasticGP": HeteroscedasticGP}
    if model not in known:
        raise InputError(
            f"Define or import the model {model!r}, a subclass of HeteroscedasticGP, "
            "first. A study stores its name, and not its code."
        )
    return known[model]


def build(
    kind: type[HeteroscedasticGP], *arguments: Any, **keywords: Any
) -> HeteroscedasticGP:
    """A model that is the same each time, though some of its parts start at random."""
    if kind is HeteroscedasticGP:
        return kind(*arguments, **keywords)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return kind(*arguments, **keywords)


def signature(model: HeteroscedasticGP) -> str:
    """What keeps its stored hyperparameters from a model with other parts."""
    if type(model) is HeteroscedasticGP:
        return ""
    parts = [type(part).__name__ for part in parts_in(model)]
    return f" {zlib.crc32(repr(parts).encode()):08x}"


def check_model(kind: type[HeteroscedasticGP], space: Space) -> None:
    """Try a model on made-up runs, so that it cannot fail after the first real ones."""
    X = space.sample(_TRIAL_RUNS, 0).double()
    # The study negates outcomes to minimise, and makes up low ones for failed runs.
    y = torch.linspace(-1, 1, len(X), dtype=X.dtype, device=X.device)
    options = {"bounds": space.bounds, "categorical": space.categorical}
    try:
        model = build(kind, X, y, None, **options, maximize=True, index=None)
        model.score_belief(None, DEFAULT_RISK)
    except (RiskError, TypeError) as error:
        raise InputError(
            f"{kind.__name__} cannot serve this study, which gives it "
            f"{space.dim} inputs and outcomes of either sign: {error}"
        ) from error
