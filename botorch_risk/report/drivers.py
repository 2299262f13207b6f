"""Which parameters matter, to the mean and to the spread."""

from __future__ import annotations

import pandas as pd
import plotly.graph_objects as go
import torch
from plotly.subplots import make_subplots

from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.report.figure import COLOURS, Figure, outcome_name, text

_SAMPLES = 256


class DriversFigure(Figure):
    """Each parameter's total effect on the predicted mean, and on the predicted sd.

    That is the root of Sobol's total-effect variance, by Jansen's estimator (1999).
    """

    title = "What drives the mean, and what the spread"
    subtitle = (
        "How far the model's prediction typically moves with each parameter, across "
        "the search space. The spread needs replicates, so it is the less certain."
    )

    def obstacle(self, optimizer: RiskAverseOptimizer) -> str | None:
        evidence = optimizer.evidence
        enough = (
            len(evidence.visited) > max(4, evidence.X.shape[1]) and evidence.informative
        )
        return None if enough else "Too few configurations differ to tell what matters."

    def draw(self, optimizer: RiskAverseOptimizer) -> tuple[pd.DataFrame, go.Figure]:
        space, model = optimizer.space, optimizer.evidence.outcome

        def predict(X: torch.Tensor) -> torch.Tensor:
            with torch.no_grad():
                mean = model.mean_joint(X[:, None])[0][:, 0]
                return torch.stack([mean, model.run_variance(X).sqrt()])

        X = space.sample(_SAMPLES, seed=0)
        order = torch.randperm(len(X), generator=torch.Generator().manual_seed(0))
        before, other, rows = predict(X), X[order], []
        for dim, name in enumerate(optimizer.names.axes if optimizer.names else ()):
            changed = X.clone()
            changed[:, dim] = other[:, dim]
            change = predict(space.resting(changed)) - before
            rows.append((name, *(change.square().mean(-1) / 2).sqrt().tolist()))
        frame = pd.DataFrame(rows, columns=["parameter", "mean", "spread"]).sort_values(
            "mean"
        )
        figure = make_subplots(cols=2, shared_yaxes=True, horizontal_spacing=0.04)
        for column, (part, colour) in enumerate(
            zip(("mean", "spread"), COLOURS, strict=False), 1
        ):
            place = {"row": 1, "col": column}
            names = list(map(text, frame.parameter))
            figure.add_bar(
                x=frame[part],
                y=names,
                orientation="h",
                marker_color=colour,
                name=part,
                **place,
            )
            figure.update_xaxes(
                title=f"effect on the {part} of {outcome_name(optimizer)}", **place
            )
        figure.update_yaxes(type="category", automargin=True)
        figure.update_layout(showlegend=False, height=140 + 28 * len(frame))
        return frame, figure
