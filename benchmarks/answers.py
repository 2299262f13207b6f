"""Recommendations beside the truth: their regret, and how honest their figures are."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from benchmarks.files import Records
from benchmarks.trace import Task
from botorch_risk import RiskMeasure

_STATED = ["stated_score", "stated_std", "low", "high"]
# The chance that the interval may miss.
_ALPHA = 0.1
# The regrets at which the interval score puts an infinite lower and upper end.
_OPEN_ENDS = (2.0, -1.0)
# In regret: more than `files.keep` rounds away.
_ROUNDING = 1e-5


def answers_in(records: Records, truths: Mapping[str, Mapping]) -> pd.DataFrame:
    """A row for each `Trace.answer`, given each task's "best" and "median" scores."""
    rows = [
        {"method": method, "task": task, "repeat": repeat}
        | dict.fromkeys(_STATED, np.nan)
        | answer
        | {key: truths[task][key] for key in ("best", "median")}
        for (method, task, repeat), record in records.items()
        for answer in record["answers"]
    ]
    frame = pd.DataFrame(rows)
    return frame.assign(regret=_regret(frame, "score")) if rows else frame


def answers_on(
    tasks: Iterable[Task], records: Records, risk: RiskMeasure
) -> pd.DataFrame:
    """The answers on some tasks."""
    truths = {
        task.name: dict(
            zip(("best", "median"), task.best_and_median(risk), strict=True)
        )
        for task in tasks
    }
    return answers_in({k: r for k, r in records.items() if k[1] in truths}, truths)


def _regret(answers: pd.DataFrame, column: str) -> pd.Series:
    return (answers["best"] - answers[column]) / (answers["best"] - answers["median"])


def verdicts(answers: pd.DataFrame) -> pd.DataFrame:
    """How each answer with an interval fared. Shares are in per cent.

    The interval score (Gneiting and Raftery, 2007) is the width, plus `2 / alpha`
    times the distance by which the interval misses, in units of regret. An unknown
    spread is not within a factor of two, and a true spread of zero is left out.
    """
    answers = answers[answers["low"].notna()]
    low, high = _regret(answers, "low"), _regret(answers, "high")
    hopeful = answers["regret"] > low + _ROUNDING
    gloomy = answers["regret"] < high - _ROUNDING
    unbounded = np.isinf(low) | np.isinf(high)
    low = low.mask(np.isinf(low), np.maximum(_OPEN_ENDS[0], answers["regret"]))
    high = high.mask(np.isinf(high), np.minimum(_OPEN_ENDS[1], answers["regret"]))
    miss = (answers["regret"] - low).clip(0) + (high - answers["regret"]).clip(0)
    close = (answers["stated_std"] / answers["std"]).between(0.5, 2)
    return pd.DataFrame(
        {
            "Coverage": 100.0 * ~(hopeful | gloomy),
            "Too hopeful": 100.0 * hopeful,
            "Unbounded": 100.0 * unbounded,
            "Width": low - high,
            "Interval score": low - high + 2 / _ALPHA * miss,
            "Spread within 2x": (100.0 * close).where(answers["std"] > 0),
            "Spread unknown": 100.0 * answers["stated_std"].isna(),
        }
    )


def honesty(answers: pd.DataFrame, by: str = "runs") -> pd.DataFrame:
    """The mean verdicts of each method, for each value of a column."""
    if answers.empty:
        return pd.DataFrame()
    rows = {}
    for (method, value), group in verdicts(answers).groupby(
        [answers["method"], answers[by]]
    ):
        row = rows[f"{method}, {value}"] = {"Answers": str(len(group))}
        for name, column in group.items():
            digits = 3 if name in ("Width", "Interval score") else 0
            row[name] = f"{column.mean():.{digits}f}"
            if name in ("Coverage", "Interval score", "Spread within 2x"):
                row[name] += f" ± {column.sem():.{digits}f}"
    return pd.DataFrame(rows).T
