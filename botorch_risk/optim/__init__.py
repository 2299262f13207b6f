"""Batched acquisition optimisation over continuous, mixed and finite spaces."""

from botorch_risk.optim.acqf_hooks import best_samples, gen_candidates_batched
from botorch_risk.optim.search import maximize_acquisition

__all__ = ["best_samples", "gen_candidates_batched", "maximize_acquisition"]
