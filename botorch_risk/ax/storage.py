"""Registers our objects with Ax's JSON registries, which its SQL store also uses."""

from __future__ import annotations

import json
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
from botorch_risk.ax.node import AdaptiveReplicationNode
from botorch_risk.core.devices import AUTO, missing
from botorch_risk.core.risk import RISK_MEASURES, RiskMeasure
from botorch_risk.core.tasks import Tasks
from botorch_risk.models import HeteroscedasticGP
from botorch_risk.policies import Policy
from botorch_risk.policies.related import RelatedRuns
from botorch_risk.storage.settings import (
    FORMAT_VERSION,
    check_version,
    decode_settings,
    encode_settings,
)

_COST_SETTINGS = ("max_steps", "stop_early", "seconds", "cost_metric")


def _encode_node(node: AdaptiveReplicationNode) -> dict[str, Any]:
    costs = isinstance(node, CostAwareNode)
    return {
        "__type": (CostAwareNode if costs else AdaptiveReplicationNode).__name__,
        **{name: getattr(node, name) for name in _COST_SETTINGS if costs},
        "version": FORMAT_VERSION,
        "pausing_criteria": list(node.pausing_criteria),
        "task": node.task,
        # As text, since Ax would take some names of parameters for its own marks.
        "others": json.dumps(
            [node.task_bounds.as_data(), list(map(vars, node.related))]
        ),
        "risk": encode_settings(node.risk),
        "policy": encode_settings(node.policy),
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
    settings.setdefault("task", False)  # Format 1 held a task parameter at its target.
    if "others" in settings:
        bounds, related = json.loads(settings.pop("others"))
        settings["task_bounds"] = Tasks.from_data(bounds)
        settings["related"] = [RelatedRuns(**runs) for runs in related]
    if missing(settings.get("device")):
        settings["device"] = AUTO
    return (CostAwareNode if "max_steps" in settings else AdaptiveReplicationNode)(
        risk=decode_settings(RiskMeasure, risk),
        policy=decode_settings(Policy, policy),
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
