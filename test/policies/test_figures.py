import torch

from botorch_risk import RiskAverseOptimizer
from botorch_risk.policies.evidence import Evidence
from botorch_risk.policies.figures import figures_at, figures_of
from test.helpers import SINE_BOUNDS, sine_runs


def test_the_winner_needs_few_intervals_and_all_are_the_same_in_any_group(monkeypatch):
    optimizer, sizes, fall = (
        RiskAverseOptimizer(SINE_BOUNDS),
        [],
        Evidence.possible_fall,
    )
    for x, y in zip(*sine_runs(), strict=True):
        optimizer.tell(x, y)
    monkeypatch.setattr(
        Evidence, "possible_fall", lambda self, X: sizes.append(len(X)) or fall(self, X)
    )
    optimizer.recommend()
    assert sizes == [16]
    evidence, risk = optimizer.evidence, optimizer.problem.risk
    together = vars(figures_of(evidence, risk, torch.arange(24))).values()
    torch.testing.assert_close(
        torch.stack([figures_at(evidence, risk, row) for row in range(24)]),
        torch.stack(list(together), -1),
    )
