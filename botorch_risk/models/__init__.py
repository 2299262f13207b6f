"""Models of an outcome whose spread between runs depends on the configuration."""

from botorch_risk.models.belief import Belief
from botorch_risk.models.fit import fit_model
from botorch_risk.models.heteroscedastic import HeteroscedasticGP

__all__ = ["Belief", "HeteroscedasticGP", "fit_model"]
