"""Batched acquisition optimisation over continuous, mixed and finite spaces."""

from botorch_risk.optim.search import maximize_acquisition

__all__ = ["maximize_acquisition"]
