"""A study as it is printed: the verdict, the winner's figures, and how to train it."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

from botorch_risk.report.answer import Answer
from botorch_risk.report.causes import Cause
from botorch_risk.report.digits import count
from botorch_risk.report.standings import HEADERS, Row, as_json

if TYPE_CHECKING:
    from botorch_risk.study.study import Study

_WIDTH, _INDENT, _CAUSES = 88, 10, 2
_GLUE = "\0"  # Stands for a space at which no line may break.


def describe(study: Study) -> str:
    """The printout: paragraphs, of which the training code is the last."""
    answer = Answer(study)
    failures = [_fact("Failures", _causes(answer.causes))] if answer.causes else []
    if not answer.ranking:
        return "\n".join([answer.obstacle, *answer.heading, *failures])
    facts = [*answer.facts, *([("Caution", answer.caution)] if answer.caution else [])]
    paragraphs = [
        [_wrapped(f"{headline}. {reason}", 2) for headline, reason in answer.findings],
        [*answer.heading, *failures],
        [
            _fact("Winner", answer.winner),
            *(_fact(title, words) for title, words in facts),
        ],
        _table(answer.rows) if study.compared else [],
        [answer.configuration],
        [answer.code],
    ]
    return "\n\n".join(filter(None, map("\n".join, paragraphs)))


def _wrapped(words: str, indent: int) -> str:
    lines = textwrap.fill(
        words.replace("90% interval", f"90%{_GLUE}interval"),
        _WIDTH,
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return lines.replace(_GLUE, " ")


def _fact(title: str, words: str) -> str:
    return _wrapped(f"{title:{_INDENT}}{words}", _INDENT)


def _causes(causes: list[Cause]) -> str:
    words = [f"{len(cause.runs)} x {cause.name.rstrip('.')}" for cause in causes]
    if len(words) > _CAUSES + 1:
        words[_CAUSES:] = [f"{count(len(words) - _CAUSES, 'more cause')} in the report"]
    return "; ".join(words)


def _table(rows: list[Row]) -> list[str]:
    cells: list[tuple[str, ...]] = [("", *HEADERS)]
    cells += [(f"{row.label} {row.note}".strip(), *row.cells) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    ends = ["" if r.parameters is None else as_json(r.parameters) for r in rows]
    return [
        "  ".join(
            [name.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), end]
        ).rstrip()
        for (name, *figures), end in zip(cells, ["Configuration", *ends], strict=True)
    ]
