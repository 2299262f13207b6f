"""What the analyses share: reading the study, and a common look."""

from __future__ import annotations

import html
from abc import abstractmethod
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from ax.analysis.analysis import Analysis
from ax.analysis.plotly.plotly_analysis import (
    PlotlyAnalysisCard,
    create_plotly_analysis_card,
)
from ax.core.experiment import Experiment
from ax.generation_strategy.generation_strategy import GenerationStrategy

from botorch_risk.ax.queries import node_of
from botorch_risk.ax.reading import Reading
from botorch_risk.core.errors import InputError, RiskError
from botorch_risk.core.recommendation import Recommendation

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


def outcome_name(reading: Reading) -> str:
    weights = reading.outcomes.weights
    return text(next(iter(weights))) if len(weights) == 1 else "objective"


class RiskAnalysis(Analysis):
    """A card computed from the finished runs, with the risk measure of the node."""

    title: str
    subtitle: str

    @abstractmethod
    def draw(self, reading: Reading) -> tuple[pd.DataFrame, go.Figure]:
        """The figure, and the table behind it."""

    def obstacle(self, reading: Reading) -> str | None:
        """Why a study that has a recommendation cannot be drawn, if so."""
        return None

    def validate_applicable_state(
        self,
        experiment: Experiment | None = None,
        generation_strategy: GenerationStrategy | None = None,
        adapter: Any = None,
    ) -> str | None:
        if experiment is None:
            return "This analysis needs an experiment."
        try:
            reading = node_of(generation_strategy).read(experiment)
            reading.optimizer.evidence.recommendable()
        except RiskError as error:
            return text(error)
        return self.obstacle(reading)

    def compute(
        self,
        experiment: Experiment | None = None,
        generation_strategy: GenerationStrategy | None = None,
        adapter: Any = None,
    ) -> PlotlyAnalysisCard:
        if experiment is None:
            raise InputError("This analysis needs an experiment.")
        frame, figure = self.draw(node_of(generation_strategy).read(experiment))
        figure.update_layout(
            template="plotly_white",
            height=figure.layout.height or 400,
            margin={"l": 60, "r": 20, "t": 40, "b": 50},
            legend={"orientation": "h", "y": 1.02, "yanchor": "bottom"},
            hovermode="closest",
        )
        name = type(self).__name__
        return create_plotly_analysis_card(
            name, self.title, self.subtitle, frame, figure
        )
