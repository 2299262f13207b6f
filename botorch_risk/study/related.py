"""Reading the studies and tables of other tasks."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from botorch_risk.core.errors import InputError
from botorch_risk.core.named_space import NamedSpace
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.policies.related import MAX_RELATED, RelatedRuns
from botorch_risk.storage.store import resolve
from botorch_risk.study import table_values as parse
from botorch_risk.study.earlier import EarlierRuns
from botorch_risk.study.study import Study
from botorch_risk.study.table import TASK

Source: TypeAlias = (
    str | os.PathLike[str] | Study | RiskAverseOptimizer | pd.DataFrame | RelatedRuns
)
_ANY_LENGTH = 2**62


def read_related(
    sources: Sequence[Source] | Source,
    names: NamedSpace | None = None,
    maximize: bool | None = None,
    columns: Mapping[str, Any] | None = None,
    own: Path | None = None,
) -> list[RelatedRuns]:
    """One entry for each study, and for each task of a table.

    Args:
        sources: Studies, tables, or the files of either.
        names: The space by which a table is read.
        maximize: The direction of a table that states none.
        columns: The headers of a table, where those differ from ours.
        own: The file of the study that they are to guide.
    """
    listed: Any = sources if isinstance(sources, list | tuple) else [sources]
    if len(listed) > MAX_RELATED:
        raise InputError(f"A study takes at most {MAX_RELATED} related ones.")
    found: list[RelatedRuns] = []
    for number, source in enumerate(listed):
        name = source if isinstance(source, str | os.PathLike) else f"number {number}"
        try:
            source = _opened(source, own)
            if not isinstance(source, pd.DataFrame):
                found.append(source)
            elif names is None:
                raise InputError("Only tune reads tables; give a study.")
            else:
                found += _of_table(source, names, maximize, columns or {})
        except InputError as error:
            raise InputError(f"Related study {name}: {error}") from None
    return found


def _opened(source: Any, own: Path | None) -> Any:
    if isinstance(source, str | os.PathLike):
        if (path := resolve(source)).suffix.lower() == ".csv":
            try:
                return pd.read_csv(path)
            except (OSError, ValueError) as error:
                raise InputError(
                    f"{error}. Read it with pandas, and give the table."
                ) from None
        source = Study.load(path)
    if isinstance(source, Study):
        if own is not None and source.storage == own:
            raise InputError("It is this very study.")
        source = source.optimizer
    if isinstance(source, RiskAverseOptimizer):
        return source.as_related()
    if not isinstance(source, pd.DataFrame | RelatedRuns):
        raise InputError(f"{source!r:.80} is no study, table or file.")
    return source


def _of_table(
    frame: pd.DataFrame,
    names: NamedSpace,
    maximize: bool | None,
    columns: Mapping[str, Any],
) -> Iterator[RelatedRuns]:
    """A parameter that has no column is taken to have been at rest."""
    rest = zip(names.axes.items(), names.space.rest.tolist(), strict=False)
    former = {name: axis.decode(at) for (name, axis), at in rest}
    names = NamedSpace(names.parameters.values(), former=former)
    headers, given = list(frame.columns), dict(columns)
    at = parse.find_column(headers, [given.pop(TASK, TASK)])
    parts = [frame]
    if at is not None and TASK not in names.parameters:
        parts = [part for _, part in frame.groupby(frame.iloc[:, at], sort=False)]
    given = {
        k: h for k, h in given.items() if parse.find_column(headers, [h]) is not None
    }
    for part in parts:
        table = EarlierRuns(part, given, names, (), _ANY_LENGTH, anywhere=True)
        stated = table.stated_direction(maximize)
        direction = table.direction(maximize if stated is None else None)
        runs = [run for run in table.runs(False) if run.has_result]
        full = max((run.reached or math.inf for run in runs), default=0)
        longest = [r for r in runs if r.error or (r.reached or math.inf) >= full]
        optimizer = RiskAverseOptimizer(names, maximize=direction is not False)
        optimizer.tell_records(
            replace(run, number=number, reached=None, steps=None)
            for number, run in enumerate(longest)
        )
        yield optimizer.as_related()
