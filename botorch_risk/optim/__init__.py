"""Batched acquisition optimisation over continuous, mixed and finite spaces."""

from botorch_risk.optim.search import maximize_acquisition
from botorch_risk.optim.stock import best_samples, gen_candidates_batched

__all__ = ["best_samples", "gen_candidates_batched", "maximize_acquisition"]
