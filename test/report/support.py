"""Studies whose every outcome is given."""

from dataclasses import replace

from botorch_risk import RiskAverseOptimizer, Study
from test.study.support import UNIT

NAN = float("nan")


def around(mean, sd=1.0, runs=8):
    return [mean + sd * (-1) ** run for run in range(runs)]


def study_of(outcomes, confirming=(), space=UNIT, **settings):
    """From the outcomes at values of x, and those of the winner's confirming runs."""
    optimizer = RiskAverseOptimizer(space, **settings)
    for x, values in outcomes.items():
        parameters = {} if x is None else {"x": x}
        reason = "baseline" if parameters == optimizer.baseline else "start"
        for value in values:
            optimizer.tell(optimizer.ask_for(parameters, reason), value)
    for value in confirming:
        run = optimizer.ask_for(optimizer.recommend().parameters, "confirm")
        optimizer.tell(run, value)
    return Study(optimizer)


def unmeasured(monkeypatch):
    """Have every estimate from under three runs lack a spread and a lower end."""
    ranking = RiskAverseOptimizer.ranking

    def vague(self, risk=None):
        for entry in ranking(self, risk):
            unknown = {"std": NAN, "interval": (-float("inf"), entry.score + 1)}
            yield replace(entry, **unknown) if entry.runs < 3 else entry

    monkeypatch.setattr(RiskAverseOptimizer, "ranking", vague)
