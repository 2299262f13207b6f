"""Reading metrics from what a script prints."""

from __future__ import annotations

import json
import math
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from botorch_risk.core.errors import SetupError
from botorch_risk.scripts.series import Metric

# Beside these, no other counter is read.
_TOTALS = ("global_step", "total_timesteps", "num_timesteps")
_COUNTERS = ("step", "steps", "timesteps", "iteration", "iter", "epoch", "episode")
_SPLIT = r"(?i:\b(train|val|test|eval)(?:ing|id|idation|uation)?\s+)?"
_LONGEST_LINE, _TAIL_LINES, _TAIL_WIDTH = 2**20, 20, 300
_RECENT = 2**16  # The last bytes of output, in which other names are looked for.
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_INVALID = r"(?i:[-+]?(?:nan|inf|infinity|na|null|none))\b"
# A number as numpy and torch print it: `[1.]`, `tensor(1., ...)`, `np.float64(1.)`.
_WRAPPER = r"(?:(?:tensor|[aA]rray|np\.\w+)\()?(?:\[\s*(?=[^\s,\]]+\s*\]))?[\"']?"
_UNCLEAR = r"(?:[,_]\d+|[kKMGB]\b|[dD][-+]\d+)?"  # 0,5 and 1,200 and 1.2M and 1D-3.
_VALUE = rf"\s*[=:]\s*{_WRAPPER}(?:({_NUMBER})({_UNCLEAR})|{_INVALID})"
_THOUSANDS = r"\d{1,3}(?:,\d{3})+(?!\d)"


class Printed:
    """Follows a script's output.

    Args:
        names: The metrics to look for.
        counter: The name of the steps; by default any of the usual ones.

    Attributes:
        metrics: Those of them that have been printed.
    """

    def __init__(self, names: Sequence[str], counter: str | None) -> None:
        self.metrics: dict[str, Metric] = {}
        self._values = {
            n: re.compile(_SPLIT + _naming(re.escape(n)) + _VALUE) for n in names
        }
        self._splits: dict[str, set[str]] = {name: set() for name in names}
        counters = re.escape(counter) if counter else "|".join(_TOTALS + _COUNTERS)
        self._counters = re.compile(
            _naming(f"({counters})")
            + rf"(?:\s*[=:]\s*|\s+)\[?\s*({_THOUSANDS}|{_NUMBER})",
            re.IGNORECASE,
        )
        self._named, self._rest = counter is not None, b""
        self._tail: deque[bytes] = deque(maxlen=_TAIL_LINES)
        self._recent = b""

    @property
    def tail(self) -> list[str]:
        """The last lines that were not blank."""
        return [_text(line)[-_TAIL_WIDTH:] for line in self._tail]

    @property
    def names(self) -> set[str]:
        """Those under which the recent output has a number."""
        any_name = _naming(r"[^\W\d][\w./-]{0,80}")
        named = re.compile(f"({_SPLIT}{any_name}){_VALUE}")
        lines = self._recent.splitlines()[len(self._recent) == _RECENT :]
        return {
            name
            for line in map(_text, lines)
            for name in _record(line)
            or (m[1].strip("\"'") for m in named.finditer(line))
        }

    def read(self, output: bytes) -> None:
        """Take in more output. A line counts once it has ended."""
        *lines, rest = (self._rest + output).replace(b"\r", b"\n").split(b"\n")
        self._rest = rest[-_LONGEST_LINE:]
        self._recent = (self._recent + output)[-_RECENT:]
        self._tail.extend(filter(bytes.strip, lines))
        for line in map(_text, lines):
            if line.startswith("{") or any(name in line for name in self._values):
                self._read_line(line)

    def _read_line(self, line: str) -> None:
        record = _record(line)
        counters = {
            name.lower(): float(step.replace(",", ""))
            for name, step in self._counters.findall(line)
        }
        totals = {n: counters[n] for n in _TOTALS if n in counters}
        for name in self._values:
            value = record[name] if name in record else self._value(name, line)
            if value is not None:
                metric = self.metrics.setdefault(name, Metric())
                metric.add(value, totals or counters, not (totals or self._named))

    def _value(self, name: str, line: str) -> float | None:
        found = set(self._values[name].findall(line))
        self._splits[name] |= {split.lower() for split, *_ in found if split}
        if len(found) > 1 or len(self._splits[name]) > 1:
            raise SetupError(
                f"The script prints more than one {name!r}, as in {line!r:.300}. Name "
                f"the metric in full: 'val {name}', or 'val.{name}' in nested JSON."
            )
        for _, number, unclear in found:
            if unclear:
                raise SetupError(
                    f"{name} = {number}{unclear} is unclear. Have the script print a "
                    "plain number, with a decimal point and no separators."
                )
            return float(number or "nan")
        return None


def _record(line: str) -> dict[str, float]:
    with suppress(ValueError, RecursionError):
        return dict(_numbers(json.loads(line))) if line.startswith("{") else {}
    return {}


def _naming(name: str) -> str:
    """A name that is not the end of a longer one, such as `val_loss` or `val/loss`."""
    return rf"(?<!\w)(?<!\w[./-]){name}[\"']?"


def _text(line: bytes) -> str:
    return _COLOUR.sub("", line.decode(errors="replace")).strip()


def _numbers(record: dict[str, Any], path: str = "") -> Iterator[tuple[str, float]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _numbers(value, f"{path}{key}.")
        elif value is None or type(value) in (int, float):
            yield path + key, math.nan if value is None else float(str(value))
