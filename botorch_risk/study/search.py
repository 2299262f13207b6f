"""One sitting of a study: the search, then the runs that confirm its winner."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress

from ax.core.trial_status import TrialStatus
from tqdm.auto import tqdm

from botorch_risk.ax import run_spec
from botorch_risk.ax.metadata import CONFIRM, unused_seed
from botorch_risk.ax.queries import experiment_and_node
from botorch_risk.core.errors import BudgetSpentError, InputError, NoRecommendationError
from botorch_risk.core.runs import RunSpec
from botorch_risk.policies.history import MAX_RUNS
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
        self._runner, self._driver = (
            runner,
            Driver(study.client, runner, store, self._ended),
        )
        # The trials that failed in this sitting; None once one has succeeded.
        self._streak: list[int] | None = []

    def search(self, runs: int | None) -> None:
        self._complete(runs or MAX_RUNS, self._trials(confirming=False), self._suggest)
        if self._hopeless() or (self._failed and not self._completed):
            failed = self._forget_failures()
            raise NoRecommendationError(
                f"All of the last {len(failed)} runs failed. The first:\n\n"
                f"{self._experiment.trials[failed[0]].run_metadata.get('error')}"
            )
        self._streak = None

    def confirm(self, runs: int) -> None:
        """Train the winner on fresh seeds; the node does not read such trials."""
        if not runs:
            return
        best, experiment = self._study.best, self._experiment
        trials = [
            index
            for index in self._trials(confirming=True)
            if experiment.trials[index].arms[0].parameters == best.parameters
        ]

        def another() -> int:
            replicate = best.runs + best.short_runs + len(trials)
            seed = unused_seed(experiment, self._node.seed, max(experiment.trials) + 1)
            spec = RunSpec(seed, replicate, self._node.max_steps, CONFIRM)
            return begin(experiment, best.parameters, spec).index

        self._complete(runs, trials, another)

    def _complete(
        self, total: int, trials: list[int], another: Callable[[], int | None]
    ) -> None:
        """Finish `trials`, and add to them until there are `total`."""
        unfinished = [i for i in trials if not has_ended(self._experiment.trials[i])]
        ended = len(trials) - len(unfinished)
        self._bar.update(min(ended, total))

        def begin_next() -> int | None:
            with suppress(BudgetSpentError):
                if len(trials) < total and (index := another()) is not None:
                    trials.append(index)
                    return index
            return None

        self._driver.run(unfinished[: max(total - ended, 0)], begin_next)

    def _trials(self, confirming: bool) -> list[int]:
        return [
            index
            for index, trial in self._experiment.trials.items()
            if (has_ended(trial) or trial.status.is_running)
            and (run_spec(self._study.client, index).reason == CONFIRM) == confirming
        ]

    def _suggest(self) -> int | None:
        # Crashes come back before successes do, so the runs under way get to end.
        if self._hopeless():
            return None
        # Until a cost is known, a trial kept in reserve might not fit the budget.
        unpriced = self._node.seconds is not None and not self._completed
        if (
            unpriced
            and len(self._experiment.running_trial_indices) >= self._runner.capacity()
        ):
            return None
        # Not through the client, which goes over all the data for what we do not need.
        run = self._node.gen(experiment=self._experiment, pending_observations=None)
        return (
            self._experiment.new_trial(run).mark_running(no_runner_required=True).index
        )

    @property
    def _completed(self) -> set[int]:
        return self._experiment.trial_indices_by_status[TrialStatus.COMPLETED]

    @property
    def _failed(self) -> set[int]:
        return self._experiment.trial_indices_by_status[TrialStatus.FAILED]

    def _ended(self, index: int, done: Attempt) -> None:
        if done.error is None:
            self._streak = None
        elif self._streak is not None:
            self._streak.append(index)
            if done.malformed:
                self._forget_failures()
                raise InputError(done.error)
        if done.curve and len(self._completed) == _PATIENCE:
            # If every curve so far has ended early, their steps are in another unit.
            history = self._node.read(self._experiment).optimizer.history
            if sum(history.dropped) >= _PATIENCE and not any(history.results):
                raise InputError(
                    f"No curve comes near max_steps = {self._node.max_steps}; the last "
                    f"ends at {done.curve.steps[-1]:g}. Both must count in one unit."
                )
        if not self._bar.disable:
            self._bar.set_postfix_str(self._status(), refresh=False)
        self._bar.update()

    def _hopeless(self) -> bool:
        """Whether so much has failed that the fault is likely in the training code.

        Where runs once succeeded, one of their configurations must have failed too.
        """

        def arms(indices: Iterable[int]) -> set[str]:
            return {self._experiment.trials[index].arms[0].name for index in indices}

        failing = arms(streak := self._streak or [])
        if len(streak) < (10 if len(failing) >= 5 else 50):
            return False
        return not self._completed or bool(failing & arms(self._completed))

    def _forget_failures(self) -> list[int]:
        """Abandon a bad streak in the file, so that mended code can resume it."""
        failed = sorted((self._streak or []) if self._completed else self._failed)
        if self._store is not None:
            self._store.save(self._experiment, failed, TrialStatus.ABANDONED)
        return failed

    def _status(self) -> str:
        parts = [f"{len(self._failed)} failed"] if self._failed else []
        with suppress(NoRecommendationError):
            best = self._study.best
            leader = f"leader {best.label}: {best.mean:.4g} ± {best.std:.3g}"
            parts.insert(0, f"{leader}, n={best.runs}")
        return ", ".join(parts)
