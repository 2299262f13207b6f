"""Failed runs, grouped by the type of their exception and where it was raised."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PureWindowsPath

from botorch_risk.core.runs import Run, cause_of

_FRAME = re.compile(r'^  File "(.+)", line (\d+), in (.+)$', re.MULTILINE)
_LIBRARY = re.compile(r"[\\/]((site|dist)-packages|lib[\\/]python[\d.]+)[\\/]")
_OURS = re.compile(r"[\\/]botorch_risk[\\/]workers[\\/]")
_EXCEPTION = re.compile(r"[\w.<>]*(Error|Exception)(?=:|$)")
_NUMBER = re.compile(r"\d[\d.e+-]*")


@dataclass
class Cause:
    """Runs that failed in the same way.

    Attributes:
        name: The exception's type and place, or else the first run's message.
        runs: The runs.
        messages: How often each message came.
    """

    name: str
    runs: list[Run] = field(default_factory=list)
    messages: Counter[str] = field(default_factory=Counter)


def causes_of(runs: Iterable[Run]) -> list[Cause]:
    """The causes of all the failures among some runs, the commonest first."""
    causes: dict[str, Cause] = {}
    for run in runs:
        if run.status == "failed":
            origin, message = read_error(run.error)
            key = origin or _NUMBER.sub("0", message)
            cause = causes.setdefault(key, Cause(origin or message))
            cause.runs.append(run)
            cause.messages[message] += 1
    return sorted(causes.values(), key=lambda cause: -len(cause.runs))


def read_error(error: str | None) -> tuple[str | None, str]:
    """An error's type and place, as far as it gives them, and its message.

    The place is the deepest line of the user's own code, if any is there, since
    memory runs out at a different line of a library each time.
    """
    error = (error or "").strip() or "No cause was recorded."
    last = error.rpartition("Traceback (most recent call last):\n")[2]
    frames = list(_FRAME.finditer(last))
    after = last[frames[-1].end() :].splitlines() if frames else []
    raised = next((line for line in after if line[:1].strip()), None)
    if raised is None:
        named = _EXCEPTION.match(message := cause_of(error))
        return named[0] if named else None, message
    own = [f for f in frames if not (_LIBRARY.search(f[1]) or _OURS.search(f[1]))]
    file, line, function = (own or frames)[-1].groups()
    place = f"{PureWindowsPath(file).name}, line {line}"  # It reads both separators.
    return f"{raised.partition(':')[0]} in {function} ({place})", cause_of(raised)
