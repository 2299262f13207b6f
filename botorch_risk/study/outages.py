"""Telling configurations that fail from a study in which everything has come to fail.

A full disk or a broken environment fails runs whatever their configuration. Counted as
evidence, those failures would change the winner for good. So when failures are hard to
put down to the configurations, runs that succeeded are trained again as witnesses.
"""

from __future__ import annotations

import math
import re

from botorch_risk.core.log import RunLog
from botorch_risk.core.runs import EARLIER, Run, cause_of

# A streak is checked if it is this long, or at least that long and this unlikely.
_LONG, _SHORTEST, _UNLIKELY = 10, 4, 0.01
# Once no more runs will come, there is no reason to wait for more failures.
_UNLIKELY_AT_END = 0.05
_WITNESSES = 3
# Before any success, the search goes on for at most so many failures, which finds 3% of
# a space, and while they are quick or come of a lack of memory.
_MOST, _QUICK = 128, 5.0
_MEMORY = re.compile(r"memory|\boom\b|alloc|worker died", re.IGNORECASE)
_TYPO = re.compile(
    r"(Name|UnboundLocal|Syntax|Import|ModuleNotFound|Attribute|Type|Key)Error"
)


class FailureWatch:
    """Follows the runs of one call of `tune`.

    Attributes:
        suspects: The failures since which no run has begun and succeeded.
        succeeded: Whether any run of this call has.
    """

    def __init__(self, log: RunLog) -> None:
        self._log, self._patience = log, 1
        self.suspects: list[Run] = []
        self.succeeded = False
        self._streak: list[Run] = []
        # For each run under way, the suspects that its success would clear.
        self._before: dict[int, set[int]] = {}

    def began(self, run: Run) -> None:
        self._before[run.number] = {suspect.number for suspect in self.suspects}

    def ended(self, run: Run) -> None:
        before = self._before.pop(run.number, ())
        if run.error is None:
            self.succeeded, self._streak = True, []
            self.suspects = [r for r in self.suspects if r.number not in before]
        else:
            self._streak.append(run)
            self.suspects.append(run)

    def clear(self) -> None:
        """A witness has succeeded, so the failures stand. Checks become rarer."""
        self.suspects, self._streak, self.succeeded = [], [], True
        self._patience *= 2

    def alarmed(self) -> bool:
        """Whether no more runs should begin before the failures are checked."""
        if len(streak := self._streak) < _SHORTEST * self._patience:
            return False
        if self.witnesses():
            long = len(streak) >= _LONG * self._patience
            return long or self._chance(streak) < _UNLIKELY
        causes = [cause_of(run.error or "") for run in streak]
        varied = len({self._log.rows[run.number] for run in streak}) >= _LONG // 2
        if len(streak) < _LONG * (1 if varied else 5):
            return False
        slow = sum(run.seconds or 0 for run in streak) > _QUICK
        return (
            len(streak) >= _MOST
            or all(map(_TYPO.match, causes))
            or (slow and not any(map(_MEMORY.search, causes)))
        )

    def doubts(self) -> bool:
        """Whether the failures should be checked, now that no run is under way."""
        if not self.suspects:
            return False
        return (
            self.alarmed()
            or not self.succeeded
            or self._chance(self.suspects) < _UNLIKELY_AT_END
            or any(map(self._had_been_sound, self.suspects))
        )

    def witnesses(self) -> list[Run]:
        """The latest runs that succeeded; some twice, if there are few."""
        found = []
        for run in reversed(self._log.runs):
            if run.has_result and run.error is None and len(run.x):
                found.append(run)
                if len(found) == _WITNESSES:
                    break
        return (found * _WITNESSES)[:_WITNESSES]

    def left_unchecked(self) -> list[Run]:
        """The failures on which an earlier call was cut off, if they are alarming."""
        streak: list[Run] = []
        for run in reversed(self._log.runs):
            if run.reason == EARLIER or (run.has_result and run.error is None):
                break
            streak += [run] * (run.status == "failed")
        unlikely = self._chance(streak) < _UNLIKELY_AT_END or not self.witnesses()
        return streak[::-1] if len(streak) >= _SHORTEST - 1 and unlikely else []

    def _chance(self, streak: list[Run]) -> float:
        """Of so many failures in a row, by Laplace's rule of succession."""
        ended = [run.error is not None for run in self._log.runs if run.has_result]
        runs, failures = len(ended) - len(streak), sum(ended) - len(streak)
        return math.prod(
            (failures + 1 + i) / (runs + 2 + i) for i in range(len(streak))
        )

    def _had_been_sound(self, run: Run) -> bool:
        """Whether all of its configuration's runs before the suspects succeeded."""
        row, suspects = self._log.find(run.x), {r.number for r in self.suspects}
        earlier = [] if row is None else self._log.results[row]
        errors = [r.error for r in earlier if r.number not in suspects]
        return bool(errors) and not any(errors)
