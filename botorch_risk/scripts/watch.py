"""One run of a script: following it as it trains, and reading its result."""

from __future__ import annotations

import logging
import shlex
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from botorch_risk.core.curves import VALUE, Curve
from botorch_risk.core.errors import ScriptError, SetupError
from botorch_risk.core.runs import NO_METRIC
from botorch_risk.scripts.child import Child
from botorch_risk.scripts.events import Events
from botorch_risk.scripts.printed import Printed
from botorch_risk.scripts.series import Metric

logger = logging.getLogger(__name__)

LOG = "output.log"
_GLANCE = 0.04  # Seconds between looks at the event files, however much is printed.
_SHOWN_NAMES = 30
_CANNOT_START = (126, 127)  # As shells, `env` and containers report it.

ShouldStop = Callable[[float, float], bool]


class Watch:
    """Carries out one run.

    Args:
        names: The metric, and then the side metrics.
        counter: The name of the steps in printed lines, if it is known.
        window: How many of the metric's last values are averaged.
        folder: The run's folder.
        events: Where else its TensorBoard files may lie.
    """

    def __init__(
        self,
        names: Sequence[str],
        counter: str | None,
        window: int,
        folder: Path,
        events: Path,
    ) -> None:
        self._names, self._window, self._log = names, window, folder / LOG
        self._printed = Printed(names, counter)
        self._events = Events(names, folder, events)
        self._told: list[tuple[float, float]] = []

    def run(
        self, arguments: Sequence[str], cwd: Path, should_stop: ShouldStop | None
    ) -> Any:
        """The result, as `tune` takes it."""
        stopped, looked = False, 0.0
        with self._log.open("wb", buffering=0) as log:
            log.write(f"$ {shlex.join(arguments)}\n".encode(errors="backslashreplace"))
            child = Child(arguments, cwd)
            try:
                for output in child.output():
                    log.write(output)
                    self._printed.read(output)
                    if self._unprinted() and time.monotonic() > looked + _GLANCE:
                        self._events.look(child.family.members())
                        looked = time.monotonic()
                    if stopped := bool(should_stop and self._hopeless(should_stop)):
                        break
            finally:
                log.write(rest := child.close())
        if stopped:  # What it prints as it is ended may be cut off.
            steps, values = zip(*self._told, strict=True)
            return self._result(Curve(steps, values))
        if child.status:
            with suppress(SetupError):
                self._printed.read(rest + b"\n")
            report = self._report(_fate(child.status, self._printed.tail))
            if child.status in _CANNOT_START and not self._printed.metrics:
                raise SetupError(f"The command cannot start. {report}")
            raise ScriptError(report)
        self._printed.read(rest + b"\n")
        if self._unprinted():
            self._events.look(child.family.members(), last=True)
        return self._result(self._outcome())

    def _unprinted(self) -> bool:
        return any(name not in self._printed.metrics for name in self._names)

    def _metric(self, name: str) -> Metric | None:
        return self._printed.metrics.get(name) or self._events.metric(name)

    def _hopeless(self, should_stop: ShouldStop) -> bool:
        metric = self._metric(self._names[0])
        after = self._told[-1][0] if self._told else -1
        for point in metric.settled(self._window, after) if metric else ():
            self._told.append(point)
            if should_stop(*point):
                return True
        return False

    def _outcome(self) -> float | Curve:
        if not (metric := self._metric(self._names[0])):
            raise ScriptError(self._report(self._absence(self._names[0])))
        for name in self._names[1:]:
            if not self._metric(name):
                logger.warning(self._absence(name))
        final = metric.final(self._window)
        if not (points := metric.points(self._window)):
            return final
        steps, values = zip(*points, strict=True)
        return Curve(steps, (*values[:-1], final))

    def _result(self, outcome: float | Curve) -> Any:
        """With its side metrics, as far as it has reported them."""
        sides = {name: self._metric(name) for name in self._names[1:]}
        finals = {name: m.final(1) for name, m in sides.items() if m}
        return finals | {VALUE: outcome} if sides else outcome

    def _absence(self, name: str) -> str:
        if self._events.files and not find_spec("tensorboard"):
            raise SetupError(
                f"The script printed no {name!r}, and reading its TensorBoard files "
                "needs the `tensorboard` extra."
            )
        printed = self._printed.names
        names, tags = (
            ", ".join(map(repr, get_close_matches(name, found, _SHOWN_NAMES, cutoff=0)))
            for found in (printed, self._events.tags)
        )
        return (
            f"{NO_METRIC} '{name}=1.2'. "
            + f"It printed {names}. " * bool(names)
            + (f"Its TensorBoard tags are {tags}." if tags else "It has no event file.")
        )

    def _report(self, cause: str) -> str:
        """The cause comes last, where a study looks for it, as in a traceback."""
        tail = "".join(f"  {line}\n" for line in self._printed.tail)
        return f"The end of {self._log}:\n{tail}{cause}"


def _fate(status: int, tail: Sequence[str]) -> str:
    with suppress(ValueError):
        hint = ", as when memory runs out" * (status == -9)
        return f"The script was ended by {signal.Signals(-status).name}{hint}."
    return f"{tail[-1] if tail else 'It printed nothing'} (exit status {status})"
