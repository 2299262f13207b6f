"""Registers our objects with Ax's JSON registries, which its SQL store also uses."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import fields
from typing import Any

from ax.storage.botorch_modular_registry import (
    register_acquisition_function,
    register_model,
)
from ax.storage.json_store.registry import CORE_DECODER_REGISTRY, CORE_ENCODER_REGISTRY

from botorch_risk.acquisition import (
    LogEIPerEffectiveCost,
    MeanVarianceUCB,
    RiskUCB,
    qLogEIPerEffectiveCost,
    qMeanVarianceUCB,
    qRiskUCB,
)
from botorch_risk.ax.cost_node import CostAwareNode
from botorch_risk.ax.metadata import FORMAT_VERSION, check_version
from botorch_risk.ax.node import AdaptiveReplicationNode
from botorch_risk.core.devices import AUTO, missing
from botorch_risk.core.errors import InputError, subclasses
from botorch_risk.core.risk import RISK_MEASURES, RiskMeasure
from botorch_risk.models import HeteroscedasticGP
from botorch_risk.policies import ERAHBO, Policy

# A schedule that is a function is stored as its values, so loading runs no code.
_STORED_ROUNDS = 2000
_COST_SETTINGS = ("max_steps", "seconds", "cost_metric")


def _encode_settings(settings: Any) -> dict[str, Any]:
    values = {field.name: getattr(settings, field.name) for field in fields(settings)}
    if isinstance(settings, ERAHBO) and callable(settings.stop_beta):
        values["stop_beta"] = table = []
        with suppress(Exception):  # The function may end sooner than our table.
            for number in range(1, _STORED_ROUNDS + 1):
                table.append(settings.stop_beta_at(number))
    return {"class": type(settings).__name__, "fields": values}


def _decode_settings(base: type[Any], stored: dict[str, Any]) -> Any:
    """Rebuild an instance of a subclass that this process has defined."""
    if known := subclasses(base).get(stored["class"]):
        return known(**stored["fields"])
    raise InputError(f"Import the {base.__name__} {stored['class']!r} before loading.")


def _encode_node(node: AdaptiveReplicationNode) -> dict[str, Any]:
    costs = isinstance(node, CostAwareNode)
    return {
        "__type": (CostAwareNode if costs else AdaptiveReplicationNode).__name__,
        **{name: getattr(node, name) for name in _COST_SETTINGS if costs},
        "version": FORMAT_VERSION,
        "risk": _encode_settings(node.risk),
        "policy": _encode_settings(node.policy),
        "seed": node.seed,
        "failure_value": node.failure_value,
        "device": node.device,
        "name": node.name,
        "transition_criteria": list(node.transition_criteria),
    }


# A function, since Ax would leave the transition criteria of a class undecoded.
def _decode_node(
    version: int, risk: dict[str, Any], policy: dict[str, Any], **settings: Any
) -> AdaptiveReplicationNode:
    check_version(version)
    if missing(settings.get("device")):
        settings["device"] = AUTO
    return (CostAwareNode if "max_steps" in settings else AdaptiveReplicationNode)(
        risk=_decode_settings(RiskMeasure, risk),
        policy=_decode_settings(Policy, policy),
        **settings,
    )


for _node in (AdaptiveReplicationNode, CostAwareNode):
    CORE_ENCODER_REGISTRY[_node] = _encode_node
    CORE_DECODER_REGISTRY[_node.__name__] = _decode_node
# For the options of Ax's modular generator; Ax encodes dataclasses by itself.
for _class in RISK_MEASURES:
    CORE_DECODER_REGISTRY[_class.__name__] = _class

register_model(HeteroscedasticGP)
for _acquisition in (
    LogEIPerEffectiveCost,
    MeanVarianceUCB,
    RiskUCB,
    qLogEIPerEffectiveCost,
    qMeanVarianceUCB,
    qRiskUCB,
):
    register_acquisition_function(_acquisition)
