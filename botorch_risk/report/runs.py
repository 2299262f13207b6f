"""The runs themselves: each seed's outcome, and the learning curves."""

from __future__ import annotations

import math
from itertools import islice

import pandas as pd
import plotly.graph_objects as go

from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.report.figure import (
    COLOURS,
    FAILURE,
    FAINT,
    Figure,
    hover,
    outcome_name,
)

_BACKGROUND_CURVES, _CURVE_POINTS = 200, 100


class SeedsFigure(Figure):
    """Each seed's outcome for the leading configurations, failures included."""

    title = "Every run of the leaders"
    subtitle = (
        "One dot is one training at full length. The winner is on the left, and a bar "
        "is the mean that the model expects. Failed runs are crosses along the bottom."
    )

    def draw(self, optimizer: RiskAverseOptimizer) -> tuple[pd.DataFrame, go.Figure]:
        leaders = list(islice(optimizer.ranking(), len(COLOURS)))
        frame = pd.DataFrame(
            [
                # The golden ratio spreads equal outcomes out, the same way each time.
                (entry.label, seed, value, place + 0.5 * ((0.5 + 0.618 * i) % 1 - 0.5))
                for place, entry in enumerate(leaders)
                for i, (seed, value) in enumerate(
                    zip(entry.seeds, entry.values, strict=True)
                )
            ],
            columns=["configuration", "seed", "value", "position"],
            dtype=object,
        )
        figure = go.Figure()
        for place, (entry, colour) in enumerate(zip(leaders, COLOURS, strict=False)):
            runs = frame[frame.configuration == entry.label]
            figure.add_scatter(
                x=runs.position.tolist(),
                y=runs.value.tolist(),
                mode="markers",
                marker={"color": colour, "size": 8, "opacity": 0.7},
                hovertext=[f"seed {seed}" for seed in runs.seed],
                hoverinfo="y+text",
            )
            figure.add_scatter(
                x=[place - 0.35, place + 0.35],
                y=[entry.mean] * 2,
                mode="lines",
                line_color=colour,
                hovertext=hover(entry),
                hoverinfo="y+text",
            )
        failed = frame[frame.value.isna()]
        figure.add_scatter(
            visible=len(failed) > 0,
            x=failed.position.tolist(),
            y=["failed"] * len(failed),
            yaxis="y2",
            mode="markers",
            marker={"color": FAILURE, "symbol": "x", "size": 9},
            hovertext=[f"seed {seed}" for seed in failed.seed],
            hoverinfo="text",
        )
        figure.update_layout(
            showlegend=False,
            xaxis={
                "tickvals": list(range(len(leaders))),
                "ticktext": [f"{entry.label}<br>n = {entry.runs}" for entry in leaders],
                "anchor": "y2" if len(failed) else "y",
                "showgrid": False,
                "zeroline": False,
            },
            yaxis={
                "title": outcome_name(optimizer),
                "domain": [0.14 * (len(failed) > 0), 1],
            },
            yaxis2={"domain": [0, 0.1], "visible": len(failed) > 0},
            plot_bgcolor="rgba(0,0,0,0)",
        )
        return frame.drop(columns="position").infer_objects(), figure


class LearningCurvesFigure(Figure):
    """The learning curves of the leading configurations, against the others."""

    title = "Learning curves"
    subtitle = (
        "Each line is one run. The three leaders are in colour, with up to "
        f"{_BACKGROUND_CURVES} other runs in grey."
    )

    def obstacle(self, optimizer: RiskAverseOptimizer) -> str | None:
        several = any(
            r.curve and len(r.curve.steps) > 1 for r in optimizer.log.evidence()
        )
        return None if several else "No run has reported a learning curve."

    def draw(self, optimizer: RiskAverseOptimizer) -> tuple[pd.DataFrame, go.Figure]:
        leaders = list(islice(optimizer.ranking(), 3))
        log, rows = optimizer.log, []
        owner = {log.find(entry.x): entry.label for entry in leaders}
        curves = [(run, run.curve) for run in log.evidence() if run.curve]
        others = [pair for pair in curves if log.rows[pair[0].number] not in owner]
        shown = [pair for pair in curves if log.rows[pair[0].number] in owner]
        shown += others[:: math.ceil(len(others) / _BACKGROUND_CURVES) or 1]
        for run, curve in shown:
            curve, name = (
                curve.thinned(_CURVE_POINTS),
                owner.get(log.rows[run.number], "others"),
            )
            points = zip(curve.steps, curve.values, strict=True)
            rows += [(name, run.label, *point) for point in points]
        frame = pd.DataFrame(rows, columns=["configuration", "trial", "step", "value"])
        figure = go.Figure()
        styles = list(zip([entry.label for entry in leaders], COLOURS, strict=False))
        for rank, (name, colour) in reversed(
            list(enumerate([*styles, ("others", FAINT)]))
        ):
            # One trace for all the runs of a kind, with a gap after each.
            runs = frame[frame.configuration == name].groupby("trial")
            x, y = (
                [v for _, run in runs for v in (*run[c], None)]
                for c in ("step", "value")
            )
            line = {"color": colour, "width": 0.7 if name == "others" else 1.5}
            figure.add_scatter(
                x=x, y=y, mode="lines", name=name, line=line, legendrank=rank
            )
        figure.update_layout(
            xaxis_title="training steps", yaxis_title=outcome_name(optimizer)
        )
        return frame, figure
