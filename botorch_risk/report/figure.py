"""What the figures share."""

from __future__ import annotations

import html
import textwrap
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from botorch_risk.core.errors import RiskError
from botorch_risk.core.recommendation import Estimate, Recommendation
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.report.digits import Digits, brief
from botorch_risk.report.records import tally_of

# Okabe and Ito's palette, which suits colour-blind readers. The winner's is first.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#8c6d31")
FAILURE, FAINT, GREY, INK = "#d55e00", "#a5adb5", "#59636d", "#1d2329"
CONFIRMING = {"color": INK, "symbol": "diamond-open", "size": 9, "line": {"width": 1.5}}
_HOVER_WIDTH = 40  # Characters that fit a phone.


def text(value: object, width: int | None = None) -> str:
    """Users' text for Plotly, which would read tags and formulas in it."""
    lines = textwrap.wrap(str(value), width) if width else [str(value)]
    escaped = "<br>".join(html.escape(line, quote=False) for line in lines)
    return escaped.replace("$", "&#36;")


def hover(*lines: str, parameters: Mapping[str, Any] | None = None) -> str:
    """The label of a point."""
    settings = [f"{name} = {brief(v)}" for name, v in (parameters or {}).items()]
    return "<br>".join(
        text(line, _HOVER_WIDTH if len(line) > _HOVER_WIDTH else None)
        for line in [*lines, *settings]
    )


def estimate_hover(estimate: Estimate) -> str:
    """The figures of a configuration, or of the winner's confirming runs."""
    digits = Digits.of(estimate)
    entry = estimate if isinstance(estimate, Recommendation) else None
    return hover(
        (f"{entry.label}: " if entry else "") + tally_of(estimate),
        f"mean {digits(estimate.mean)}, spread {digits(estimate.std)}",
        f"score {digits.within(estimate.score, estimate.interval)}",
        parameters=entry.parameters if entry else None,
    )


def add_confirmation(
    figure: go.Figure, fresh: Estimate, x: float, y: float, **more: Any
) -> None:
    """Mark what the winner's confirming runs show."""
    figure.add_scatter(
        x=[x],
        y=[y],
        mode="markers",
        name=tally_of(fresh),
        marker=CONFIRMING | {"size": 12},
        hovertext=[estimate_hover(fresh)],
        hoverinfo="text",
        **more,
    )


class Figure:
    """A plot of a study's finished runs, under its risk measure.

    Args:
        metric: The name of the outcome on the axes; by default the objective's.
    """

    title: str
    subtitle: str

    def __init__(self, *, metric: str | None = None) -> None:
        self.metric = metric

    @abstractmethod
    def draw(self, optimizer: RiskAverseOptimizer) -> tuple[pd.DataFrame, go.Figure]:
        """The plot, and the table behind it."""

    def panels(self, optimizer: RiskAverseOptimizer) -> list[go.Figure]:
        """The plot in parts, which a page arranges to suit its width."""
        return [self.styled(optimizer)[1]]

    def obstacle(self, optimizer: RiskAverseOptimizer) -> str | None:
        """Why a study that has a recommendation cannot be drawn, if so."""
        return None

    def why_not(self, optimizer: RiskAverseOptimizer) -> str | None:
        """Why a study cannot be drawn, if so."""
        try:
            optimizer.recommend()
        except RiskError as error:
            return text(error)
        return self.obstacle(optimizer)

    def outcome(self, optimizer: RiskAverseOptimizer) -> str:
        """The name of the outcome, for an axis."""
        name, *others = optimizer.objective
        scale = ", on the tasks' common scale" * optimizer.problem.tasks.several
        return text(self.metric or ("objective" if others else name)) + scale

    def styled(self, optimizer: RiskAverseOptimizer) -> tuple[pd.DataFrame, go.Figure]:
        """`draw`, in the common look."""
        frame, figure = optimizer.computed(lambda: self.draw(optimizer))
        return frame, in_style(figure)


def in_style(figure: go.Figure) -> go.Figure:
    """A figure in the common look. Dragging does nothing, so that a swipe scrolls."""
    figure.update_xaxes(exponentformat="e").update_yaxes(exponentformat="e")
    return figure.update_layout(
        template="plotly_white",
        height=figure.layout.height or 400,
        margin={"l": 55, "r": 15, "t": 25, "b": 50},
        legend={"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        hovermode="closest",
        hoverlabel={"align": "left"},
        dragmode=False,
    )
