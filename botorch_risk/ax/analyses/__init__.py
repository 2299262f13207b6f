"""Plotly cards of a study's risk, for `client.compute_analyses`."""

from botorch_risk.ax.analyses.base import RiskAnalysis
from botorch_risk.ax.analyses.choice import MeanSpreadPlot, RiskAversionPlot
from botorch_risk.ax.analyses.drivers import DriversPlot
from botorch_risk.ax.analyses.progress import RecommendationPlot
from botorch_risk.ax.analyses.runs import LearningCurvesPlot, SeedsPlot

__all__ = [
    "DriversPlot",
    "LearningCurvesPlot",
    "MeanSpreadPlot",
    "RecommendationPlot",
    "RiskAversionPlot",
    "SeedsPlot",
    "risk_analyses",
]


def risk_analyses() -> list[RiskAnalysis]:
    """One of each.

    Example:
        >>> cards = client.compute_analyses(risk_analyses())
    """
    return [
        SeedsPlot(),
        MeanSpreadPlot(),
        RecommendationPlot(),
        RiskAversionPlot(),
        DriversPlot(),
        LearningCurvesPlot(),
    ]
