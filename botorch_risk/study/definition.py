"""What a study is about, as it is stored, and what may change when it resumes."""

from __future__ import annotations

import hashlib
import inspect
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from difflib import SequenceMatcher
from itertools import islice
from typing import Any

from botorch_risk.core.declarations import Declared, as_data, read_parameters
from botorch_risk.core.devices import AUTO, missing
from botorch_risk.core.errors import InputError
from botorch_risk.core.fingerprint import fingerprint
from botorch_risk.core.formulas import Linear
from botorch_risk.core.listed_space import ListedSpace
from botorch_risk.core.log import RunLog
from botorch_risk.core.named_space import NamedSpace
from botorch_risk.core.parameters import Choice, Derived, Parameter, is_number
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.core.runs import EARLIER, Run
from botorch_risk.core.tasks import Tasks
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.policies import BOIL, Policy
from botorch_risk.policies.problem import Problem
from botorch_risk.policies.related import RelatedRuns
from botorch_risk.storage.settings import decode_settings, encode_settings
from botorch_risk.storage.store import Stored
from botorch_risk.workers import wanted_by

_FIXED = ("maximize", "max_steps", "seed")
_SETTINGS = (*_FIXED, "seconds", "failure_value")
DESCRIPTION = ("task", "metric", "tolerance")  # Attributes of a `Study`.
SNIPPET = "snippet"  # The winner, and the code that trains it.
FOLDER = "folder"  # That of the runs, unless it lies beside the file.
_SHOWN_LINES = 20
_FIRST_CURVES, _FAR = 3, 1.5


def check_learner(
    train: Any,
    declared: Declared,
    named: Iterable[Mapping[str, Any]],
    max_steps: int | None,
    tasks: Tasks,
    policy: Policy,
) -> None:
    """Refuse a `train` that cannot serve the study."""
    wanted = wanted_by(train) if callable(train) else set()
    lengths = isinstance(policy, BOIL) or (max_steps and "steps" in wanted)
    names = ["parameters", "seed"] + ["steps"] * bool(lengths)
    keywords = sorted(wanted & {"folder", "should_stop"}) + ["task"] * bool(tasks.names)
    try:
        if lengths and "steps" not in wanted:
            raise TypeError("BOIL chooses the length of each run")
        inspect.signature(train).bind(*names, **dict.fromkeys(keywords))
    except TypeError as error:
        listed = ", ".join(names + keywords)
        raise InputError(f"train must take ({listed}): {error}") from None
    if max_steps is not None and getattr(train, "steps", max_steps) != max_steps:
        raise InputError(
            f"max_steps is {max_steps}, but train runs {train.steps} in full."
        )
    singles = [{name: {"choice": [v]} for name, v in given.items()} for given in named]
    for space in filter(None, [declared, *singles]) if hasattr(train, "check") else ():
        train.check(space)


def way_to_save(train: Any, max_steps: int | None, stop_early: bool) -> bool | None:
    """The optimizer's `stop_early`; None if `train` can only be given short runs."""
    if max_steps is None or not stop_early:
        return False
    wanted = wanted_by(train) if callable(train) else set()
    yields = any(map(inspect.isgeneratorfunction, (train, type(train).__call__)))
    return (
        None if "steps" in wanted and not (yields or "should_stop" in wanted) else True
    )


def unit_complaint(log: RunLog, ended: Run, problem: Problem) -> str | None:
    """Once the first few curves have all ended at one step far from `max_steps`."""
    if not (problem.max_steps and problem.stop_early is not False and _whole(ended)):
        return None
    first = list(islice(filter(_whole, log.runs), _FIRST_CURVES + 1))
    ends = [run.curve.steps[-1] for run in first if run.curve]
    if len(ends) != _FIRST_CURVES or len(set(ends)) > 1:
        return None
    if 1 / _FAR < ends[0] / problem.max_steps < _FAR:
        return None
    return (
        f"The curves end at step {ends[0]:g}, but max_steps is {problem.max_steps}. "
        "Hopeless runs are found in time only if both have the same unit."
    )


def _whole(run: Run) -> bool:
    return run.final and not run.error and bool(run.curve and run.curve.steps[1:])


def describe(train: Any) -> tuple[Any, list[str]]:
    """The first line of a learner's identity and the others, or None and its code."""
    if (identity := getattr(train, "identity", None)) is None:
        return None, fingerprint(train)
    first, *rest = identity.split("\n") if isinstance(identity, str) else [identity]
    return first, rest


def _digest(line: str) -> str:
    return hashlib.sha256(line.encode(errors="backslashreplace")).hexdigest()[:16]


def define(
    train: Any, declared: Declared, names: NamedSpace, optimizer: RiskAverseOptimizer
) -> dict[str, Any]:
    """The definition of a study, as JSON."""
    problem, (learner, code) = optimizer.problem, describe(train)
    definition = {
        "space": as_data(declared),
        "compared": names.listed,
        "baseline": optimizer.baseline,
        "parameter_constraints": list(map(asdict, names.constraints)),
        "outcome_constraints": list(map(asdict, optimizer.log.constraints)),
        **{name: getattr(problem, name) for name in _SETTINGS},
        "stop_early": problem.stop_early,
        "tasks": problem.tasks.as_data(),
        "related": list(map(vars, optimizer.related)),
        "risk": encode_settings(problem.risk),
        "policy": encode_settings(optimizer.policy),
        "device": optimizer.device,
        "learner": learner,
        # Digests, since code may hold what its study's readers must not see.
        "code": list(map(_digest, code)),
    }
    return json.loads(json.dumps(definition, default=_plain))


def _plain(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else repr(value)


def optimizer_of(stored: Stored) -> RiskAverseOptimizer:
    """An optimizer that has been told a stored study's runs."""
    definition = stored.definition
    parameter_limits, outcome_limits = (
        [Linear(**constraint) for constraint in definition[f"{kind}_constraints"]]
        for kind in ("parameter", "outcome")
    )
    optimizer = RiskAverseOptimizer(
        ListedSpace(definition["compared"])
        if definition.get("compared")
        else NamedSpace(
            admitting(read_parameters(definition["space"]), stored.runs),
            parameter_limits,
        ),
        decode_settings(RiskMeasure, definition["risk"]),
        decode_settings(Policy, definition["policy"]),
        device=AUTO if missing(definition["device"]) else definition["device"],
        outcome_constraints=outcome_limits,
        baseline=definition.get("baseline"),
        stop_early=definition.get("stop_early"),
        tasks=_tasks(definition),
        related=related_in(definition),
        **{name: definition[name] for name in _SETTINGS},
    )
    optimizer.tell_records(stored.runs)
    return optimizer


def related_in(definition: Mapping[str, Any]) -> list[RelatedRuns]:
    """The copies that a stored study has of its related ones."""
    return [RelatedRuns(**runs) for runs in definition.get("related", ())]


def _tasks(definition: Mapping[str, Any]) -> Tasks:
    return Tasks.from_data(definition["tasks"]) if "tasks" in definition else Tasks()


def admitting(parameters: Iterable[Parameter], runs: Sequence[Run]) -> list[Parameter]:
    """With a place for the values that runs had, and that choices no longer offer."""
    result = []
    for p in parameters:
        if isinstance(p, Choice) and not (p.numeric and p.tunable):
            seen = (r.parameters for r in runs if r.purpose == "search" and not r.void)
            values = (c[p.name] for c in seen if p.name in c and not p.holds(c[p.name]))
            if retired := tuple({repr(value): value for value in values}.values()):
                numbers = all(map(is_number, p.values + retired))
                p = replace(
                    p, retired=retired, ordered=p.ordered and numbers, scale="linear"
                )
        result.append(p)
    return result


def carried_over(
    stored: Stored,
    train: Any,
    definition: Mapping[str, Any],
    names: NamedSpace,
    earlier: Sequence[Run] | None,
    accept_changes: bool,
) -> list[Run]:
    """A stored study's runs under a new definition, unless that is another study."""
    old, runs = stored.definition, stored.runs
    differences = [
        f"{key} was {old[key]} and is now {definition[key]}"
        for key in _FIXED
        if old[key] != definition[key]
    ]
    had, has = _tasks(old).names, _tasks(definition).names
    if runs and (set(had) - set(has) or (has and not had)):  # More may be added.
        differences.append(f"the tasks were {list(had)} and are now {list(has)}")
    if bool(old.get("compared")) != bool(names.listed):
        differences.append("one is a search, and the other a comparison")
    if earlier is not None and (was := _brought(runs)) != (now := _brought(earlier)):
        differences.append(
            f"earlier runs was {len(was)} runs that succeeded, and is now {len(now)} "
            "with other outcomes"
        )
    if differences:
        raise InputError(
            f"The file holds another study: {'; '.join(differences)}. Use another "
            "file; earlier= can bring the runs along."
        )
    own = [run for run in runs if run.reason != EARLIER]
    if change := _change_of_learner(old, definition, train):
        if not any(run.has_result and run.error is None for run in own):
            runs = [
                run.voided() if run.error and run.reason != EARLIER else run
                for run in runs
            ]
        elif not accept_changes:
            raise InputError(
                f"The file holds another study: learner differs.\n{change}\nUse "
                "another file, or accept_changes=True (--accept-changes) if the "
                "outcomes are still comparable."
            )
    # A baseline, and a configuration that is compared, is what it is in any space.
    given = [run.parameters for run in runs if run.purpose == "baseline"]
    fitted = [r for r in runs if r.parameters not in given and not names.listed]
    changed = {run.number: _in_space(run, names, old["space"]) for run in fitted}
    return [changed.get(run.number, run) for run in runs]


def _brought(runs: Sequence[Run]) -> list[float]:
    return [r.value for r in runs if r.reason == EARLIER and not math.isnan(r.value)]


def _change_of_learner(
    old: Mapping[str, Any], new: Mapping[str, Any], train: Any
) -> str:
    """What differs, if anything. Format 1 kept no code."""
    if old["learner"] != new["learner"]:
        return f"It was {old['learner']}, and is now {new['learner']}."
    if (was := old.get("code", new["code"])) == new["code"]:
        return ""
    lines, shown = describe(train)[1], []
    for kind, start, end, first, last in SequenceMatcher(
        None, was, new["code"]
    ).get_opcodes():
        if kind != "equal":
            shown += [f"- ({end - start} stored lines)"] * (end > start)
            shown += [f"+ {line:.200}" for line in lines[first:last]]
    return "\n".join(shown[:_SHOWN_LINES])


def _in_space(run: Run, names: NamedSpace, known: Mapping[str, Any]) -> Run:
    """A run with the former values of added parameters, if it is comparable."""
    values = names.completed(run.parameters)
    if run.status == "lost":
        return replace(run, parameters=values)
    if gone := sorted(values.keys() - names.parameters.keys()):
        raise InputError(
            f"The stored runs have the parameters {gone}, which the space now lacks. "
            "To stop tuning one, keep it as a choice of one value."
        )
    for name, parameter in names.parameters.items():
        if not isinstance(parameter, Derived):
            if name not in run.parameters | names.former and names.active(name, values):
                raise InputError(
                    f"{name} was absent from the stored runs. Say which value they "
                    f"trained with: former={{{name!r}: ...}} (--former {name}=...)."
                )
        elif name in run.parameters and name in known:
            fresh = names.completed({k: v for k, v in values.items() if k != name}).get(
                name
            )
            if fresh != values[name] and not (
                isinstance(fresh, float)
                and math.isclose(fresh, values[name], abs_tol=1e-12)
            ):
                raise InputError(
                    f"{name} was {values[name]} in run {run.number}, and its formula "
                    f"now gives {fresh}. Use another file."
                )
    return replace(run, parameters=values)
