"""Which methods are compared, on which groups and tables, and for how long."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.files import store
from benchmarks.live.learners import VARIANTS
from benchmarks.live.references import RISK
from benchmarks.methods import ours
from benchmarks.tables import Table, tables_in
from benchmarks.tasks import methods
from benchmarks.tasks.groups import GroupTrace, LiveGroup, TableGroup
from benchmarks.trace import Task, Trace

# The runs after which a group is judged, and those of a study of one table.
CHECKPOINTS, RELATED_RUNS = (24, 36, 48, 60, 72, 90, 120, 150, 200, 250, 300), 100
COLD = "cold"

# Each half's tables, by algorithm.
TABLES = {
    "tuning": {
        "dqn": (
            "cc_acrobot",
            "cc_cartpole",
            "cc_mountain_car",
            "box2d_lunar_lander",
            "atari_qbert",
        ),
        "sac": (
            "brax_hopper",
            "brax_halfcheetah",
            "box2d_bipedal_walker",
            "cc_pendulum",
        ),
        "ppo": ("minigrid_unlock",),
    },
    "reporting": {
        "dqn": ("atari_battle_zone", "minigrid_four_rooms"),
        "sac": ("brax_humanoid", "cc_continuous_mountain_car"),
        "ppo": ("cc_cartpole", "minigrid_door_key", "minigrid_empty_random"),
    },
}
# A group's name ends with its algorithm.
GROUPS = {
    "tuning": {
        "control_dqn": ("cc_acrobot", "cc_cartpole", "cc_mountain_car"),
        "mixed_dqn": ("atari_qbert", "box2d_lunar_lander", "cc_cartpole"),
        "four_sac": TABLES["tuning"]["sac"],
    },
    "reporting": {
        "three_dqn": (*TABLES["reporting"]["dqn"], "box2d_lunar_lander"),
        "three_sac": (*TABLES["reporting"]["sac"], "brax_hopper"),
        "three_ppo": TABLES["reporting"]["ppo"],
    },
}


@dataclass(frozen=True)
class Method:
    """`studies` is how many related studies it gets, at most."""

    run: Callable[..., None]
    studies: int = 0


def _wilcoxon(seeds: int, threshold: float) -> Method:
    return Method(partial(methods.wilcoxon, seeds=seeds, threshold=threshold))


PEERS = {
    "average": Method(methods.average),
    "smac": Method(methods.smac),
    # With few instances, Optuna's threshold of 0.1 can seldom be passed.
    "wilcoxon-1": _wilcoxon(1, 0.3),
    "wilcoxon-3": _wilcoxon(3, 0.1),
    "wilcoxon-3-eager": _wilcoxon(3, 0.3),
}
ON_GROUPS = {"tasks": Method(methods.tasks)} | PEERS
RELATED = {
    "related": Method(methods.related, 3),
    "related-1": Method(methods.related, 1),
    "shuffled": Method(
        partial(methods.related, spoil=lambda outcomes, rng: rng.permuted(outcomes)), 1
    ),
    "reversed": Method(
        partial(methods.related, spoil=lambda outcomes, _: -outcomes), 1
    ),
}
METHODS = ON_GROUPS | {COLD: Method(ours)} | RELATED
UNDER_TEST = ("tasks", *RELATED)


def tasks_of(
    half: str, folders: list[Path], out: Path
) -> tuple[dict[str, list[Task]], dict[str, list[Table]]]:
    """The tasks of each kind, and the relatives of each single table, in order.

    Those are the tables of its algorithm that follow it in `TABLES`, in a circle. The
    tuning half has no reporting tables among them. Without folders there are no tables.
    """
    kinds = {"live": [LiveGroup(VARIANTS[half], out / "truth")]}
    if not (found := {table.name: table for table in tables_in(*folders)}):
        return kinds, {}

    def tables(names: tuple[str, ...], algorithm: str) -> list[Table]:
        if missing := {f"{name}_{algorithm}" for name in names} - found.keys():
            raise SystemExit(f"The folders of --data lack {sorted(missing)}.")
        return [found[f"{name}_{algorithm}"] for name in names]

    kinds["groups"] = [
        TableGroup(group, tables(names, group.rpartition("_")[2]))
        for group, names in GROUPS[half].items()
    ]
    relatives = {}
    for algorithm, names in TABLES[half].items():
        others = TABLES["tuning"][algorithm] if half == "reporting" else ()
        family = tables(names + others, algorithm)
        for place, table in enumerate(family[: len(names)]):
            if len(family) > 1:
                relatives[table.name] = family[place + 1 :] + family[:place]
    return kinds | {"single": [found[name] for name in relatives]}, relatives


@dataclass(frozen=True)
class Job:
    """One study, which is stored under a label. `settings` go to its method."""

    out: Path
    label: str
    method: str
    task: Task
    repeat: int
    relatives: tuple[Table, ...] = ()
    settings: dict[str, Any] | None = None

    @property
    def path(self) -> Path:
        return self.out / self.label / self.task.name / f"{self.repeat}.json"

    @property
    def earlier(self) -> list[Job]:
        """Its related studies: cold ones of the next repeat, whose seed is another."""
        return [
            Job(self.out, COLD, COLD, table, self.repeat + 1)
            for table in self.relatives[: METHODS[self.method].studies]
        ]


def measure(job: Job) -> None:
    task, start, settings = job.task, time.process_time(), dict(job.settings or {})
    if job.earlier:
        settings["studies"] = [
            (cold.task, json.loads(cold.path.read_text())) for cold in job.earlier
        ]
    run = partial(METHODS[job.method].run, **settings)
    if job.method in ON_GROUPS:
        # A method that runs every task in turn may not come to rest on a checkpoint.
        judged = {runs - n for runs in CHECKPOINTS for n in range(len(task.scales))}
        trace = GroupTrace(task, RISK, job.repeat, CHECKPOINTS[-1], judged).follow(run)
        record = {"answers": [trace.answer(runs) for runs in CHECKPOINTS]}
    else:
        trace = Trace(task, RISK, job.repeat, RELATED_RUNS).follow(run)
        record = trace.record() | {"rows": [task.row(x) for x in trace.trained]}
        record["outcomes"] = trace.outcomes
    store(job.path, record | {"seconds": time.process_time() - start})
