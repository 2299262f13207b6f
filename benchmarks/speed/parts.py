"""Tables of operations. Each is a header and rows; a cell is `ours (peer / ours)`."""

from __future__ import annotations

import multiprocessing
import resource
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch

from benchmarks.files import quiet_and_single_threaded
from benchmarks.speed import tensors
from benchmarks.speed.cases import CASES, Case, Rows, Step, cell, mean_seconds, slower
from benchmarks.speed.clock import Searches
from benchmarks.speed.targets import SIZES, TENSORS

PEERS_UP_TO = 1000


def _once(make: Callable[[], object]) -> tuple[float, object]:
    made = []
    return mean_seconds(lambda: made.append(make()), 1), made[0]


def replicates(device: str) -> Rows:
    """A suggestion with four runs of each configuration, and with forty."""
    yield ["Configurations", "4 runs", "40 runs"]
    for n in SIZES:
        few, many = (
            Searches(TENSORS, Case(n, runs, 10, device=device)).seconds
            for runs in (4, 40)
        )
        yield [str(n), cell(few), slower(many, few)]


def operations(device: str) -> Rows:
    """Against stock BoTorch, timed once. Suggestions follow the first fit."""
    yield ["Case", "Cold fit", "Value and gradient", "Suggestion", "`recommend`"]
    for case in (replace(case, device=device) for case in CASES):
        fit, acquisition = _once(partial(tensors.our_fit, case))
        ours = [fit, mean_seconds(tensors.gradient(case, acquisition), 10)]
        optimizer = tensors.loaded(case)
        (step := tensors.ask_and_tell(case, optimizer))()
        ours.append(mean_seconds(step, 10 if case.configurations <= PEERS_UP_TO else 2))
        ours.append(mean_seconds(optimizer.recommend, 1))
        theirs: list[float | None] = [None] * 4
        if case.configurations <= PEERS_UP_TO:
            fit, stock = _once(partial(tensors.stock_fit, case))
            search = mean_seconds(partial(tensors.stock_search, case, stock), 1)
            theirs[:3] = (
                fit,
                mean_seconds(tensors.gradient(case, stock), 10),
                fit + search,
            )
        yield [str(case), *map(cell, ours, theirs)]


def trials(device: str) -> Rows:
    """`get_next_trials` after a first call, against Ax's default strategy."""
    from benchmarks.speed import clients

    def times(case: Case, node: str | None) -> list[float | None]:
        case = replace(case, extra=clients.NODES.get(node))
        client = clients.ax_client(case, ours=node is not None)
        if node is not None:
            clients.next_trials(case, client)()
        # Sixteen from Ax's default take minutes beyond the smaller cases.
        slow = node is None and (case.configurations > 150 or case.mixed)
        return [
            mean_seconds(clients.next_trials(case, client), 3 if node else 1),
            None if slow else mean_seconds(clients.next_trials(case, client, 16), 1),
        ]

    yield ["Case", *(f"`{node}`, {n}" for node in clients.NODES for n in (1, 16))]
    for case in CASES[::3] + CASES[4:5]:
        case = replace(case, runs=1, device=device)
        theirs = times(case, None) if case.configurations <= PEERS_UP_TO else [None] * 2
        cells = (map(cell, times(case, node), theirs) for node in clients.NODES)
        yield [str(case), *(cell for pair in cells for cell in pair)]


def _peak(make: Callable[[Case], Step], case: Case) -> float:
    """Megabytes by which one suggestion raises this process's peak, or the GPU's."""
    quiet_and_single_threaded()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    make(case)()
    if case.device != "cpu":
        return torch.cuda.max_memory_allocated() / 2**20
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 2**10


def footprint(device: str) -> Rows:
    """Each in a new process, against stock BoTorch."""

    def importing(name: str) -> float:
        command = [sys.executable, "-c", f"import {name}"]
        return mean_seconds(partial(subprocess.run, command, check=True), 2)

    yield ["Measure", "Ours"]
    # The package by itself imports nothing until a name is used.
    imports = map(importing, ("botorch_risk.optimizer", "botorch"))
    yield ["Import (s)", cell(*imports)]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for n in (500, 3000):
            case = Case(n, 4, 10, device=device)
            ours = pool.apply(_peak, (tensors.ask_and_tell, case))
            theirs = (
                pool.apply(_peak, (tensors.stock, case)) if n <= PEERS_UP_TO else None
            )
            yield [f"Peak memory at {n} (MB)", cell(ours, theirs)]
