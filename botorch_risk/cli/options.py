"""What all commands that train share: their options, and a stored study on every core.

Like every module of the command line, this imports torch only once a command runs, so
that `--help` answers at once.
"""

from __future__ import annotations

import argparse
import re
import sys
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from botorch_risk.cli import values
from botorch_risk.core.errors import WorkerError, check_number

INTERRUPTED, _RUNS = 130, 40
# With fewer runs than this for each worker, too few results would inform the next.
_RUNS_EACH = 5
# These are keywords of `tune`, whose own default serves for any that is not given.
_PASSED = (
    "max_steps",
    "seconds",
    "risk",
    "policy",
    "seed",
    "failure_value",
    "confirm",
    "tolerance",
    "stop_early",
    "related",
    "timeout",
    "folder",
    "accept_changes",
)


def add_options(
    parser: argparse.ArgumentParser, workers: str = "the cores found"
) -> None:
    """Add the shared options. Each command adds its own `--max-steps`."""
    add = parser.add_argument_group("the study").add_argument
    add("--runs", type=int, help=f"trainings in all ({_RUNS}, or as --seconds allows)")
    add("--seconds", type=float, help="a budget for the summed training time")
    add(
        "--risk",
        type=values.risk,
        help="MeanDownside:K (default, K = 1), MeanStd:K, MeanVariance:ALPHA or "
        "CVaR:LEVEL",
    )
    add(
        "--policy",
        type=values.policy,
        help="Racing (default), ERAHBO:K_MIN,K_MAX, RAHBO:K or BOIL:COST_MODEL,BETA",
    )
    add(
        "--confirm", type=int, default=0, help="more runs of the winner, reported apart"
    )
    add("--target", type=float, help="give the chance of reaching this outcome")
    add("--seed", type=int, default=0, help="the seed of the study (%(default)s)")
    add("--failure-value", type=float, help="the outcome that a failed run counts as")
    add("--tolerance", type=float, help="stop once more runs would gain less score")
    add(
        "--no-stop-early",
        dest="stop_early",
        action="store_const",
        const=False,
        help="with --max-steps, let hopeless runs go on to their end",
    )
    add(
        "--related",
        type=Path,
        action="append",
        metavar="FILE",
        help="a study of another task, to learn from",
    )
    add("--workers", type=int, help=f"runs at once ({workers}, or the cluster's)")
    add("--scheduler", metavar="ADDRESS", help="train on the Dask cluster there")
    add("--timeout", type=float, help="the seconds after which a run is stopped")
    add("--storage", type=Path, help="the study's file (named after these options)")
    add("--folder", type=Path, help="where runs keep their files (beside the study)")
    add("--accept-changes", action="store_true", help="resume with another learner")
    add("--verbose", action="store_true", help="log each decision and result")


def carry_out(
    job: Callable[..., Any],
    arguments: argparse.Namespace,
    train: Any,
    space: Any,
    heading: str,
    name: str,
    definition: object,
) -> int:
    """Run `tune` or `compare`, and return the exit status.

    Without `--storage`, the study's file is called `name` and a checksum of the
    `repr` of `definition`, which holds what would make it another study.
    """
    import loky

    if arguments.target is not None:
        check_number("--target", arguments.target)
    runs, workers = arguments.runs, arguments.workers
    if runs is None and arguments.seconds is None:
        runs = _RUNS
    if workers is None and arguments.scheduler is None:
        workers = min(loky.cpu_count(), max(1, (runs or sys.maxsize) // _RUNS_EACH))
    storage = arguments.storage or _file_for(arguments, name, definition)
    print(
        f"{heading}.\n"
        f"The study is in {storage.resolve()}. The same command resumes it.",
        file=sys.stderr,
    )
    given = {k: v for k in _PASSED if (v := getattr(arguments, k)) is not None}
    with _cluster(arguments.scheduler) as pool:
        study = job(
            train, space, runs, workers=workers, executor=pool, storage=storage, **given
        )
    if study.interrupted:
        return INTERRUPTED
    if arguments.target is not None:
        chance = (study.confirmation or study.best).chance(arguments.target)
        print(f"# Chance that a retraining reaches {arguments.target:g}: {chance:.0%}")
    return 0


def _file_for(arguments: argparse.Namespace, name: str, definition: object) -> Path:
    facts = repr((definition, arguments.max_steps, arguments.seed))
    name = re.sub(r"[^\w-]", "-", name)
    return Path(f"{name}-{zlib.crc32(facts.encode()):08x}.db")


def _cluster(address: str | None) -> AbstractContextManager[Any]:
    if address is None:
        return nullcontext()
    try:
        from distributed import Client

        return Client(address)
    except ImportError:
        raise ImportError("--scheduler needs the `distributed` extra.") from None
    except (OSError, ValueError) as error:
        raise WorkerError(f"No Dask scheduler answers at {address}: {error}") from error
