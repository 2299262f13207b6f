"""`Study.advice` as one of Ax's global stopping strategies."""

from __future__ import annotations

from ax.core.experiment import Experiment

from botorch_risk.ax.node import AdaptiveReplicationNode
from botorch_risk.ax.private import StoppingHooks
from botorch_risk.core.errors import check_number
from botorch_risk.verdicts import advise


class ToleranceStoppingStrategy(StoppingHooks):
    """Stops an experiment once doubling its runs is unlikely to gain `tolerance`.

    Args:
        tolerance: The gain in score that would matter. By default, a tenth of the way
            from a typical early run to the winner.
        node: The experiment's node, whose risk measure scores the runs.

    Example:
        >>> stopping = ToleranceStoppingStrategy(5.0, node)
        >>> client = AxClient(strategy, global_stopping_strategy=stopping)
    """

    def __init__(
        self,
        tolerance: float | None = None,
        node: AdaptiveReplicationNode | None = None,
    ) -> None:
        # With several workers some trial is always pending, so that must not matter.
        super().__init__(min_trials=1, inactive_when_pending_trials=False)
        if tolerance is not None:
            check_number("tolerance", tolerance, minimum=0)
        self.tolerance, self.node = tolerance, node or AdaptiveReplicationNode()

    def decide(self, experiment: Experiment) -> tuple[bool, str]:
        advice = advise(self.node.read(experiment).optimizer, self.tolerance)
        return advice.stop, advice.text
