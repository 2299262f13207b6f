"""`tune`: open or resume a study, and see it through."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from botorch_risk.core.curves import VALUE
from botorch_risk.core.declarations import Declared, as_configuration, read_space
from botorch_risk.core.errors import (
    InputError,
    StorageError,
    check_flag,
    check_integer,
    check_number,
)
from botorch_risk.core.formulas import read_constraints
from botorch_risk.core.listed_space import ListedSpace
from botorch_risk.core.log import check_size
from botorch_risk.core.named_space import NamedSpace
from botorch_risk.core.risk import DEFAULT_RISK, RiskMeasure
from botorch_risk.core.runs import Run
from botorch_risk.core.tasks import Task, Tasks, read_tasks
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.policies import Policy
from botorch_risk.policies.given import Given
from botorch_risk.storage.store import Store, holds_study, resolve
from botorch_risk.study.definition import (
    DESCRIPTION,
    FOLDER,
    admitting,
    carried_over,
    check_learner,
    define,
    related_in,
    way_to_save,
)
from botorch_risk.study.earlier import EarlierRuns
from botorch_risk.study.export import snippet_of
from botorch_risk.study.folders import Folders
from botorch_risk.study.related import Source, read_related
from botorch_risk.study.search import DRIVERS, Search
from botorch_risk.study.study import Study
from botorch_risk.study.table import check_names
from botorch_risk.workers import Train, make_runner, wanted_by

logger = logging.getLogger(__name__)

# After this many drivers have died during one run, it may be what kills them.
_SUSPICIOUS = 2


def tune(
    train: Train,
    parameters: Declared | ListedSpace,
    runs: int | None = None,
    *,
    baseline: Mapping[str, Any] | None = None,
    start: Sequence[Mapping[str, Any]] = (),
    tolerance: float | None = None,
    tasks: Sequence[Task] | Mapping[Task, Sequence[float]] | None = None,
    related: Iterable[Source] | Source | None = None,
    max_steps: int | None = None,
    stop_early: bool = True,
    seconds: float | None = None,
    risk: RiskMeasure = DEFAULT_RISK,
    policy: Policy | None = None,
    seed: int = 0,
    maximize: bool | None = None,
    parameter_constraints: Sequence[str] = (),
    outcome_constraints: Sequence[str] = (),
    failure_value: float | None = None,
    confirm: int = 0,
    workers: int | None = None,
    executor: Any = None,
    timeout: float | None = None,
    storage: str | os.PathLike[str] | None = None,
    folder: str | os.PathLike[str] | None = None,
    callback: Callable[[Study, Run], object] | None = None,
    accept_changes: bool = False,
    former: Mapping[str, Any] | None = None,
    earlier: pd.DataFrame | None = None,
    columns: Mapping[str, Any] | None = None,
    device: str = "cpu",
    progress: bool = True,
) -> Study:
    """Search for a configuration that is good and dependable.

    A run that raises or diverges counts against its configuration; one that loses its
    worker is repeated. Ctrl-C ends the search and returns the study so far. Any other
    error carries it as `error.study`.

    Args:
        train: `train(parameters, seed)` gives a number or a `Curve`, or a dict that has
            one as "value" beside side metrics; or it yields `(step, value)`. It is
            also given `folder`, `should_stop` and `task`, if it names them. If it has
            `check`, `snippet` or `identity`, as `SB3Trainer` does, they are used.
        parameters: The search space, such as `{"lr": {"range": [1e-5, 0.1], "log":
            True}}`, or a list of Ax's parameter configs.
        runs: The study's total, stored and earlier runs included; by default 100, or
            as many as `seconds` allows.
        baseline: What you have now. It is passed to `train` as it is, so it may be `{}`
            or lie outside the space. It gets a few of the runs, and can win; see
            `study.versus_baseline`.
        start: Configurations in the space to try first.
        tolerance: Stop before `runs` once doubling the study is unlikely to gain this
            much score; see `study.advice`.
        tasks: The names of environments, data sets or folds, for one configuration that
            suits them all. Each run trains on one, as `train(..., task=name)`. As a
            dict, it has each one's `(low, high)` outcome. By default, `train.tasks`.
        related: Studies of other tasks, or tables of their runs, or the files of
            either. They guide the search, and never count as this study's runs. By
            default, a stored study keeps those that it has.
        max_steps: The full training length. With it, a hopeless run is ended early, if
            `train` is a generator or takes `should_stop`. Any other
            `train(parameters, seed, steps)` may get short runs, where they help.
        stop_early: With False, every run trains in full.
        seconds: A budget for the training time of the search, summed over its runs. No
            run starts that is expected to overshoot it.
        risk: How the runs of a configuration are scored.
        policy: How runs are chosen.
        seed: Decides the seed of every run and, with the results, every suggestion.
            With `max_steps` or `seconds`, measured times are among those results.
        maximize: Whether high outcomes are good. They are by default, unless the stored
            study or our own table of `earlier` runs says otherwise. With Optuna's
            table it must be given.
        parameter_constraints: Linear constraints, such as `"a + b <= 1"`.
        outcome_constraints: Limits on the means of side metrics, such as
            `"latency <= 20"`.
        failure_value: The outcome that a failed run counts as; see
            `RiskAverseOptimizer`.
        confirm: How many more times to train the winner, on fresh seeds. These runs
            do not change `study.best`; see `study.confirmation`. With tasks, it is
            rounded up so that each has as many.
        workers: How many runs at once, in local processes or on `executor`. By default
            one, in this process, or as many as `executor` takes.
        executor: A Dask `distributed.Client`, or a `concurrent.futures.Executor`.
        timeout: The seconds after which a run is stopped. Twice, and it has failed.
        storage: A SQLite file that keeps each run as it ends. The same call resumes.
        folder: Where each run gets a folder, if `train` takes one; by default beside
            `storage`, or else a temporary one. See `study.folders`.
        callback: Is called as `callback(study, run)` after each run, in this process.
        accept_changes: Whether to resume although the code of `train` has changed.
        former: For each parameter that stored or earlier runs lack, the value that they
            trained with.
        earlier: Runs made elsewhere, one to a row, to start from.
        columns: Their headers where those differ, such as `{"value": "return"}`.
        device: Where the tuner, not the training, computes: "cpu", "cuda" or "auto".
        progress: Whether to show a progress bar, and the result at the end.

    Raises:
        NoRecommendationError: If all runs fail, or so many that the fault is likely in
            `train`. It shows the first traceback.
        OutageError: If runs fail even where they had succeeded. They count as lost.
        StorageError: If another driver has the file, or it cannot be written.
        WorkerError: If the executor is gone, or its workers cannot load `train`.
    """
    check_integer("confirm", confirm, 0)
    check_flag("accept_changes", accept_changes)
    check_flag("stop_early", stop_early)
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function, got {callback!r}.")
    if runs is None and seconds is None:
        runs = 100
    tasks_read = _tasks_of(train, tasks)
    confirm += -confirm % max(len(tasks_read.names), 1)
    check_size((0 if runs is None else check_integer("runs", runs)) + confirm)
    compared = len(parameters.listed) if isinstance(parameters, ListedSpace) else 1
    if runs is not None and runs < (fewest := compared * len(tasks_read.names)):
        raise InputError(
            f"{runs} runs cannot cover {len(tasks_read.names)} tasks"
            + f" for {compared} configurations" * (compared > 1)
            + f"; that takes {fewest}."
        )
    if baseline is not None:
        baseline = as_configuration("baseline", baseline)
    if tolerance is not None:
        tolerance = check_number("tolerance", tolerance, minimum=0)
    if earlier is None and columns is not None and related is None:
        raise InputError("columns names the columns of earlier, which is not given.")
    path = None if storage is None else resolve(storage)
    limits = read_constraints(outcome_constraints, getattr(train, "side_metrics", ()))
    with ExitStack() as stack:
        # A new study's file is made last, so that bad input leaves nothing behind.
        store = (
            stack.enter_context(closing(Store(path)))
            if path and holds_study(path)
            else None
        )
        stored, brought = store.read() if store else None, None
        if isinstance(parameters, ListedSpace):
            names: NamedSpace = parameters
            parameters = {}
        else:
            names = read_space(parameters, parameter_constraints, former)
        check_names([*names.names, *(baseline or ())], bool(tasks_read.names))
        if maximize is None and stored:
            maximize = stored.definition["maximize"]
        if earlier is not None:
            metrics = [name for limit in limits for name in limit.weights]
            table = EarlierRuns(
                *(earlier, columns or {}, names, metrics, max_steps, bool(stored)),
                tasks_read.names,
            )
            maximize = table.direction(maximize)
            brought = table.runs(budgeted=seconds is not None)
        if (known := stored.runs if stored else brought) and not names.listed:
            kinds = admitting(names.parameters.values(), known)
            names = NamedSpace(kinds, names.constraints, former=names.former)
        if related is None:
            related = related_in(stored.definition) if stored else ()
        optimizer = RiskAverseOptimizer(
            names,
            risk,
            policy,
            seed=seed,
            maximize=True if maximize is None else maximize,
            failure_value=failure_value,
            max_steps=max_steps,
            stop_early=way_to_save(train, max_steps, stop_early),
            tasks=tasks_read,
            related=read_related(related, names, maximize, columns, path, earlier),
            seconds=seconds,
            device=device,
            outcome_constraints=limits,
            baseline=baseline,
        )
        named = [baseline or {}, *names.listed]
        check_learner(train, parameters, named, max_steps, tasks_read, optimizer.policy)
        queue = [
            _first(c, names) for c in ([start] if isinstance(start, Mapping) else start)
        ]
        runner = stack.enter_context(
            closing(make_runner(train, workers, executor, timeout))
        )
        study = _study(train, optimizer, tolerance, path)
        if "folder" in wanted_by(train):
            folder = folder or (stored.definition.get(FOLDER) if stored else None)
            study.folder = Folders.choose(
                folder, path, stored.runs if stored else ()
            ).root
        elif folder is not None:
            raise InputError("folder is for a train that takes a `folder` argument.")
        definition = define(train, parameters, names, optimizer) if path else {}
        definition |= {name: getattr(study, name) for name in DESCRIPTION}
        if path and study.folder and study.folder != Folders.beside(path):
            definition[FOLDER] = str(study.folder)
        if stored:
            brought = carried_over(
                stored, train, definition, names, brought, accept_changes
            )
        optimizer.tell_records(
            run.cut_off(DRIVERS) if run.status == "pending" else run
            for run in brought or ()
        )
        if path and not stored:
            store = store or stack.enter_context(closing(Store(path)))
            if holds_study(path):
                raise StorageError(f"Another driver has just made {path}.")
        if store is not None:
            store.rewrite(definition, optimizer.log.runs)
        if stored:
            logger.info(note := f"Resuming {path}, which holds {study.tally}.")
            if progress:
                print(note, file=sys.stderr)
        if runner.blocks and _kills_drivers(optimizer):
            with suppress(InputError):  # If it cannot be sent, it stays here.
                runner = stack.enter_context(closing(make_runner(train, isolate=True)))
        total = runs and runs + confirm
        with tqdm(total=total, unit="run", disable=not progress) as bar:
            Search(study, runner, store, bar, callback).complete(runs, queue, confirm)
    if progress:
        print(study)
    return study


def _tasks_of(train: Train, given: Any) -> Tasks:
    return read_tasks(getattr(train, "tasks", None) if given is None else given)


def _study(
    train: Any,
    optimizer: RiskAverseOptimizer,
    tolerance: float | None,
    path: Path | None,
) -> Study:
    """With what the learner says of itself."""
    snippet = snippet_of(
        train, optimizer.problem.max_steps, optimizer.problem.tasks.names
    )
    study = Study(optimizer, snippet, storage=path)
    task = getattr(train, "task", getattr(train, "__name__", None))
    study.task = None if task in (None, "<lambda>") else str(task)
    study.metric, study.tolerance = str(getattr(train, "metric", VALUE)), tolerance
    return study


def _kills_drivers(optimizer: RiskAverseOptimizer) -> bool:
    pending = (run for run in optimizer.log.runs if run.status == "pending")
    return any(run.cutoffs.get(DRIVERS, 0) >= _SUSPICIOUS for run in pending)


def _first(given: Mapping[str, Any], names: NamedSpace) -> dict[str, Any]:
    """A configuration of `start` as the space would suggest it, if it lies there."""
    parameters, place = as_configuration("Each of start", given), Given(names)
    if not place.inside(parameters):
        why = names.misfit(parameters) or "it lies outside the search space"
        raise InputError(f"Cannot start with {given}: {why}.")
    exact = {name: v for name, v in parameters.items() if isinstance(v, float)}
    decoded = names.decode(place.point(parameters), {})
    return {
        n: exact.get(n, v) if isinstance(v, float) else v for n, v in decoded.items()
    }


def compare(
    train: Train,
    configurations: Sequence[Mapping[str, Any]],
    runs: int | None = None,
    **options: Any,
) -> Study:
    """Race given configurations, for a paper's table or a last check.

    Each gets three runs, and a third of all runs are shared evenly. The rest go where
    they tell most about which is best. `study.ranking()` has the figures of each.

    Args:
        train: As in `tune`.
        configurations: Each is passed to `train` as it is. One is allowed.
        runs: The total; by default 60, or two for each configuration and task if that
            is more, or as many as `seconds` allows.
        **options: As in `tune`, but for those about the search space.
    """
    if spatial := options.keys() & {
        "earlier",
        "former",
        "parameter_constraints",
        "related",
        "start",
    }:
        raise InputError(f"compare has no search space, and so no {sorted(spatial)}.")
    space = ListedSpace(configurations)
    options["tasks"] = tasks = _tasks_of(train, options.get("tasks"))
    if runs is None and options.get("seconds") is None:
        runs = max(60, 2 * len(space.listed) * len(tasks.names))
    return tune(train, space, runs, **options)
