"""Whether a study beat the baseline, who ties, and whether to go on."""

from botorch_risk.verdicts.advice import Advice, advise
from botorch_risk.verdicts.comparison import Gain, ties, versus_baseline

__all__ = ["Advice", "Gain", "advise", "ties", "versus_baseline"]
