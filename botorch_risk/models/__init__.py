"""Models of an outcome whose spread between runs depends on the configuration."""

from botorch_risk.models.belief import Belief
from botorch_risk.models.fit import fit_model
from botorch_risk.models.heteroscedastic import HeteroscedasticGP
from botorch_risk.models.scores import ScoreBelief

__all__ = ["Belief", "HeteroscedasticGP", "ScoreBelief", "fit_model"]
