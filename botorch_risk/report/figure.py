"""What the figures share."""

from __future__ import annotations

import html
from abc import abstractmethod

import pandas as pd
import plotly.graph_objects as go

from botorch_risk.core.errors import RiskError
from botorch_risk.core.recommendation import Recommendation
from botorch_risk.optimizer import RiskAverseOptimizer

# Okabe and Ito's palette, which suits colour-blind readers. The winner's is first.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#8c6d31")
FAILURE, FAINT = "#d55e00", "#b8bec4"


def text(value: object) -> str:
    """Users' text for Plotly, which would read tags and formulas in it."""
    return html.escape(str(value), quote=False).replace("$", "&#36;")


def hover(entry: Recommendation) -> str:
    shown = (
        f"{text(name)} = {f'{value:.4g}' if isinstance(value, float) else text(value)}"
        for name, value in entry.parameters.items()
    )
    return "<br>".join([f"{entry.label}, {entry.runs} runs", *shown])


def outcome_name(optimizer: RiskAverseOptimizer) -> str:
    name, *others = optimizer.objective
    return "objective" if others else text(name)


class Figure:
    """A plot of a study's finished runs, under its risk measure."""

    title: str
    subtitle: str

    @abstractmethod
    def draw(self, optimizer: RiskAverseOptimizer) -> tuple[pd.DataFrame, go.Figure]:
        """The plot, and the table behind it."""

    def obstacle(self, optimizer: RiskAverseOptimizer) -> str | None:
        """Why a study that has a recommendation cannot be drawn, if so."""
        return None

    def why_not(self, optimizer: RiskAverseOptimizer) -> str | None:
        """Why a study cannot be drawn, if so."""
        try:
            optimizer.evidence.recommendable()
        except RiskError as error:
            return text(error)
        return self.obstacle(optimizer)

    def styled(self, optimizer: RiskAverseOptimizer) -> tuple[pd.DataFrame, go.Figure]:
        """`draw`, in the common look."""
        frame, figure = self.draw(optimizer)
        return frame, figure.update_layout(
            template="plotly_white",
            height=figure.layout.height or 400,
            margin={"l": 60, "r": 20, "t": 40, "b": 50},
            legend={"orientation": "h", "y": 1.02, "yanchor": "bottom"},
            hovermode="closest",
        )
