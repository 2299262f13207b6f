"""Numbers with no more digits than their uncertainty supports."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from botorch_risk.core.recommendation import Estimate

UNKNOWN = "unknown"
_USUAL, _MOST = 4, 7  # Significant digits: where no spread is known, and at most.


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)))


@dataclass(frozen=True)
class Digits:
    """Writes numbers down to the second significant digit of a spread."""

    spread: float = math.nan

    @classmethod
    def following(cls, *spreads: float) -> Digits:
        """For the smallest of some spreads that is known and not zero."""
        return cls(min((s for s in spreads if 0 < s < math.inf), default=math.nan))

    @classmethod
    def of(cls, estimate: Estimate) -> Digits:
        """For all the figures of an estimate."""
        low, high = estimate.interval
        return cls.following(estimate.std, high - low)

    def __call__(self, value: float) -> str:
        if not math.isfinite(value):
            return UNKNOWN
        if math.isnan(self.spread) or not value:
            return f"{value + 0.0:.{_USUAL}g}"
        last = max(_magnitude(self.spread) - 1, _magnitude(value) - _MOST + 1)
        value = round(value, -last) + 0.0  # Adding zero turns -0.0 into 0.0.
        if value and (abs(value) >= 1e9 or (last < -5 and abs(value) < 1e-3)):
            return f"{value:.{max(_magnitude(value) - last, 0)}e}"
        return f"{value:.{max(-last, 0) if value or last >= -5 else 0}f}"

    def between(self, interval: tuple[float, float]) -> str:
        """An interval, either end of which may be infinite."""
        low, high = map(self, interval)
        if low == UNKNOWN:
            return UNKNOWN if high == UNKNOWN else f"at most {high}"
        return f"at least {low}" if high == UNKNOWN else f"{low} to {high}"

    def within(self, value: float, interval: tuple[float, float]) -> str:
        """A figure with its 90% interval."""
        return f"{self(value)} (90% interval {self.between(interval)})"


def brief(value: Any) -> str:
    """A parameter's value, to be read and not copied."""
    return f"{value:.{_USUAL}g}" if isinstance(value, float) else str(value)


def count(number: int, noun: str) -> str:
    """A number with its noun, such as "1 run" or "2 runs"."""
    return f"{number} {noun}{'s' * (number != 1)}"


def duration(seconds: float) -> str:
    """A time, in the largest unit of which it has two."""
    for unit, size in (("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.3g} seconds"
