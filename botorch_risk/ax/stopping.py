"""When to stop a trial, and when the experiment, as strategies of Ax."""

from __future__ import annotations

from ax.core.experiment import Experiment
from ax.generation_strategy.generation_node import GenerationNode

from botorch_risk.ax.node import AdaptiveReplicationNode
from botorch_risk.ax.outcomes import reported_by_run
from botorch_risk.ax.private import EarlyStoppingHooks, StoppingHooks
from botorch_risk.core.errors import check_number
from botorch_risk.verdicts import advise


class HopelessStoppingStrategy(EarlyStoppingHooks):
    """Stops a trial whose curve shows that it is unlikely to contend.

    Only the first trial of an arm is ever stopped, so replicates train in full. It
    stops nothing until finished trials have shown that early values tell.

    Args:
        node: The node whose settings apply; by default the strategy's current one, if
            that is ours.

    Example:
        >>> client.set_early_stopping_strategy(HopelessStoppingStrategy())
    """

    def __init__(self, node: AdaptiveReplicationNode | None = None) -> None:
        super().__init__()
        self.node, self._default = node, AdaptiveReplicationNode()

    def decide(
        self, trials: set[int], experiment: Experiment, node: GenerationNode | None
    ) -> dict[int, str | None]:
        ours = node if isinstance(node, AdaptiveReplicationNode) else self._default
        reader = (self.node or ours).read(experiment)
        optimizer, reported = reader.optimizer, reported_by_run(experiment.data)
        hopeless: dict[int, str | None] = {}
        for run in (optimizer.log.runs[number] for number in optimizer.log.pending):
            if run.label not in trials or len(experiment.trials[run.label].arms) > 1:
                continue
            own = reported.get((run.label, reader.arms[run.number].name), {})
            points = reader.objective.points(own).items()
            if points and (rule := optimizer.stop_rule(run)) and rule.stopped(points):
                hopeless[run.label] = "Runs that were this far behind did not catch up."
        return hopeless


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
