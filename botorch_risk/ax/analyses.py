"""Plotly cards of a study's risk, for `client.compute_analyses`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd
from ax.analysis.analysis import Analysis
from ax.analysis.plotly.plotly_analysis import create_plotly_analysis_card
from ax.core.analysis_card import AnalysisCard, AnalysisCardBase, AnalysisCardGroup
from ax.core.experiment import Experiment
from ax.generation_strategy.generation_strategy import GenerationStrategy

from botorch_risk.ax.queries import node_of
from botorch_risk.ax.reader import TrialReader
from botorch_risk.core.errors import InputError, RiskError
from botorch_risk.report.choice import MeanSpreadFigure, RiskAversionFigure
from botorch_risk.report.curves import LearningCurvesFigure
from botorch_risk.report.drivers import DriversFigure
from botorch_risk.report.figure import Figure, text
from botorch_risk.report.parameters import ParametersFigure
from botorch_risk.report.progress import RecommendationFigure
from botorch_risk.report.seeds import SeedsFigure

__all__ = [
    "DriversPlot",
    "LearningCurvesPlot",
    "MeanSpreadPlot",
    "ParametersPlot",
    "RecommendationPlot",
    "RiskAversionPlot",
    "SeedsPlot",
    "risk_analyses",
]


class RiskAnalysis(Figure, Analysis):
    """One of the report's figures as a card, with the risk measure of the node."""

    def validate_applicable_state(
        self,
        experiment: Experiment | None = None,
        generation_strategy: GenerationStrategy | None = None,
        adapter: Any = None,
    ) -> str | None:
        try:
            return self.why_not(_read(experiment, generation_strategy).optimizer)
        except RiskError as error:
            return text(error)

    def compute(
        self,
        experiment: Experiment | None = None,
        generation_strategy: GenerationStrategy | None = None,
        adapter: Any = None,
    ) -> AnalysisCard:
        drawn = self.styled(_read(experiment, generation_strategy).optimizer)
        name = type(self).__name__
        return create_plotly_analysis_card(name, self.title, self.subtitle, *drawn)


def _read(experiment: Experiment | None, strategy: Any) -> TrialReader:
    if experiment is None:
        raise InputError("This analysis needs an experiment.")
    return node_of(strategy).read(experiment)


class SeedsPlot(SeedsFigure, RiskAnalysis):
    """Each seed's outcome for the leading configurations, failures included."""


class ParametersPlot(ParametersFigure, RiskAnalysis):
    """The outcome of each full run against each parameter, failures included."""


class MeanSpreadPlot(MeanSpreadFigure, RiskAnalysis):
    """Mean against spread for each configuration, with the efficient front."""


class RecommendationPlot(RecommendationFigure, RiskAnalysis):
    """The recommendation's score and 90% interval, against runs and `cost_metric`."""


class RiskAversionPlot(RiskAversionFigure, RiskAnalysis):
    """The winner at each level of risk aversion."""


class DriversPlot(DriversFigure, RiskAnalysis):
    """Each parameter's total effect on the mean and on the sd, with a 90% interval."""


class LearningCurvesPlot(LearningCurvesFigure, RiskAnalysis):
    """The learning curves of the leading configurations, against the others."""


def risk_analyses() -> list[RiskAnalysis]:
    """One of each.

    Example:
        >>> cards = client.compute_analyses(risk_analyses())
    """
    return [
        SeedsPlot(),
        ParametersPlot(),
        MeanSpreadPlot(),
        RecommendationPlot(),
        RiskAversionPlot(),
        DriversPlot(),
        LearningCurvesPlot(),
    ]


def without_lucky_runs(
    cards: Sequence[AnalysisCardBase], experiment: Experiment, strategy: Any
) -> list[AnalysisCardBase]:
    """Ax's cards, with ours in place of those that go by the best single run."""
    kept = []
    for card in cards:
        if isinstance(card, AnalysisCardGroup):
            card.children = without_lucky_runs(card.children, experiment, strategy)
        elif card.name == "UtilityProgressionAnalysis":
            card = RecommendationPlot().compute_or_error_card(experiment, strategy)
        elif card.name in ("BestTrials", "BaselineImprovementAnalysis"):
            card = _recommendation_card(card.name, experiment, strategy)
        kept.append(card)
    return kept


def _recommendation_card(
    name: str, experiment: Experiment, strategy: Any
) -> AnalysisCard:
    """The recommendation, and the baseline too for the card that compares them."""
    rows, title = [], "The recommended configuration"
    subtitle = "The best by the risk measure. The best single run is often luck."
    try:
        reader = _read(experiment, strategy)
        ranking = reader.optimizer.ranking()
        entries = {"recommended": next(ranking)}
        if name != "BestTrials":  # Ax takes the first arm where none is the status quo.
            baseline = (experiment.status_quo or reader.arms[0]).name
            title += f", against {text(baseline)}"
            for entry in [*entries.values(), *ranking]:
                if reader.arm_of(entry).name == baseline:
                    entries["baseline"] = entry
        for role, e in entries.items():
            rows.append(
                {
                    "role": role,
                    "trial_index": e.trials[0],
                    "arm_name": reader.arm_of(e).name,
                }
                | {"mean": e.mean, "std": e.std, "score": e.score, "runs": e.runs}
                | dict(zip(("score_low", "score_high"), e.interval, strict=True))
                | e.parameters
            )
    except RiskError as error:
        subtitle = text(error)
    frame = pd.DataFrame(rows)
    return AnalysisCard(name, title, subtitle, frame, frame.to_json())
