"""Policies: what to run next, and what to report.

A policy of your own subclasses `Policy`. It is given a `Situation`, which holds the
study's `Evidence`, `Problem` and `RunLog`, and answers with a `Choice`.
"""

from botorch_risk.core.errors import InputError
from botorch_risk.core.log import RunLog
from botorch_risk.core.stopping import StopRule
from botorch_risk.policies.base import Policy
from botorch_risk.policies.boil import BOIL
from botorch_risk.policies.evidence import Evidence
from botorch_risk.policies.problem import Problem
from botorch_risk.policies.racing import Racing
from botorch_risk.policies.rahbo import ERAHBO, RAHBO
from botorch_risk.policies.situation import Choice, Situation

__all__ = [
    "BOIL",
    "ERAHBO",
    "RAHBO",
    "Choice",
    "Evidence",
    "Policy",
    "Problem",
    "Racing",
    "RunLog",
    "Situation",
    "StopRule",
]

POLICIES = (Racing, ERAHBO, RAHBO, BOIL)


def policy_or_default(policy: Policy | None) -> Policy:
    """Return `policy`, or the default for None; refuse anything else."""
    if policy is None:
        return Racing()
    if not isinstance(policy, Policy):
        raise InputError(f"policy must be a policy such as Racing(), got {policy!r}.")
    return policy
