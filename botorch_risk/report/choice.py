"""The choice among configurations: mean against spread, and the price of caution."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from botorch_risk.core.recommendation import Estimate, Recommendation
from botorch_risk.core.risk import (
    CVaR,
    MeanDownside,
    MeanStd,
    MeanVariance,
    RiskMeasure,
)
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.policies import BOIL
from botorch_risk.report.figure import (
    COLOURS,
    FAINT,
    INK,
    Figure,
    add_confirmation,
    estimate_hover,
    text,
)
from botorch_risk.report.outcomes import jitter

_UNMEASURED: dict[str, Any] = {
    "domain": [0.84, 1],
    "range": [-0.8, 0.8],
    "tickvals": [0],
    "ticktext": ["unknown"],
    "zeroline": False,
}


def _table(entries: list[Recommendation]) -> pd.DataFrame:
    return pd.DataFrame(
        [(e.label, e.mean, e.std, e.score, e.runs) for e in entries],
        columns=["configuration", "mean", "std", "score", "runs"],
    )


class MeanSpreadFigure(Figure):
    """Mean against spread for each configuration, with the efficient front."""

    title = "Mean against spread"
    subtitle = (
        "The search's estimate for each configuration that could be recommended; "
        "larger dots have had more runs, and the winner is ringed. None is both better "
        "and steadier than one on the front."
    )

    def draw(self, optimizer: RiskAverseOptimizer) -> tuple[pd.DataFrame, go.Figure]:
        entries = list(optimizer.ranking())
        frame, best = _table(entries), entries[0]
        gain = frame["mean"] * optimizer.problem.sign
        steadiest = frame.assign(loss=-gain).dropna(subset="std")
        order = steadiest.sort_values(["std", "loss"]).index
        record = gain[order].cummax().shift(fill_value=-math.inf)
        frame["efficient"] = (gain[order] > record).reindex(
            frame.index, fill_value=False
        )
        front = frame.loc[order].query("efficient")
        figure = go.Figure()
        figure.add_scatter(
            x=front["std"].tolist(),
            y=front["mean"].tolist(),
            mode="lines",
            name="efficient front",
            line={"color": COLOURS[1], "shape": "hv"},
            hoverinfo="skip",
        )
        colours = [COLOURS[1] if on else FAINT for on in frame.efficient]
        colours[0] = COLOURS[0]
        # The largest dots come first, so that they cover no smaller ones.
        by_size = sorted(range(len(entries)), key=lambda i: -entries[i].runs)
        for axis in ("x", "x2"):
            if rows := [i for i in by_size if _place(entries[i])[1] == axis]:
                figure.add_scatter(
                    x=[_place(entries[i], i)[0] for i in rows],
                    y=[entries[i].mean for i in rows],
                    xaxis=axis,
                    mode="markers",
                    marker={
                        "color": [colours[i] for i in rows],
                        "size": [min(4 + 2 * entries[i].runs ** 0.5, 16) for i in rows],
                        "opacity": 0.75,
                    },
                    hovertext=[estimate_hover(entries[i]) for i in rows],
                    hoverinfo="text",
                    showlegend=False,
                )
        x, axis = _place(best)
        figure.add_scatter(
            x=[x],
            y=[best.mean],
            xaxis=axis,
            mode="markers",
            name=f"winner, {best.label}",
            marker={"color": COLOURS[0], "size": 24, "symbol": "circle-open"},
            hoverinfo="skip",
        )
        if fresh := optimizer.confirmation(best):
            x, axis = _place(fresh)
            add_confirmation(figure, fresh, x, fresh.mean, xaxis=axis)
        figure.update_layout(
            xaxis={"title": "spread between seeds (sd)", "rangemode": "tozero"},
            yaxis={"title": f"mean {self.outcome(optimizer)}", "zeroline": False},
        )
        if any(trace.xaxis == "x2" for trace in figure.data):
            figure.update_layout(xaxis_domain=[0, 0.78], xaxis2=_UNMEASURED)
        return frame, figure


def _place(estimate: Estimate, number: int = 0) -> tuple[float, str]:
    """Its spread on the main axis, or a place in the strip of unknown spreads."""
    return (jitter(number), "x2") if math.isnan(estimate.std) else (estimate.std, "x")


def _ladder(risk: RiskMeasure, spread: float) -> tuple[str, dict[float, RiskMeasure]]:
    """The name of a measure's setting, and measures by it, from neutral to cautious."""
    factors = (0, 0.25, 0.5, 1, 2, 4)
    if isinstance(risk, CVaR):
        levels = sorted({1, 0.75, 0.5, 0.25, 0.1, 0.05, risk.level}, reverse=True)
        return "level", {level: CVaR(level) for level in levels}
    if isinstance(risk, MeanVariance):
        usual = risk.alpha or risk.scale / (spread if spread > 0 else 1)
        return "alpha", {usual * f: replace(risk, alpha=usual * f) for f in factors}
    family = risk if isinstance(risk, MeanStd | MeanDownside) else MeanDownside()
    return "k", {k: replace(family, k=k) for k in sorted({*factors, family.k})}


class RiskAversionFigure(Figure):
    """The winner at each level of risk aversion."""

    title = "The winner, by risk aversion"
    subtitle = (
        "Who would win, from caring only for the mean to great caution, with that "
        "winner's mean, give or take its spread where that is known. One colour "
        "throughout means a robust choice."
    )

    def obstacle(self, optimizer: RiskAverseOptimizer) -> str | None:
        neutral = isinstance(optimizer.policy, BOIL)
        return "BOIL ranks by the mean alone." if neutral else None

    def draw(self, optimizer: RiskAverseOptimizer) -> tuple[pd.DataFrame, go.Figure]:
        best, own = optimizer.recommend(), optimizer.problem.risk
        setting, ladder = _ladder(own, best.std)
        winners = [optimizer.recommend(risk) for risk in ladder.values()]
        frame = _table(winners).assign(**{setting: list(ladder)})
        figure = go.Figure()
        for number, name in enumerate(
            dict.fromkeys([best.label, *frame.configuration])
        ):
            wins = frame[frame.configuration == name]
            figure.add_scatter(
                x=wins.index,
                y=wins["mean"],
                error_y={"array": wins["std"]},
                mode="markers",
                name=name,
                marker={"color": COLOURS[number % len(COLOURS)], "size": 12},
                hovertext=[estimate_hover(winners[i]) for i in wins.index],
                hoverinfo="text",
            )
        if fresh := optimizer.confirmation(best):
            at = next((i for i, risk in enumerate(ladder.values()) if risk == own), 0)
            bars = {"array": [fresh.std], "color": INK}
            add_confirmation(figure, fresh, at + 0.3, fresh.mean, error_y=bars)
        family = text(type(next(iter(ladder.values()))).__name__)
        figure.update_layout(
            showlegend=True,
            xaxis={
                "title": f"{setting} of {family}<br>more cautious to the right",
                "tickvals": frame.index,
                "ticktext": [
                    f"{x:.3g}" + "<br>(yours)" * (risk == own)
                    for x, risk in ladder.items()
                ],
                "tickangle": 0,
                "zeroline": False,
            },
            yaxis_title=f"{self.outcome(optimizer)}: mean ± sd",
        )
        return frame, figure
