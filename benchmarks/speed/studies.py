"""A whole `tune`, with its storage and its progress bar."""

from __future__ import annotations

import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from typing import Any

import pandas as pd

from benchmarks.speed.cases import ALWAYS_SEARCH, RISK, Case
from botorch_risk import Study, tune


def through_tune(case: Case, done: Callable[[], bool]) -> Study:
    """The case's runs come from a table, or are trained first if they have curves."""

    def train(parameters: dict[str, Any], seed: int, task: Any = None) -> Any:
        return case.result(x := case.point(parameters), case.value_at(x))

    def learn(parameters: dict[str, Any], seed: int) -> Iterator[tuple[int, float]]:
        curve = train(parameters, seed)
        yield from zip(curve.steps, curve.values, strict=True)

    def after_run(*_: object) -> None:
        if done():
            raise KeyboardInterrupt

    runs, curves = list(case.history()), case.extra == "curves"
    with (
        tempfile.TemporaryDirectory() as folder,
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
    ):
        study = partial(
            *(tune, learn if curves else train, case.declared),
            risk=RISK,
            policy=ALWAYS_SEARCH,
            storage=f"{folder}/study.db",
            device=case.device,
            **case.settings,
        )
        if curves:
            study(len(runs), start=[case.named(x) for x, *_ in runs], progress=False)
            return study(len(runs) + 1000, callback=after_run)
        earlier = pd.DataFrame(
            case.named(x) | case.metrics(x, y) | ({"task": task} if task else {})
            for x, y, task in runs
        )
        return study(len(runs) + 1000, callback=after_run, earlier=earlier)
