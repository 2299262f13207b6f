"""Following a run's curve while it trains, and ending the run if it is hopeless."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from typing import Any

from botorch_risk.core.curves import VALUE, Curve, outcome_of, read_result
from botorch_risk.core.errors import InputError
from botorch_risk.core.runs import RunSpec

# Is told a run's seed, and its latest step and value.
Listener = Callable[[int, float, float], object]
_PAUSE = 0.5  # The least seconds between two words to the listener.


class MalformedError(InputError):
    """A generator gave something that is no point of a curve."""


class Follower:
    """Hears the points of one run.

    Attributes:
        stopped: Whether it has told the run to stop.
    """

    def __init__(self, spec: RunSpec, listener: Listener | None) -> None:
        self._spec, self._listener, self.stopped = spec, listener, False
        self._spoken = time.monotonic()
        self._points: list[tuple[float, float]] = []

    def should_stop(self, step: float, value: float) -> bool:
        """Take the run's next point. Once this is true, it stays so."""
        step, value = outcome_of(step, "step"), outcome_of(value, "value")
        if step >= 0 and step > self._last:
            self._points.append((step, value))
        if self._listener and (now := time.monotonic()) > self._spoken + _PAUSE:
            self._spoken = now
            self._listener(self._spec.seed, step, value)
        self.stopped = self.stopped or self._spec.should_stop(step, value)
        return self.stopped

    def exhaust(self, points: Generator[Any, None, Any]) -> dict[str, Any]:
        """Run a generator until it ends or is hopeless, and give its result.

        Side metrics come from dicts that it yields as values, and from one that it
        returns. A value that it returns takes the place of its last one.
        """
        result: dict[str, Any] = {}
        with closing(points):
            try:
                while not self.stopped:
                    result |= self._take(next(points))
            except StopIteration as end:
                if (last := end.value) is not None:
                    result |= last if isinstance(last, Mapping) else {VALUE: last}
        if VALUE not in result:
            raise MalformedError("train ended without yielding a (step, value).")
        if self._points and hasattr(result[VALUE], "__float__"):
            result[VALUE] = self.curve(outcome_of(result[VALUE]))
        return result

    def curve(self, last: float) -> Curve:
        """The points so far, with this value at the last of them."""
        steps, values = zip(*self._points, strict=True)
        return Curve(steps, [*values[:-1], last]).thinned()

    def until_failure(self) -> Curve | None:
        """The curve of a run that has raised, which ends on NaN."""
        if not self._points:
            return None
        self._points.append((math.nextafter(self._last, math.inf), math.nan))
        return self.curve(math.nan)

    @property
    def heard(self) -> bool:
        """Whether the run has given a point."""
        return bool(self._points)

    @property
    def _last(self) -> float:
        return self._points[-1][0] if self._points else -math.inf

    def _take(self, point: Any) -> dict[str, float]:
        try:
            step, result = point
            step, (value, _, metrics) = outcome_of(step), read_result(result)
            if not (step >= 0 and step > self._last):
                raise InputError("Its steps must be finite, increasing and >= 0.")
        except (TypeError, ValueError) as error:
            raise MalformedError(
                f"train must yield (step, value), and gave {point!r:.200}. {error}"
            ) from None
        self.should_stop(step, value)
        return metrics | {VALUE: value}
