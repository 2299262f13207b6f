"""Our policies and the simple baselines. Each runs until its trace is spent."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import cycle
from typing import Any

import numpy as np

from benchmarks.trace import Trace
from botorch_risk import NoRecommendationError, RiskAverseOptimizer, RiskMeasure
from botorch_risk.core.runs import Run
from botorch_risk.policies import Policy


def _in_full(trace: Trace, run: Run) -> float:
    return trace.attempt(run.x.numpy())


def ours(
    trace: Trace,
    policy: Policy | None = None,
    pending: int = 1,
    risk: RiskMeasure | None = None,
    train: Callable[[Any, Run], Any] = _in_full,
    **options: Any,
) -> None:
    """Keep `pending` runs under way, which finish in the order they began.

    `train` gives the result of a run, and `options` are the optimizer's.
    """
    optimizer = RiskAverseOptimizer(
        trace.task.space,
        risk or trace.risk,
        policy,
        seed=trace.repeat,
        failure_value=trace.task.failure_value,
        **options,
    )
    queue = deque(optimizer.ask_run() for _ in range(pending))
    while True:
        run = queue.popleft()
        optimizer.tell(run, train(trace, run))
        if trace.due:
            with suppress(NoRecommendationError):
                best = optimizer.recommend()
                # Figures of another measure than the one judged cannot be checked.
                stated = None if risk else trace.stated_by(optimizer, best)
                trace.recommend(best.x.numpy(), stated)
        queue.append(optimizer.ask_run())


def _random_points(trace: Trace) -> Iterator[np.ndarray]:
    return cycle(trace.task.space.sample(trace.runs, trace.repeat).numpy())


def random_search(trace: Trace, seeds: int) -> None:
    best = -math.inf
    for x in _random_points(trace):
        if (score := trace.sample_score(x, seeds)) > best:
            best = score
            trace.recommend(x)


def successive_halving(trace: Trace) -> None:
    """Brackets of 27 configurations; a third go on, with three times the runs."""
    points, values = _random_points(trace), defaultdict(list)
    scores: dict[bytes, float] = {}

    def cautious(key: bytes) -> float:
        return scores[key] - 0.7 / math.sqrt(len(values[key]))

    while True:
        alive = [next(points).tobytes() for _ in range(27)]
        for target in (1, 3, 9, 27):
            for key in alive:
                while len(values[key]) < target:
                    values[key].append(trace.train(np.frombuffer(key)))
                    scores[key] = trace.risk.score(values[key])
                    trace.recommend(np.frombuffer(max(scores, key=cautious)))
            alive = sorted(alive, key=scores.__getitem__, reverse=True)[
                : len(alive) // 3
            ]
