"""Plotly figures of a study, and the page that holds them."""

from botorch_risk.report.choice import MeanSpreadFigure, RiskAversionFigure
from botorch_risk.report.drivers import DriversFigure
from botorch_risk.report.figure import Figure
from botorch_risk.report.progress import RecommendationFigure
from botorch_risk.report.runs import LearningCurvesFigure, SeedsFigure

FIGURES: tuple[type[Figure], ...] = (
    SeedsFigure,
    MeanSpreadFigure,
    RecommendationFigure,
    RiskAversionFigure,
    DriversFigure,
    LearningCurvesFigure,
)
