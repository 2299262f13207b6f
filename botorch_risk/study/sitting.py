"""What one call of `tune` leaves behind of the runs that it did not finish."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ax.core.experiment import Experiment
from ax.core.trial_status import TrialStatus

from botorch_risk.core.errors import RiskError
from botorch_risk.study.store import Store
from botorch_risk.study.study import Study

# After this many drivers have died during one run, it may be what kills them.
_SUSPICIOUS = 2
_DEATHS = "drivers"


def kills_drivers(experiment: Experiment, store: Store) -> bool:
    """Note that a driver died during each unfinished run; is one of them suspect?"""
    return _count(experiment, store, 1) >= _SUSPICIOUS


def _count(experiment: Experiment, store: Store, change: int) -> int:
    trials = experiment.trials_by_status[TrialStatus.RUNNING]
    for trial in trials:
        trial.update_run_metadata(
            {_DEATHS: trial.run_metadata.get(_DEATHS, 0) + change}
        )
    store.save(experiment, [trial.index for trial in trials])
    return max((trial.run_metadata[_DEATHS] for trial in trials), default=0)


@contextmanager
def sitting(study: Study, store: Store | None) -> Iterator[None]:
    """Turn Ctrl-C into a result, and hang the study on any other error.

    Unfinished runs then stay so in the file, to be repeated on resuming. In the study
    that is handed back they are abandoned.
    """
    experiment = study.client._experiment
    try:
        yield
        if store is not None:  # The study is complete without them.
            store.save(
                experiment, experiment.running_trial_indices, TrialStatus.ABANDONED
            )
            store.journal.clear()
    except KeyboardInterrupt:
        study.interrupted = True
        if store is not None:
            with suppress(
                RiskError
            ):  # The next driver is not to take this for a death.
                _count(experiment, store, -1)
    except Exception as error:
        error.study = study  # type: ignore[attr-defined]
        error.add_note("The runs so far are in this exception's `study`.")
        raise
    finally:
        for trial in experiment.trials_by_status[TrialStatus.RUNNING]:
            trial.mark_abandoned()
