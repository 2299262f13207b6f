"""A study as one HTML page that works offline and leads with the verdict."""

from __future__ import annotations

import re
from importlib.resources import files
from typing import TYPE_CHECKING

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from botorch_risk.report.answer import Answer
from botorch_risk.report.choice import MeanSpreadFigure, RiskAversionFigure
from botorch_risk.report.curves import LearningCurvesFigure
from botorch_risk.report.digits import brief, duration
from botorch_risk.report.drivers import DriversFigure
from botorch_risk.report.parameters import ParametersFigure
from botorch_risk.report.progress import RecommendationFigure
from botorch_risk.report.seeds import SeedsFigure
from botorch_risk.report.standings import HEADERS

if TYPE_CHECKING:
    from botorch_risk.study.study import Study

_FIGURES = (
    SeedsFigure,
    ParametersFigure,
    DriversFigure,
    MeanSpreadFigure,
    RecommendationFigure,
    RiskAversionFigure,
    LearningCurvesFigure,
)
# Named one by one, since Plotly's own set has a button that uploads the chart.
_CONTROLS = {
    "displaylogo": False,
    "modeBarButtons": [["zoom2d", "resetScale2d", "toImage"]],
    "showAxisDragHandles": False,
}
_NUMBER = re.compile(r"([#-]?\d+(?:\.\d+)?(?:e[+-]?\d+)?%?)")


def render(study: Study) -> str:
    """The page. Whatever is not marked safe in the template is escaped."""
    optimizer, answer = study.optimizer, Answer(study)
    figures = [kind(metric=study.metric) for kind in _FIGURES]
    plots = [(f, f.panels(optimizer)) for f in figures if not f.why_not(optimizer)]
    rows = answer.rows if answer.ranking else []
    configurations = [row for row in rows if row.parameters is not None]
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"brief": brief, "duration": duration, "whole": _whole}
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        name=study.storage.name if study.storage else study.task or "Study",
        answer=answer,
        compared=study.compared,
        seconds=sum(run.seconds or 0 for run in optimizer.log.runs),
        headers=HEADERS,
        rows=rows,
        configurations=configurations,
        parameters=dict.fromkeys(n for r in configurations for n in r.parameters or ()),
        plotly=get_plotlyjs() if plots else "",
        plots=plots,
        options={"full_html": False, "include_plotlyjs": False, "config": _CONTROLS},
    )


def _whole(words: str) -> Markup:
    """Text, escaped, in which no line breaks inside a number."""
    number = Markup('<span class="number">{}</span>')
    return Markup().join(
        number.format(part) if index % 2 else part
        for index, part in enumerate(_NUMBER.split(words))
    )
