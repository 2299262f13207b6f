"""Telling configurations that fail from a study in which everything has come to fail.

A full disk or a broken environment fails runs whatever their configuration. Counted as
evidence, those failures would change the winner for good. So when failures are hard to
put down to the configurations, runs that succeeded are trained again as witnesses. And
once runs succeed, such failures get one more try, in case the outage has just ended.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from itertools import islice

from botorch_risk.core.log import RunLog
from botorch_risk.core.runs import DIVERGED, EARLIER, NO_METRIC, Run, cause_of

RETRIED = "outage"  # Among the `cutoffs` of a run that has had its second try.
# A streak is checked if it is this long, or at least that long and this unlikely.
_LONG, _SHORTEST, _UNLIKELY = 10, 4, 0.01
# Once the failures have ended, there is no reason to wait for stronger signs.
_UNLIKELY_AT_END = 0.05
_WITNESSES = 3
# Before any success, the search goes on until it would find a tenth of a space.
# While they are quick, or come of a lack of memory, it goes on until it would find 3%.
_SOME, _MOST, _QUICK = 30, 128, 5.0
_UNNAMED = 3  # So many runs without their metric show that its name is mistyped.
_MEMORY = re.compile(r"memory|\boom\b|alloc|worker died", re.IGNORECASE)
_TYPO = re.compile(
    r"(Name|UnboundLocal|Syntax|Import|ModuleNotFound|FileNotFound|Attribute|Type|Key)Error"
)
_ENVIRONMENT = re.compile(
    r"[\w.]*(OS|IO|Connection\w*|Permission|FileNotFound|Import|ModuleNotFound|HTTP|URL)Error"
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
        self._streak: list[Run] = []  # The failures since the last success ended.
        # For each run under way, the suspects that its success would clear.
        self._before: dict[int, set[int]] = {}

    def began(self, run: Run) -> None:
        self._before[run.number] = {suspect.number for suspect in self.suspects}

    def ended(self, run: Run) -> list[Run]:
        """Note a result; returns the failures that it shows to deserve another try."""
        before = self._before.pop(run.number, ())
        if run.error is None:
            self.succeeded, self._streak = True, []
            cleared = [r for r in self.suspects if r.number in before]
            self.suspects = [r for r in self.suspects if r.number not in before]
            return _retriable([run for run in cleared if _of_environment(run)])
        if RETRIED not in run.cutoffs:
            self._streak.append(run)
            self.suspects.append(run)
        return []

    def clear(self) -> list[Run]:
        """A witness has succeeded; returns what to try again. Checks become rarer."""
        suspects, self.suspects, self._streak = self.suspects, [], []
        self.succeeded, self._patience = True, 2 * self._patience
        return _retriable(suspects)

    def alarmed(self) -> bool:
        """Whether no more runs should begin before the failures are checked."""
        causes = [cause_of(run.error or "") for run in self._streak]
        unnamed = sum(cause.startswith(NO_METRIC) for cause in causes)
        if unnamed >= _UNNAMED and not self.witnesses():
            return True
        if len(streak := self._streak) < _SHORTEST * self._patience:
            return False
        if self.witnesses():
            long = len(streak) >= _LONG * self._patience
            return long or self._chance(streak) < _UNLIKELY
        varied = len({self._log.rows[run.number] for run in streak}) >= _LONG // 2
        slow = sum(run.seconds or 0 for run in streak) > _QUICK
        if all(map(_TYPO.match, causes)):
            return len(streak) >= (_LONG if varied else _SOME)
        patient = not slow or any(map(_MEMORY.search, causes))
        return len(streak) >= (_MOST if patient else _SOME)

    def doubts(self) -> bool:
        """Whether the failures should be checked, now that no run is under way."""
        return bool(self.suspects) and (
            self.alarmed()
            or not self.succeeded
            or self._chance(self.suspects) < _UNLIKELY_AT_END
            or any(map(self._had_been_sound, self.suspects))
            or any(map(_of_environment, self.suspects))
        )

    def witnesses(self) -> list[Run]:
        """The latest runs in the space that succeeded; some twice, if there are few."""
        log, inside = self._log, self._log.within().tolist()
        sound = (r for r in reversed(log.runs) if r.has_result and r.error is None)
        usable = (r for r in sound if (row := log.rows[r.number]) >= 0 and inside[row])
        return (list(islice(usable, _WITNESSES)) * _WITNESSES)[:_WITNESSES]

    def left_unchecked(self) -> list[Run]:
        """The failures on which an earlier call was cut off, if they are suspect."""
        streak: list[Run] = []
        for run in reversed(self._log.runs):
            cleared = run.has_result and (run.error is None or RETRIED in run.cutoffs)
            if cleared or run.reason == EARLIER:
                break
            streak += _retriable([run] * (run.status == "failed"))
        unlikely = len(streak) > 1 and self._chance(streak) < _UNLIKELY_AT_END
        return streak[::-1] if unlikely or any(map(_of_environment, streak)) else []

    def _chance(self, streak: list[Run]) -> float:
        """Of so many failures in a row, by Laplace's rule of succession."""
        ended = [run.error is not None for run in self._log.runs if run.has_result]
        runs, failures = len(ended) - len(streak), sum(ended) - len(streak)
        return math.prod(
            (failures + 1 + i) / (runs + 2 + i) for i in range(len(streak))
        )

    def _had_been_sound(self, run: Run) -> bool:
        """Whether all of its configuration's runs before the suspects succeeded."""
        row = self._log.find(run.x) if len(run.x) else None
        suspects = {suspect.number for suspect in self.suspects}
        earlier = [] if row is None else self._log.results[row]
        errors = [r.error for r in earlier if r.number not in suspects]
        return bool(errors) and not any(errors)


def _of_environment(run: Run) -> bool:
    return bool(_ENVIRONMENT.match(cause_of(run.error or "")))


def _retriable(failures: Sequence[Run]) -> list[Run]:
    """Not a divergence: a learner that does not repeat itself could hide that."""
    return [run for run in failures if run.error != DIVERGED]
