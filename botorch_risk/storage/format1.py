"""Reading format 1, whose tables are those of Ax 1.3's SQL store, by plain SQL."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from botorch_risk.core.curves import SECONDS, VALUE, Curve, usable
from botorch_risk.core.declarations import from_configs
from botorch_risk.core.runs import UNKNOWN, Run
from botorch_risk.storage.settings import KEY, spec_in, state_in
from botorch_risk.storage.tables import or_nan

TABLES = (
    *(f"{name}_v2" for name in ("abandoned_arm", "analysis_card", "arm", "data")),
    *(f"{name}_v2" for name in ("experiment", "generator_run", "metric", "trial")),
    *("parameter_v2", "parameter_constraint_v2"),
    *("auxiliary_experiments", "generation_strategy", "runner"),
)
_STATUSES = {2: "failed", 3: "finished", 5: "lost", 7: "stopped", 8: "lost"}
_NODE_SETTINGS = ("risk", "policy", "seconds", "failure_value", "device")
_CUTOFFS = ("death", "timeout", "drivers")
_TRIALS = """
    SELECT t."index", a.name, a.parameters, t.status, t.run_metadata, t.properties,
        g.gen_metadata
    FROM trial_v2 t JOIN generator_run_v2 g ON g.trial_id = t.id
        JOIN arm_v2 a ON a.generator_run_id = g.id
    WHERE t.experiment_id = ? ORDER BY t."index", a.id
"""


def read(database: Connection) -> tuple[dict[str, Any], list[Run]]:
    """The study's definition and its runs."""
    sql = database.exec_driver_sql
    key, properties, nodes = sql(
        "SELECT e.id, e.properties, s.nodes FROM experiment_v2 e "
        "JOIN generation_strategy s ON s.experiment_id = e.id WHERE e.name = 'study'"
    ).one()
    definition = _definition(json.loads(properties)[KEY], json.loads(nodes)[-1])
    # By trial and arm, then by metric and step: the mean and its standard error.
    data: dict[Any, dict[str, dict[float, Any]]] = defaultdict(dict)
    query = "SELECT data_json FROM data_v2 WHERE experiment_id = ? ORDER BY id"
    for columns in map(json.loads, sql(query, (key,)).scalars()):
        for i, trial in columns["trial_index"].items():
            at = data[trial, columns["arm_name"][i]].setdefault(
                columns["metric_name"][i], {}
            )
            step = columns.get("step", {}).get(i)
            mean, sem = usable(or_nan(columns["mean"][i])), columns["sem"][i] or 0.0
            at[math.inf if step is None else step] = mean, sem
    return definition, [
        _run(number, data[trial, arm], definition["max_steps"], *facts)
        for number, (trial, arm, *facts) in enumerate(sql(_TRIALS, (key,)))
    ]


def with_note(run: Run, note: Mapping[str, Any], max_steps: int | None) -> Run:
    """A pending run with the result that a journal of format 1 holds for it."""
    curve = note["curve"] and Curve(**note["curve"])
    return run.ended(note["value"], curve, max_steps=max_steps, seconds=note["seconds"])


def _definition(stored: dict[str, Any], node: dict[str, Any]) -> dict[str, Any]:
    configs, learner = [], stored["learner"]
    for key, config in stored.items():
        if key.startswith("parameter "):
            if config["parameter_type"] != "str":  # JSON had turned these into text.
                children = config.get("dependent_parameters", {}).items()
                config["dependent_parameters"] = {json.loads(v): c for v, c in children}
            configs.append(config | {"name": key.removeprefix("parameter ")})
    return {
        "space": from_configs(configs),
        "parameter_constraints": [
            {"weights": dict(weights), "constant": -bound, "equality": equality}
            for weights, equality, bound in stored["parameter_constraints"]
        ],
        "outcome_constraints": [],
        **{name: stored[name] for name in ("maximize", "max_steps", "seed")},
        "learner": learner.split("\n")[0] if isinstance(learner, str) else learner,
        **{name: node.get(name) for name in _NODE_SETTINGS},
    }


def _run(
    number: int,
    data: dict[str, dict[float, Any]],
    max_steps: int | None,
    parameters: str,
    code: int,
    *stored: str | None,
) -> Run:
    notes, properties, metadata = (json.loads(text or "null") or {} for text in stored)
    last = {name: at[max(at)] for name, at in data.items()}
    value, sem = last.pop(VALUE, (math.nan, 0.0))
    seconds, _ = last.pop(SECONDS, (None, None))
    run = Run.of(
        spec_in(metadata, properties) or UNKNOWN,
        number=number,
        parameters=json.loads(parameters),
        variance=sem**2 or None,
        cutoffs={cause: notes[cause] for cause in _CUTOFFS if cause in notes},
        state=state_in(metadata),
    )
    if (status := _STATUSES.get(code)) is None:
        return run
    steps = sorted(data.get(VALUE, {}).keys() - {math.inf})
    run = run.ended(
        value,
        Curve(steps, [data[VALUE][step][0] for step in steps]) if steps else None,
        max_steps=max_steps,
        metrics={name: mean for name, (mean, _) in last.items()},
        seconds=seconds,
        error=notes.get("error", "It failed.") if status == "failed" else None,
        stopped=status == "stopped",
    )
    if status == "lost" or (status != "failed" and VALUE not in data):
        # Failures that were put down to the training code had been abandoned.
        error = notes.get("error")
        return replace(
            run, status="lost", value=math.nan, error=error, void=bool(error)
        )
    return run
