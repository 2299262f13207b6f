"""`tune`: open or resume a study, and see it through."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from botorch_risk.ax import AdaptiveReplicationNode, CostAwareNode, RiskClient
from botorch_risk.core.errors import InputError, check_integer
from botorch_risk.core.risk import DEFAULT_RISK, RiskMeasure
from botorch_risk.policies import Policy
from botorch_risk.policies.history import check_run_count
from botorch_risk.study.definition import (
    ParameterConfig,
    check_same,
    new_client,
    note_earlier_runs,
)
from botorch_risk.study.earlier import add_earlier_runs
from botorch_risk.study.search import Search
from botorch_risk.study.sitting import kills_drivers, sitting
from botorch_risk.study.store import Store, load
from botorch_risk.study.study import Study
from botorch_risk.study.trials import SECONDS, record
from botorch_risk.workers import Train, make_runner


def tune(
    train: Train,
    parameters: Sequence[ParameterConfig],
    runs: int | None = None,
    *,
    max_steps: int | None = None,
    seconds: float | None = None,
    risk: RiskMeasure = DEFAULT_RISK,
    policy: Policy | None = None,
    seed: int = 0,
    maximize: bool = True,
    parameter_constraints: Sequence[str] = (),
    failure_value: float | None = None,
    confirm: int = 0,
    workers: int | None = None,
    executor: Any = None,
    timeout: float | None = None,
    storage: str | os.PathLike[str] | None = None,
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
        train: `train(parameters, seed)` gives a number or a `Curve`. If it has `check`,
            `snippet` or `identity`, as `SB3Trainer` does, they are used.
        parameters: Ax's parameter configs.
        runs: The study's total, stored and earlier runs included; by default 100, or
            as many as `seconds` allows.
        max_steps: The full training length. With it, `train(parameters, seed, steps)`
            is also told how long to train, and new configurations may get short runs.
        seconds: A budget for the training time of the search, summed over its runs. No
            run starts that is expected to overshoot it.
        risk: How the runs of a configuration are scored.
        policy: How runs are chosen.
        seed: Decides every suggestion and the seed of every run.
        maximize: Whether high outcomes are good.
        parameter_constraints: Ax's linear constraints, such as `"a + b <= 1"`.
        failure_value: The outcome that a failed run counts as; see
            `RiskAverseOptimizer`.
        confirm: How many more times to train the winner, on fresh seeds. These runs
            do not change `study.best`; see `study.confirmation`.
        workers: How many runs at once, in local processes or on `executor`. By default
            one, in this process, or as many as `executor` takes.
        executor: A Dask `distributed.Client`, or a `concurrent.futures.Executor`.
        timeout: The seconds after which a run is stopped. Twice, and it has failed.
        storage: A SQLite file that keeps each run as it ends. The same call resumes.
        earlier: Runs made elsewhere, one to a row, to start from.
        columns: Their headers where those differ, such as `{"value": "return"}`.
        device: Where the tuner, not the training, computes: "cpu", "cuda" or "auto".
        progress: Whether to show a progress bar, and the result at the end.

    Raises:
        NoRecommendationError: If all runs fail, or the first ten and five
            configurations do. It shows the first traceback.
        StorageError: If another driver has the file, or it cannot be written.
        WorkerError: If the executor is gone, or its workers cannot load `train`.
    """
    check_integer("confirm", confirm, 0)
    if runs is None and seconds is None:
        runs = 100
    if runs is not None:
        check_run_count(check_integer("runs", runs) + confirm)
    make: Any = AdaptiveReplicationNode
    if max_steps is not None or seconds is not None:
        make = partial(CostAwareNode, max_steps, cost_metric=SECONDS, seconds=seconds)
    node = make(risk, policy, seed, failure_value=failure_value, device=device)
    client = new_client(train, parameters, parameter_constraints, maximize, node)
    if earlier is not None:
        note_earlier_runs(client, add_earlier_runs(client, earlier, columns))
    elif columns is not None:
        raise InputError("columns names the columns of earlier, which is not given.")
    runner = make_runner(train, workers, executor, timeout)
    with ExitStack() as stack:
        store = (
            None if storage is None else stack.enter_context(closing(Store(storage)))
        )
        if store is not None:
            client = _open(store, client, node)
            if runner.blocks and kills_drivers(client._experiment, store):
                with suppress(InputError):  # If it cannot be sent, it stays here.
                    runner = make_runner(train, isolate=True)
        study = Study(
            client,
            getattr(train, "snippet", None),
            storage=store.path if store else None,
        )
        bar = tqdm(total=runs and runs + confirm, unit="run", disable=not progress)
        with sitting(study, store), bar, closing(runner):
            search = Search(study, runner, store, bar)
            search.search(runs)
            search.confirm(confirm)
    if progress:
        print(study)
    return study


def _open(store: Store, given: RiskClient, node: AdaptiveReplicationNode) -> RiskClient:
    """The stored study with the given node, or else the given one, now stored."""
    if not store.exists:
        store.journal.clear()
        store.create(given)
        return given
    stored = load(store.path)
    check_same(stored, given, store.path)
    record(stored._experiment, noted := store.journal.unstored(stored._experiment))
    store.save(stored._experiment, noted)
    store.journal.clear()
    node.plug_into(stored)
    store.save_node(stored)
    return stored
