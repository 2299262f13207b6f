"""Reading the studies and tables of other tasks."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias, cast

import pandas as pd
import torch

from botorch_risk.core.collapses import failure_level
from botorch_risk.core.errors import InputError
from botorch_risk.core.named_space import NamedSpace
from botorch_risk.core.parameters import Choice, Range
from botorch_risk.core.runs import Run, short_length
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.policies.related import MAX_RELATED, RelatedRuns, check_count
from botorch_risk.storage.store import resolve
from botorch_risk.study import table_values as parse
from botorch_risk.study.earlier import EarlierRuns
from botorch_risk.study.study import Study
from botorch_risk.study.table import COLUMNS, TASK

Source: TypeAlias = (
    str | os.PathLike[str] | Study | RiskAverseOptimizer | pd.DataFrame | RelatedRuns
)
_ANY_LENGTH = 2**62


def read_related(
    sources: Iterable[Source] | Source,
    names: NamedSpace | None = None,
    maximize: bool | None = None,
    columns: Mapping[str, Any] | None = None,
    own: Path | None = None,
    earlier: pd.DataFrame | None = None,
) -> list[RelatedRuns]:
    """One entry for each study, and for each task of a table.

    Args:
        sources: Studies, tables, or the files of either.
        names: The space by which a table is read.
        maximize: The direction of a table that states none.
        columns: The headers of a table, where those differ from ours.
        own: The file of the study that they are to guide.
        earlier: That study's other table, for which some of `columns` may be meant.
    """
    single = isinstance(sources, str | bytes | Mapping | pd.DataFrame)
    several = isinstance(sources, Iterable) and not single
    listed: list[Any] = (
        list(islice(cast(Any, sources), MAX_RELATED + 1)) if several else [sources]
    )
    check_count(len(listed))
    found: list[RelatedRuns] = []
    unused = [h for h in (columns or {}).values() if not _has(earlier, h)]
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
                unused = [header for header in unused if not _has(source, header)]
        except InputError as error:
            raise InputError(f"Related study {name}: {error}") from None
    if unused:
        raise InputError(f"columns names {unused}, which no table has.")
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
) -> list[RelatedRuns]:
    """One for each of its tasks on which the outcomes differ."""
    headers, given = list(frame.columns), dict(columns)
    at = parse.find_column(headers, [given.pop(TASK, TASK)])
    parts = [frame]
    if at is not None and TASK not in names.parameters:
        tasks = frame.groupby(frame.iloc[:, at], sort=False, dropna=False)
        parts = [part for _, part in tasks]
    given = {name: header for name, header in given.items() if _has(frame, header)}
    tables = (_Table(part, given, names) for part in parts)
    if not (found := list(filter(None, (t.as_related(maximize) for t in tables)))):
        raise InputError("It needs runs of the full length whose outcomes differ.")
    return found


def _has(table: Any, header: Any) -> bool:
    headers = list(table.columns) if isinstance(table, pd.DataFrame) else []
    return parse.find_column(headers, [header]) is not None


class _Table(EarlierRuns):
    """Runs from another space, which may lack any parameter of this one or add some."""

    seeds_may_repeat = True  # The runs may differ in a parameter that is not read.

    def __init__(
        self, frame: pd.DataFrame, given: Mapping[str, Any], names: NamedSpace
    ) -> None:
        rest = zip(names.axes.items(), names.space.rest.tolist(), strict=False)
        former = {name: axis.decode(at) for (name, axis), at in rest}
        names = NamedSpace(names.parameters.values(), former=former)
        super().__init__(frame, given, names, (), _ANY_LENGTH, anywhere=True)

    def as_related(self, maximize: bool | None) -> RelatedRuns | None:
        """Its longest runs and its failures, unless they all came out the same."""
        stated = self.stated_direction(maximize)
        if stated is None and set(COLUMNS) <= set(self._headers):
            maximize = True  # A table of ours states only that it minimises.
        direction = self.direction(maximize if stated is None else None)
        runs = [run for run in self.runs(False) if run.has_result]
        full = max((r.reached or _ANY_LENGTH for r in runs if not r.error), default=0)
        runs = [run for run in runs if not short_length(run.reached, full) or run.error]
        values = torch.tensor(
            [run.value for run in runs], dtype=torch.float64, device="cpu"
        )
        values *= -1 if direction is False else 1
        if (failed := values.isnan()).all():
            return None
        values[failed] = failure_level(values[~failed])
        if values.min() == values.max():
            return None
        return RelatedRuns([run.parameters for run in runs], values.tolist())

    def _read(self, label: Any, row: list[Any]) -> Run | None:
        """A row with none of the parameters, such as one of totals, is no run."""
        axes = self._names.axes
        cells = [row[at] for name, at in self._positions.items() if name in axes]
        empty = cells and all(map(parse.is_empty, cells))
        return None if empty else super()._read(label, row)

    def _value(self, parameter: Range | Choice, cell: Any) -> Any:
        """At rest where the other space had it switched off."""
        if isinstance(parameter, Range):
            if parse.is_empty(cell):
                return self._names.former[parameter.name]
            # A word, such as "auto", is a label; a mistyped number is an error.
            word = isinstance(cell, str) and not any(map(str.isdigit, cell))
            return cell if word else parse.number(cell)
        if not parameter.tunable:
            return parameter.values[0]
        try:
            return super()._value(parameter, cell)
        except ValueError as error:
            if str(error) != parse.EMPTY:
                raise
            return self._names.former[parameter.name]
