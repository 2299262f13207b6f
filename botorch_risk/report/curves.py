"""The learning curves of the leaders, against those of the other runs."""

from __future__ import annotations

import math
from itertools import islice

import pandas as pd
import plotly.graph_objects as go

from botorch_risk.core.runs import Run
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.policies.evidence import Evidence
from botorch_risk.report import records
from botorch_risk.report.figure import COLOURS, FAILURE, FAINT, INK, Figure
from botorch_risk.report.outcomes import run_hover

_LEADERS, _OTHERS, _POINTS = 3, 200, 100
_HOVER = "%{hovertext}<br>%{y:.6g} at step %{x}<extra></extra>"


class LearningCurvesFigure(Figure):
    """The learning curves of the leading configurations, against the others."""

    title = "Learning curves"
    subtitle = (
        "Each line is one run. The three leaders are in colour, with up to "
        f"{_OTHERS} other runs in grey. A cross is where a run failed."
    )

    def obstacle(self, optimizer: RiskAverseOptimizer) -> str | None:
        several = any(r.curve and len(r.curve.steps) > 1 for r in optimizer.log.runs)
        return None if several else "No run has reported a learning curve."

    def draw(self, optimizer: RiskAverseOptimizer) -> tuple[pd.DataFrame, go.Figure]:
        log, figure, rows, ends = optimizer.log, go.Figure(), [], []
        leaders = list(islice(optimizer.ranking(), _LEADERS))
        groups = [
            (entry.label, records.searching(log, entry), colour)
            for entry, colour in zip(leaders, COLOURS, strict=False)
        ]
        groups.insert(0, ("confirming", records.confirming(log, leaders[0]), INK))
        named = {run for _, runs, _ in groups for run in runs}
        others = [r for r in log.runs if r.curve and r.has_result and r not in named]
        groups.append(
            ("others", others[:: math.ceil(len(others) / _OTHERS) or 1], FAINT)
        )
        for rank, (name, runs, colour) in reversed(list(enumerate(groups))):
            # One trace for all the runs of a kind, with a gap after each.
            line: list[tuple[float | None, float | None, str]] = []
            for run in runs:
                if points := _points(run, optimizer.evidence):
                    owner = leaders[0].label if name == "confirming" else name
                    rows += [(owner, run.label, *p, run.purpose) for p in points]
                    line += [(*p, f"Trial {run.label}") for p in points]
                    line.append((None, None, ""))
                    if run.status == "failed":
                        ends.append((*points[-1], run_hover(run)))
            style = {"color": colour, "width": 0.7 if name == "others" else 1.5}
            _add(figure, line, mode="lines", name=name, line=style, legendrank=rank)
        cross = {"color": FAILURE, "symbol": "x", "size": 8}
        _add(figure, ends, mode="markers", name="failed", marker=cross)
        figure.update_layout(
            xaxis_title="training steps", yaxis_title=self.outcome(optimizer)
        )
        columns = ["configuration", "trial", "step", "value", "purpose"]
        return pd.DataFrame(rows, columns=columns), figure


def _points(run: Run, evidence: Evidence) -> list[tuple[float, float]]:
    if run.curve is None:
        return []
    curve = run.curve.thinned(_POINTS)
    pairs = zip(curve.steps, curve.values, strict=True)
    return [(step, evidence.stated(v, run)) for step, v in pairs if math.isfinite(v)]


def _add(figure: go.Figure, points: list, **style: object) -> None:
    if points:
        x, y, hovers = zip(*points, strict=True)
        figure.add_scatter(x=x, y=y, hovertext=hovers, hovertemplate=_HOVER, **style)
