"""Registers our objects with Ax's JSON registries, which its SQL store also uses."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ax.storage.botorch_modular_registry import (
    register_acquisition_function,
    register_model,
)
from ax.storage.json_store.registry import CORE_DECODER_REGISTRY, CORE_ENCODER_REGISTRY

from botorch_risk.acquisition import (
    MeanVarianceUCB,
    RiskUCB,
    qMeanVarianceUCB,
    qRiskUCB,
)
from botorch_risk.ax.metadata import FORMAT_VERSION, check_version
from botorch_risk.ax.node import AdaptiveReplicationNode
from botorch_risk.models import HeteroscedasticGP
from botorch_risk.policies import ERAHBO, POLICIES
from botorch_risk.risk import RISK_MEASURES

# A schedule that is a function is stored as its values, so loading runs no code.
_STORED_ROUNDS = 2000


def _encode_node(node: AdaptiveReplicationNode) -> dict[str, Any]:
    policy = node.policy
    if isinstance(policy, ERAHBO) and callable(policy.stop_beta):
        rounds = range(1, _STORED_ROUNDS + 1)
        policy = replace(policy, stop_beta=list(map(policy.stop_beta_at, rounds)))
    return {
        "__type": AdaptiveReplicationNode.__name__,
        "version": FORMAT_VERSION,
        "risk": node.risk,
        "policy": policy,
        "seed": node.seed,
        "failure_value": node.failure_value,
        "name": node.name,
        "transition_criteria": list(node.transition_criteria),
    }


# A function, since Ax would leave the transition criteria of a class undecoded.
def _decode_node(version: int, **settings: Any) -> AdaptiveReplicationNode:
    check_version(version)
    return AdaptiveReplicationNode(**settings)


CORE_ENCODER_REGISTRY[AdaptiveReplicationNode] = _encode_node
CORE_DECODER_REGISTRY[AdaptiveReplicationNode.__name__] = _decode_node
# Ax encodes dataclasses by itself.
for _class in (*RISK_MEASURES, *POLICIES):
    CORE_DECODER_REGISTRY[_class.__name__] = _class

register_model(HeteroscedasticGP)
for _acquisition in (MeanVarianceUCB, RiskUCB, qMeanVarianceUCB, qRiskUCB):
    register_acquisition_function(_acquisition)
