"""Each seed's outcome, for the leading configurations."""

from __future__ import annotations

from itertools import islice

import pandas as pd
import plotly.graph_objects as go

from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.report import records
from botorch_risk.report.digits import count
from botorch_risk.report.figure import COLOURS, GREY, Figure, estimate_hover
from botorch_risk.report.outcomes import OutcomeScale, Panel, jitter, run_hover

_COLOURS = (*COLOURS, GREY)  # The last is for a baseline that is no leader.


class SeedsFigure(Figure):
    """Each seed's outcome for the leading configurations, failures included."""

    title = "Every run of the leaders"
    subtitle = (
        "One dot is one training at full length, a diamond is a confirming run, and a "
        "bar is the mean that the search expects. The winner is on the left. Failed "
        "runs have a row of their own at the bad end."
    )

    def draw(self, optimizer: RiskAverseOptimizer) -> tuple[pd.DataFrame, go.Figure]:
        log, figure = optimizer.log, go.Figure()
        leaders = list(islice(optimizer.ranking(), len(COLOURS)))
        baseline = optimizer.baseline_figures()
        if baseline and all(entry.trials != baseline.trials for entry in leaders):
            leaders.append(baseline)
        columns = {entry.label: records.full_runs(log, entry) for entry in leaders}
        shown = [run for runs in columns.values() for run in runs]
        names = [
            f"{name}<br>{count(len(runs), 'run')}"
            + "<br>baseline" * bool(baseline and baseline.label == name)
            for name, runs in columns.items()
        ]
        xaxis = {
            "tickvals": list(range(len(columns))),
            "ticktext": names,
            "tickangle": 0,
            "tickfont": {"size": 10},
            "range": [-0.5, len(columns) - 0.5],
            "showgrid": False,
            "zeroline": False,
        }
        scale = OutcomeScale(optimizer)
        panel = Panel(figure, scale, shown, xaxis, self.outcome(optimizer))
        for place, (entry, colour) in enumerate(zip(leaders, _COLOURS, strict=False)):
            figure.add_scatter(
                x=[place - 0.4, place + 0.4],
                y=[entry.mean] * 2,
                visible=entry.failure_rate < 1,
                mode="lines",
                line_color=colour,
                hovertext=estimate_hover(entry),
                hoverinfo="text",
                showlegend=False,
            )
            points = [
                (run, place + 0.6 * jitter(i), run_hover(run))
                for i, run in enumerate(columns[entry.label])
            ]
            panel.add(points, colour, 8)
        rows = [
            (name, run.seed, scale.value(run), run.purpose)
            for name, runs in columns.items()
            for run in runs
        ]
        headers = ["configuration", "seed", "value", "purpose"]
        return pd.DataFrame(rows, columns=headers, dtype=object).infer_objects(), figure
