"""The time of a suggestion that searches, with its share of the fits."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import pairwise
from typing import Any
from unittest.mock import patch

import torch

from benchmarks.speed.cases import Case, Step
from botorch_risk import RiskAverseOptimizer
from botorch_risk.policies import Situation, fits

# Every time is a mean over so many suggestions in a row, the first fit included.
IN_A_ROW = 50
# Runs a loaded study, and calls its second argument after each run until that is true.
Way = Callable[[Case, Callable[[], bool]], object]


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def mean_of(laps: list[float]) -> float:
    """Over `IN_A_ROW` suggestions, where those after the first stand for the rest."""
    return (laps[0] + (IN_A_ROW - 1) * sum(laps[1:]) / len(laps[1:])) / IN_A_ROW


def laps_of(step: Step, count: int) -> list[float]:
    times = [now(), *((step(), now())[1] for _ in range(count))]
    return [end - start for start, end in pairwise(times)]


def repeating(make: Callable[[Case], Step]) -> Way:
    def way(case: Case, done: Callable[[], bool]) -> None:
        step = make(case)
        step()
        while not done():
            step()

    return way


class Searches:
    """Times a study of ours from its first question, from one result to the next.

    A suggestion that needs no search, such as a replicate that is due, is quick and
    does not count. If it has made a fit, its time is added to the next that counts.

    Attributes:
        laps: The seconds of each suggestion that searched.
        result: What the way returned.
    """

    def __init__(self, way: Way, case: Case, count: int | None = None) -> None:
        # Among more than 200 configurations, no refit falls due in 50 runs.
        self._count = count or (IN_A_ROW if case.configurations <= 200 else 10)
        self.laps: list[float] = []
        self._first_calls: dict[str, float] = {}
        self._start: float | None = None
        self._owed = 0.0
        watched = (RiskAverseOptimizer, "ask_run"), (Situation, "search")
        with ExitStack() as stack:
            for owner, name in (*watched, (fits, "try_fit")):
                stack.enter_context(patch.object(owner, name, self._noted(owner, name)))
            self.result = way(case, self._lap)

    @property
    def seconds(self) -> float:
        return mean_of(self.laps)

    def _noted(self, owner: object, name: str) -> Callable[..., Any]:
        function = getattr(owner, name)

        def noted(*arguments: Any, **keywords: Any) -> Any:
            self._first_calls.setdefault(name, time.perf_counter())
            return function(*arguments, **keywords)

        return noted

    def _lap(self) -> bool:
        calls, self._first_calls = self._first_calls, {}
        start, self._start = self._start or min(calls.values()), now()
        if "search" in calls or "try_fit" in calls:
            self._owed += self._start - start
        if "search" in calls:
            self.laps.append(self._owed)
            self._owed = 0.0
        return len(self.laps) >= self._count
