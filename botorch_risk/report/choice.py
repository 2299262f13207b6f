"""The choice among configurations: mean against spread, and the price of caution."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd
import plotly.graph_objects as go

from botorch_risk.core.recommendation import Recommendation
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
    Figure,
    hover,
    outcome_name,
    text,
)


def _table(entries: list[Recommendation]) -> pd.DataFrame:
    return pd.DataFrame(
        [(e.label, e.mean, e.std, e.score, e.runs) for e in entries],
        columns=["configuration", "mean", "std", "score", "runs"],
    )


class MeanSpreadFigure(Figure):
    """Mean against spread for each configuration, with the efficient front."""

    title = "Mean against spread"
    subtitle = (
        "The model's estimate for each configuration that could be recommended; larger "
        "dots have had more runs. None is both better and steadier than one on the "
        "front. The winner must also be well tested, so it may lie off the front."
    )

    def draw(self, optimizer: RiskAverseOptimizer) -> tuple[pd.DataFrame, go.Figure]:
        entries = list(optimizer.ranking())
        frame = _table(entries)
        gain = frame["mean"] * optimizer.problem.sign
        steadiest = frame.assign(loss=-gain).sort_values(["std", "loss"]).index
        record = gain[steadiest].cummax().shift(fill_value=-float("inf"))
        frame["efficient"] = gain[steadiest] > record
        front = frame.loc[steadiest].query("efficient")
        figure = go.Figure()
        figure.add_scatter(
            x=frame["std"],
            y=frame["mean"],
            mode="markers",
            name="configurations",
            marker={"color": FAINT, "size": (4 + 3 * frame.runs**0.5).clip(upper=24)},
            hovertext=list(map(hover, entries)),
            hoverinfo="text",
        )
        figure.add_scatter(
            x=front["std"],
            y=front["mean"],
            mode="lines+markers",
            name="efficient front",
            line={"color": COLOURS[1], "shape": "hv"},
            hoverinfo="skip",
        )
        figure.add_scatter(
            x=[entries[0].std],
            y=[entries[0].mean],
            mode="markers",
            name=f"winner, {entries[0].label}",
            marker={"color": COLOURS[0], "size": 18, "symbol": "star"},
            hovertext=hover(entries[0]),
            hoverinfo="text",
        )
        figure.update_layout(
            xaxis={"title": "spread between seeds (sd)", "rangemode": "tozero"},
            yaxis_title=f"mean {outcome_name(optimizer)}",
        )
        return frame, figure


def _ladder(risk: RiskMeasure, spread: float) -> tuple[str, dict[float, RiskMeasure]]:
    """The name of a measure's setting, and measures by it, from neutral to cautious."""
    factors = (0, 0.25, 0.5, 1, 2, 4)
    if isinstance(risk, CVaR):
        levels = sorted({1, 0.75, 0.5, 0.25, 0.1, 0.05, risk.level}, reverse=True)
        return "level", {level: CVaR(level) for level in levels}
    if isinstance(risk, MeanVariance):
        usual = risk.alpha or risk.scale / (spread or 1)
        return "alpha", {usual * f: replace(risk, alpha=usual * f) for f in factors}
    family = risk if isinstance(risk, MeanStd | MeanDownside) else MeanDownside()
    return "k", {k: replace(family, k=k) for k in sorted({*factors, family.k})}


class RiskAversionFigure(Figure):
    """The winner at each level of risk aversion."""

    title = "The winner, by risk aversion"
    subtitle = (
        "Who would win, from caring only for the mean to great caution, with that "
        "winner's mean and spread. Each must also be well tested. One colour "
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
                hovertext=[hover(winners[i]) for i in wins.index],
                hoverinfo="text",
            )
        family = text(type(next(iter(ladder.values()))).__name__)
        figure.update_layout(
            showlegend=True,
            xaxis={
                "title": f"{setting} of {family}; more cautious to the right",
                "tickvals": frame.index,
                "ticktext": [
                    f"{x:.3g}" + "<br>(this study)" * (risk == own)
                    for x, risk in ladder.items()
                ],
                "zeroline": False,
            },
            yaxis_title=f"{outcome_name(optimizer)}: mean ± sd",
        )
        return frame, figure
