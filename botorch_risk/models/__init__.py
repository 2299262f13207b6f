"""Models of noisy outcomes, of learning curves, and of what a run costs."""

from botorch_risk.models import paths as _paths  # noqa: F401
from botorch_risk.models.belief import Belief
from botorch_risk.models.cost import CostModel
from botorch_risk.models.fit import fit_model
from botorch_risk.models.heteroscedastic import HeteroscedasticGP
from botorch_risk.models.learning_curve import LearningCurveGP
from botorch_risk.models.level import EffectsKernel
from botorch_risk.models.linear_cost import BayesianRidgeCost, LeastSquaresCost
from botorch_risk.models.log_cost import LogCostModel
from botorch_risk.models.scores import ScoreBelief
from botorch_risk.models.spread import MeanAndSpread

__all__ = [
    "BayesianRidgeCost",
    "Belief",
    "CostModel",
    "EffectsKernel",
    "HeteroscedasticGP",
    "LearningCurveGP",
    "LeastSquaresCost",
    "LogCostModel",
    "MeanAndSpread",
    "ScoreBelief",
    "fit_model",
]
