"""The tables of suggestions: against peers, with extras, at size, and their waits."""

from __future__ import annotations

import resource
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import torch

from benchmarks.speed import tensors
from benchmarks.speed.cases import EXTRAS, Case, Rows, cell, mean_seconds, slower
from benchmarks.speed.clock import IN_A_ROW, Searches, Way, laps_of, mean_of, repeating
from benchmarks.speed.pretend import pretend_gpu
from botorch_risk.core.risk import DEFAULT_RISK

SIZES = (50, 200, 1000)
# The larger one ends below the limit, at which a study would only replicate.
SMALL, LARGE = 500, 4980
TENSORS = repeating(tensors.ask_and_tell)
MIXED = [Case(130, 2, 7, mixed=True), Case(600, 2, 18, mixed=True)]


def _ways() -> dict[str, Callable[[Case], Searches]]:
    """A node has one trial for each configuration; `CostAwareNode` has curves."""
    from benchmarks.speed import clients, studies

    node: Way = repeating(
        lambda case: clients.next_trials(case, clients.ax_client(case))
    )
    return {
        "`RiskAverseOptimizer`": partial(Searches, TENSORS),
        "`tune`": partial(Searches, studies.through_tune),
        "`AdaptiveReplicationNode`": lambda case: Searches(node, replace(case, runs=1)),
        "`CostAwareNode`": lambda case: Searches(
            node, replace(case, runs=1, extra="curves")
        ),
    }


def stock(device: str) -> Rows:
    """Stock BoTorch fits two GPs: cold each time, or warm and on our schedule."""
    yield ["Configurations", "`RiskAverseOptimizer`", "Stock, cold", "Stock, warm"]
    for n in SIZES:
        case = Case(n, 4, 10, device=device)
        ours = Searches(TENSORS, case).seconds
        laps = laps_of(tensors.WarmStock(case), IN_A_ROW if n < 200 else 4)
        yield [str(n), cell(ours), *(slower(t, ours) for t in (laps[0], mean_of(laps)))]


def rivals(device: str) -> Rows:
    """Against Optuna's `GPSampler`, which has one trial for each configuration."""
    from benchmarks.speed import clients

    ways = _ways()
    yield ["Case", "Optuna", *ways]
    for case in [*(Case(n, 4, 10) for n in SIZES), *MIXED]:
        case = replace(case, device=device)
        count = IN_A_ROW if case.configurations <= 200 and not case.mixed else 4
        theirs = mean_of(laps_of(clients.optuna_gp(case), count))
        ours = (cell(way(case).seconds, theirs) for way in ways.values())
        yield [str(case), cell(theirs), *ours]


def extras(device: str) -> Rows:
    """At 200 configurations; in brackets, how many times as long as without."""
    *ways, _ = _ways().items()  # With curves, the one node gives way to the other.
    yield ["Through", "Plain", *(f"With {extra}" for extra in EXTRAS)]
    for name, way in ways:
        case = Case(200, 4, 10, device=device)
        row = [plain := way(case).seconds]
        row += [way(replace(case, extra=extra)).seconds for extra in EXTRAS]
        yield [name, cell(plain), *(slower(t, plain) for t in row[1:])]


def growth(device: str) -> Rows:
    """In brackets, how many times as long. The peak is that of the process so far."""

    def row(name: str, small: float, large: float) -> list[str]:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        return [name, cell(small), slower(large, small), str(peak)]

    yield ["Configurations", str(SMALL), str(LARGE), "Peak (MB)"]
    for name, way in _ways().items():
        timed = [way(Case(n, 4, 10, device=device)) for n in (SMALL, LARGE)]
        yield row(f"A suggestion through {name}", *(t.seconds for t in timed))
        if timed[0].result is None:
            continue
        with tempfile.TemporaryDirectory() as folder:
            for title, read in {
                "`recommend` by another risk": lambda s: s.recommend(DEFAULT_RISK),
                "`ranking`": lambda s: s.ranking(),
                "`report`": lambda s: s.report(f"{folder}/report.html"),
            }.items():
                yield row(
                    title, *(mean_seconds(partial(read, t.result), 1) for t in timed)
                )


@contextmanager
def _waits(device: str) -> Iterator[list]:
    """As CUDA warns of them, or else as a pretend GPU counts them."""
    if device == "cpu":
        with pretend_gpu() as gpu:
            yield gpu.syncs
        return
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", ".*synchroniz")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield caught
        finally:
            torch.cuda.set_sync_debug_mode("default")


def syncs(device: str) -> Rows:
    """The fewest and most waits for the GPU in eight suggestions without a refit."""
    yield ["400 configurations", "Host syncs"]
    for extra in (None, *EXTRAS):
        case, counts = Case(400, 4, 10, extra=extra), []
        optimizer = tensors.loaded(case)
        (step := tensors.ask_and_tell(case, optimizer))()
        with _waits(device) as waits:
            optimizer._move("cuda" if device == "cpu" else device)
            for _ in range(8):
                waits.clear()
                step()
                counts.append(len(waits))
        yield [f"With {extra}" if extra else "Plain", f"{min(counts)} to {max(counts)}"]
