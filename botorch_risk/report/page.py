"""A study as one HTML page that works offline and leads with the answer."""

from __future__ import annotations

import math
from importlib.resources import files
from itertools import islice
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, StrictUndefined
from plotly.offline import get_plotlyjs

from botorch_risk.core.errors import NoRecommendationError
from botorch_risk.core.runs import cause_of
from botorch_risk.report import FIGURES

if TYPE_CHECKING:
    from botorch_risk.study.study import Study

_LEADERS, _CAUSES = 6, 5
# Named one by one, since Plotly's own set has a button that uploads the chart.
_CONTROLS = {"displaylogo": False, "modeBarButtons": [["toImage", "resetScale2d"]]}


def render(study: Study) -> str:
    """The page. Whatever is not marked safe in the template is escaped."""
    optimizer = study.optimizer
    runs, leaders, obstacle = study.runs, [], None
    try:
        leaders = list(islice(optimizer.ranking(), _LEADERS))
    except NoRecommendationError as error:
        obstacle = str(error)
    figures = [f for kind in FIGURES if (f := kind()).why_not(optimizer) is None]
    failed = runs[runs.status == "failed"].error.fillna("No cause was recorded.")
    causes = failed.map(cause_of)
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"number": _number, "duration": _duration}
    environment.tests["nan"] = math.isnan
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        name=study.storage.name if study.storage else "Study",
        leaders=leaders,
        obstacle=obstacle,
        risk=optimizer.problem.risk,
        confirmation=study.confirmation if leaders else None,
        snippet=study.snippet(leaders[0].parameters)
        if leaders and study.snippet
        else None,
        tally=study.tally,
        running=(runs.status == "running").sum(),
        seconds=runs.seconds.sum(),
        failures=[
            (cause, count, failed[causes == cause].iloc[0])
            for cause, count in causes.value_counts().head(_CAUSES).items()
        ],
        plotly=get_plotlyjs() if figures else "",
        plots=[
            (
                card,
                card.styled(optimizer)[1].to_html(
                    full_html=False,
                    include_plotlyjs=False,
                    config=_CONTROLS,
                ),
            )
            for card in figures
        ],
    )


def _number(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return "failed"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"


def _duration(seconds: float) -> str:
    for unit, size in (("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.3g} seconds"
