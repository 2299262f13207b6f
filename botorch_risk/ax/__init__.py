"""The Ax plugin. Importing it also lets Ax store and load our objects."""

from botorch_risk.ax import storage as _storage  # noqa: F401
from botorch_risk.ax.client import RiskClient
from botorch_risk.ax.cost_node import CostAwareNode
from botorch_risk.ax.node import AdaptiveReplicationNode
from botorch_risk.ax.queries import advice, recommend, run_spec, versus_baseline
from botorch_risk.ax.stopping import HopelessStoppingStrategy, ToleranceStoppingStrategy

__all__ = [
    "AdaptiveReplicationNode",
    "CostAwareNode",
    "HopelessStoppingStrategy",
    "RiskClient",
    "ToleranceStoppingStrategy",
    "advice",
    "recommend",
    "run_spec",
    "versus_baseline",
]
