"""One sitting of a study: the search, then the runs that confirm its winner."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from ax.core.trial_status import TrialStatus
from tqdm.auto import tqdm

from botorch_risk.ax import run_spec
from botorch_risk.ax.metadata import CONFIRM
from botorch_risk.ax.queries import experiment_and_node
from botorch_risk.errors import BudgetSpentError, InputError, NoRecommendationError
from botorch_risk.policies.history import MAX_RUNS
from botorch_risk.runs import RunSpec, run_seed
from botorch_risk.study.driver import Driver
from botorch_risk.study.store import Store
from botorch_risk.study.study import Study
from botorch_risk.study.trials import begin, has_ended
from botorch_risk.workers import Attempt, Runner

_PATIENCE = 4


class Search:
    """Brings a study up to its number of runs, counting those that it already has."""

    def __init__(
        self, study: Study, runner: Runner, store: Store | None, bar: tqdm
    ) -> None:
        self._study, self._store, self._bar = study, store, bar
        self._experiment, self._node = experiment_and_node(study.client)
        self._driver = Driver(study.client, runner, store, self._ended)

    def search(self, runs: int | None) -> None:
        self._complete(runs or MAX_RUNS, self._trials(confirming=False), self._suggest)
        self._check_hope(None, over=True)

    def confirm(self, runs: int) -> None:
        """Train the winner on fresh seeds; the node does not read such trials."""
        best, experiment = self._study.best, self._experiment
        trials = [
            index
            for index in self._trials(confirming=True)
            if experiment.trials[index].arms[0].parameters == best.parameters
        ]

        def another() -> int:
            seed = run_seed(self._node.seed, max(experiment.trials) + 1)
            replicate = best.runs + best.short_runs + len(trials)
            spec = RunSpec(seed, replicate, self._node.max_steps, CONFIRM)
            return begin(experiment, best.parameters, spec).index

        self._complete(runs, trials, another)

    def _complete(
        self, total: int, trials: list[int], another: Callable[[], int]
    ) -> None:
        """Finish `trials`, and add to them until there are `total`."""
        unfinished = [i for i in trials if not has_ended(self._experiment.trials[i])]
        ended = len(trials) - len(unfinished)
        self._bar.update(min(ended, total))

        def begin_next() -> int | None:
            with suppress(BudgetSpentError):
                if len(trials) < total:
                    trials.append(another())
                    return trials[-1]
            return None

        self._driver.run(unfinished[: max(total - ended, 0)], begin_next)

    def _trials(self, confirming: bool) -> list[int]:
        return [
            index
            for index, trial in self._experiment.trials.items()
            if (has_ended(trial) or trial.status.is_running)
            and (run_spec(self._study.client, index).reason == CONFIRM) == confirming
        ]

    def _suggest(self) -> int:
        # Not through the client, which goes over all the data for what we do not need.
        run = self._node.gen(experiment=self._experiment, pending_observations=None)
        return (
            self._experiment.new_trial(run).mark_running(no_runner_required=True).index
        )

    def _ended(self, done: Attempt) -> None:
        self._check_hope(done, over=False)
        if len(self._experiment.trials_by_status[TrialStatus.COMPLETED]) == _PATIENCE:
            # If every curve so far has ended early, their steps are in another unit.
            history = self._node.read(self._experiment).optimizer.history
            if (
                done.curve
                and sum(history.dropped) >= _PATIENCE
                and not any(history.results)
            ):
                raise InputError(
                    f"No curve comes near max_steps = {self._node.max_steps}; the last "
                    f"ends at {done.curve.steps[-1]:g}. Both must count in one unit."
                )
        if not self._bar.disable:
            self._bar.set_postfix_str(self._status(), refresh=False)
        self._bar.update()

    def _check_hope(self, done: Attempt | None, over: bool) -> None:
        """Stop if so much has failed that the fault is likely in the training code.

        The file then forgets the failures, so that mended code can resume the study.
        """
        by_status = self._experiment.trials_by_status
        failed = by_status[TrialStatus.FAILED]
        if by_status[TrialStatus.COMPLETED] or not failed:
            return
        configurations = len({trial.arms[0].name for trial in failed})
        malformed = done is not None and done.malformed
        if not (
            over or malformed or len(failed) >= (10 if configurations >= 5 else 50)
        ):
            return
        if self._store is not None:
            begun = [trial.index for trial in failed + by_status[TrialStatus.RUNNING]]
            self._store.save(self._experiment, begun, TrialStatus.ABANDONED)
        if done is not None and malformed:
            raise InputError(done.error)
        first = min(failed, key=lambda trial: trial.index).run_metadata.get("error")
        raise NoRecommendationError(
            f"All {len(failed)} runs so far failed. The first:\n\n{first}"
        )

    def _status(self) -> str:
        failed = len(self._experiment.trials_by_status[TrialStatus.FAILED])
        parts = [f"{failed} failed"] if failed else []
        with suppress(NoRecommendationError):
            best = self._study.best
            leader = f"leader #{best.trials[0]}: {best.mean:.4g} ± {best.std:.3g}"
            parts.insert(0, f"{leader}, n={best.runs}")
        return ", ".join(parts)
