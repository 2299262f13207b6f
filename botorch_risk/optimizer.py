"""Ask, tell and recommend: the only writer of a study's log."""

from __future__ import annotations

import copy
import logging
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain, compress, islice
from typing import Any

import torch
from torch import Tensor

from botorch_risk.core.curves import SECONDS, VALUE, Curve, read_result, usable
from botorch_risk.core.declarations import as_configuration, read_space
from botorch_risk.core.devices import AUTO, check_device
from botorch_risk.core.errors import (
    BudgetSpentError,
    InputError,
    NoRecommendationError,
    check_integer,
    check_number,
)
from botorch_risk.core.formulas import Linear, read_constraints
from botorch_risk.core.log import RunLog, check_size
from botorch_risk.core.named_space import NamedSpace
from botorch_risk.core.recommendation import Estimate, Recommendation
from botorch_risk.core.risk import DEFAULT_RISK, RiskMeasure, check_risk
from botorch_risk.core.runs import (
    BASELINE,
    CONFIRM,
    START,
    Run,
    RunSpec,
    run_seed,
    short_length,
)
from botorch_risk.core.space import Space
from botorch_risk.core.stopping import StopRule
from botorch_risk.core.tasks import Task, Tasks, read_tasks
from botorch_risk.core.tensors import as_double
from botorch_risk.intake import Intake, Subject
from botorch_risk.placement import Placed, or_on_cpu
from botorch_risk.policies import Policy, Situation, policy_or_default
from botorch_risk.policies.confirmation import summarise
from botorch_risk.policies.evidence import Evidence
from botorch_risk.policies.given import Given
from botorch_risk.policies.problem import Problem
from botorch_risk.policies.ranking import from_own_runs, ranked
from botorch_risk.policies.related import RelatedRuns, check_count
from botorch_risk.policies.task_choice import next_task

logger = logging.getLogger(__name__)


class RiskAverseOptimizer(Placed):
    """Finds a configuration that is good and dependable, one run at a time.

    Args:
        bounds: `2 x d` bounds, a `Space`, or a space of named parameters as `tune`
            takes it. Runs and recommendations then have `parameters` too.
        risk: How the runs of a configuration are scored.
        policy: How runs are chosen.
        candidates: `n x d` rows to which the search is restricted.
        seed: Decides the seed of every run and, with the results, every suggestion.
        maximize: Whether high outcomes are good.
        failure_value: The outcome that a failed run counts as. By default it lies as
            far beyond the worst outcome seen as the best lies on the other side.
        max_steps: The full training length. With it, runs are chosen by their gain for
            each unit of cost.
        stop_early: With True, every run starts at full length, and `run.should_stop`
            says when it is hopeless. By default, some runs may be shorter instead, as
            their `steps` say. With False, all train in full.
        tasks: The names of several tasks, for one configuration that suits them all; a
            run trains on its `task`. A dict gives each one's `(low, high)` outcome.
        related: Optimizers of other tasks. Their runs guide the search, and never
            count as this one's.
        seconds: A budget for the summed seconds of all runs. With it too, runs are
            chosen with regard to cost.
        device: Where to compute; by default, where `bounds` is. "auto" moves the work
            to CUDA, but not the results, once a quick measurement says that it pays,
            and back for good if memory runs out.
        outcome_constraints: Limits on the means of side metrics, such as
            `["latency <= 20"]`.
        baseline: In a space with names, the configuration to beat. It is run early and
            now and then, and can win. It may lie outside the space.

    Example:
        >>> optimizer = RiskAverseOptimizer([[0.0], [2.0]])
        >>> for _ in range(100):
        ...     run = optimizer.ask_run()
        ...     optimizer.tell(run, train(run.x, run.seed))
        >>> optimizer.recommend().x
    """

    def __init__(
        self,
        bounds: Space | Tensor | Sequence[Any] | Mapping[str, Any] | NamedSpace,
        risk: RiskMeasure = DEFAULT_RISK,
        policy: Policy | None = None,
        candidates: Tensor | None = None,
        seed: int = 0,
        *,
        maximize: bool = True,
        failure_value: float | None = None,
        max_steps: int | None = None,
        stop_early: bool | None = None,
        tasks: Sequence[Task] | Mapping[Task, Sequence[float]] | Tasks | None = None,
        related: Sequence[RiskAverseOptimizer | RelatedRuns] = (),
        seconds: float | None = None,
        device: torch.device | str | None = None,
        outcome_constraints: Sequence[str | Linear] = (),
        baseline: Mapping[str, Any] | None = None,
    ) -> None:
        self.device = device = check_device(device)
        given = read_space(bounds) if isinstance(bounds, Mapping) else bounds
        self.names = given if isinstance(given, NamedSpace) else None
        space = self.names.space if self.names else given
        space = space if isinstance(space, Space) else Space(space)
        if device not in (None, AUTO):
            space = space.to(str(device))
        self._home = space.device
        self.space = space if candidates is None else space.among(candidates)
        self.related = _read_related(related)
        self.problem = Problem(
            *(self.space, risk, maximize, failure_value, seed, max_steps, seconds),
            stop_early=stop_early,
            tasks=read_tasks(tasks),
            related=tuple(r.placed(self.space, self.names) for r in self.related),
        )
        self.policy = policy_or_default(policy)
        self.policy.check(max_steps)
        self.policy.check_space(self.space)
        uses = {"tasks": self.problem.tasks.several, "related": self.related}
        for name in filter(uses.get, self.policy.refuses):
            raise InputError(f"{type(self.policy).__name__} does not take {name}.")
        constraints = read_constraints(outcome_constraints)
        if any(constraint.equality for constraint in constraints):
            raise InputError("An outcome constraint is an inequality, with <= or >=.")
        self.log = RunLog(self.space, max_steps, constraints)
        # The weight of each metric in the outcome, which only Ax's nodes change.
        self.objective = {VALUE: 1.0}
        if baseline is not None and self.names is None:
            raise InputError("A baseline needs a space of named parameters.")
        if baseline is not None:
            baseline = as_configuration("baseline", baseline)
        tasks = self.problem.tasks.names
        self.given = Given(self.names, baseline, tasks=tasks) if self.names else None
        self._evidence: Evidence | None = None
        self._constraint_count: int | None = None

    @property
    def baseline(self) -> dict[str, Any] | None:
        """The configuration to beat, if there is one."""
        return self.given.baseline if self.given else None

    def ask(self) -> Tensor:
        """The configuration to run next, of shape `d`. It is pending until told."""
        if self.problem.max_steps is not None or self.problem.tasks.names:
            raise InputError(
                "With max_steps or tasks, use ask_run(), which gives those too."
            )
        return self.ask_run().x

    @or_on_cpu
    def ask_run(
        self, fixed: Mapping[Any, Any] | None = None, task: Task | None = None
    ) -> Run:
        """The next run in full, with some dimensions or parameters `fixed` if wanted.

        Its `task` is chosen too, unless one is given.
        A study that has no room for another configuration goes on with replicates.

        Raises:
            BudgetSpentError: If it is expected to overshoot the budget of seconds.
        """
        task = None if task is None else self.problem.tasks.named(task)
        if not fixed and task is None and (owed := self._owed()):
            return self.ask_for(*owed)
        evidence, log, max_steps = self.evidence, self.log, self.problem.max_steps
        seed, space = self._next_seed(), self.space
        if fixed:
            space = space.fix(self.names.fixed(fixed) if self.names else fixed)
        if log.full:
            space = space.among(log.points[log.within(space)])
        situation = Situation(
            evidence, space, seed, copy.deepcopy(self._kept("memory")), task
        )
        with torch.inference_mode(False), torch.no_grad():
            choice = self.policy.choose(situation)
            choice = replace(choice, x=choice.x.cpu())
            task = situation.task_for(choice.x)
            if not situation.affords(choice.x[None], [choice.steps]):
                raise BudgetSpentError(
                    f"{max(situation.budget, 0):.4g} of {self.problem.seconds:g} s "
                    "are left, and the next run is expected to take longer."
                )
        state = {
            "setting": self.setting,
            "fits": evidence.fits_to_keep(),
            "memory": situation.memory,
        }
        steps = short_length(choice.steps, max_steps) or max_steps
        spec = RunSpec(seed, 0, steps, choice.reason, task=task, rule=choice.rule)
        run = Run.of(spec, number=len(log.runs), state=state)
        return self._begin(self._intake.at(run, choice.x, fixed or {}))

    @or_on_cpu
    def ask_for(self, parameters: Mapping[str, Any], reason: str = START) -> Run:
        """A full run of a configuration that is given by name, on a fresh seed.

        With the reason "confirm", the search will not see it.
        """
        if self.given is None:
            raise InputError("ask_for needs a space of named parameters.")
        given, log = self.given, self.log
        state = {part: self._kept(part) for part in ("fits", "memory")}
        x = given.point(parameters, reason == BASELINE)
        confirming = log.confirming(x, parameters)
        peers = confirming if reason == CONFIRM else given.runs(log, parameters)
        spec = RunSpec(
            self._next_seed(),
            given.begun(log, parameters) + len(confirming),
            self.problem.max_steps,
            reason,
            task=next_task(self.evidence, peers) if given.tasks else None,
        )
        run = Run.of(
            spec,
            x=x,
            number=len(log.runs),
            parameters=copy.deepcopy(dict(parameters)),
            state=state | {"setting": self.setting},
        )
        return self._begin(run)

    @or_on_cpu
    def stop_rule(self, run: Run) -> StopRule | None:
        """The rule for a run under way, from all that is known now; None for never.

        Only the first run of a configuration may be stopped, and not once another has
        been asked for.
        """
        row = self.log.rows[run.number]
        if row < 0 or run.purpose != "search" or self.log.begun(row) > 1:
            return None
        situation = Situation(self.evidence, self.space, self.problem.seed, {})
        with torch.inference_mode(False), torch.no_grad():
            return self.policy.stop_rule(situation, row, self.log.runs[run.number].task)

    def tell(
        self,
        run: Subject,
        result: float | Tensor | Curve | Mapping[str, Any],
        *,
        seconds: float | None = None,
        steps: int | None = None,
        task: Task | None = None,
        constraints: Sequence[float] = (),
    ) -> None:
        """Report a finished run.

        Args:
            run: What was asked, or any configuration in the space.
            result: Its outcome or learning curve; NaN or inf means that it failed. Or
                a dict that has this as "value", beside side metrics.
            seconds: What it cost; by default the curve's own `seconds`.
            steps: How long it trained, with `max_steps`. By default as long as was
                asked, unless its curve ends where `should_stop` said so. A run that
                ends early by itself has finished.
            task: What it trained on, if it is given as a configuration.
            constraints: One value for each outcome constraint. A configuration is
                feasible if each has a mean of at most 0. A failed run needs none,
                and a run fails if one is not finite.
        """
        # The caller's copy of the rule has heard the curve, even in another process.
        rule = run.rule if isinstance(run, Run) else None
        run, max_steps = self._intake.identify(run, task), self.problem.max_steps
        run = replace(run, task=self.problem.tasks.named(run.task))
        value, curve, metrics = read_result(result)
        stopped = None
        if curve is None and (rule := rule or run.rule) and rule.stopped_at:
            curve, stopped = Curve([rule.stopped_at], [value]), True
        if (
            seconds := metrics.pop(SECONDS, None) if seconds is None else seconds
        ) is not None:
            seconds = check_number("seconds", seconds, minimum=0)
        slacks = as_double("constraints", constraints, "cpu").flatten().tolist()
        numbered = {f"constraint {i}": usable(slack) for i, slack in enumerate(slacks)}
        run = run.ended(
            value,
            curve,
            max_steps=max_steps,
            metrics=metrics | numbered,
            seconds=seconds,
            stopped=stopped,
        )
        if steps is not None:
            if max_steps is None or check_integer("steps", steps) > max_steps:
                raise InputError(
                    f"steps = {steps} needs a max_steps at least as large."
                )
            run = replace(run, reached=short_length(steps, max_steps))
        counted = bool(slacks) or (run.final and run.error is None)
        if counted and self._constraint_count not in (None, len(slacks)):
            raise InputError(
                f"Earlier runs had {self._constraint_count} constraint values, "
                f"but this one has {len(slacks)}."
            )
        new = len(run.x) > 0 and self.log.find(run.x) is None
        check_size(run.number + 1, len(self.log.X) + new)
        if counted and self._constraint_count is None:
            self.log.constraints += [Linear({name: 1.0}) for name in numbered]
            self._constraint_count = len(slacks)
        self.tell_records([run])

    def cancel(self, run: Subject) -> None:
        """Withdraw a pending run that was lost. It is no evidence either way."""
        if (run := self._intake.identify(run)).number == len(self.log.runs):
            raise InputError("No run of that configuration is pending.")
        self.tell_records([replace(run, status="lost")])

    def tell_records(self, runs: Iterable[Run]) -> list[Run]:
        """Take in whole records, each at its `number`, and return them as logged.

        Every run enters the log here, whether asked, told, stored or read from Ax.
        One whose `parameters` or task have no place in the study is kept, and not used.
        """
        records, end = list(map(self._intake.checked, runs)), len(self.log.runs)
        for run in records:
            if not 0 <= run.number <= end:
                raise InputError(f"Run {run.number} cannot follow {end} runs.")
            end += run.number == end
        check_size(end)
        self.log.put(*records)
        self._place()
        return records

    def recommend(self, risk: RiskMeasure | None = None) -> Recommendation:
        """The best configuration that has been run. This changes no later choice.

        Args:
            risk: A risk measure to rank by, in place of the study's.

        Raises:
            NoRecommendationError: If there is none; the message says why.
        """
        return next(self.ranking(risk))

    def ranking(self, risk: RiskMeasure | None = None) -> Iterator[Recommendation]:
        """Every configuration that `recommend` could give, best first."""
        runs, sign = self.given and self.given.outsider(self.log), self.problem.sign
        outsider = self._from_own_runs(runs, risk) if runs else None
        try:
            for entry in self._ranking(risk):
                if outsider and sign * outsider.score >= sign * entry.score:
                    yield outsider
                    outsider = None
                yield entry
        except NoRecommendationError:
            if outsider is None:
                raise
        if outsider:
            yield outsider

    def confirmation(self, best: Recommendation) -> Estimate | None:
        """What a recommendation's confirming runs show, if it has had any."""
        runs = [r for r in self.log.confirming(best.x, best.parameters) if r.has_result]
        return summarise(self.evidence, runs) if runs else None

    def baseline_figures(self) -> Recommendation | None:
        """The baseline's figures, once it has had a run.

        They are the model's where that could recommend it, and else its own runs'.
        """
        if not (self.given and (runs := self.given.baseline_results(self.log))):
            return None
        with suppress(NoRecommendationError):
            for entry in (
                self._ranking(None) if self.given.inside(runs[0].parameters) else ()
            ):
                if runs[0].label in entry.trials:
                    return entry
        return self._from_own_runs(runs, None)

    def _from_own_runs(
        self, runs: list[Run], risk: RiskMeasure | None
    ) -> Recommendation:
        entry = from_own_runs(self.evidence, runs, risk)
        return replace(entry, x=self._for_user(entry.x))

    def _owed(self) -> tuple[dict[str, Any], str] | None:
        """A named configuration that lacks its share of runs, if the budget allows."""
        log = self.log
        owed = self.given.owed(log, self._outsider_leads()) if self.given else None
        if owed and self.problem.seconds is not None and log.asked:
            costs = [run.seconds or 0 for run in log.runs if run.parameters == owed[0]]
            return owed if max(costs, default=0) < self.evidence.costs.left() else None
        return owed

    def _outsider_leads(self) -> bool:
        """Whether a baseline outside the space, which no policy races, would win."""
        runs = self.given.outsider(self.log) if self.given else []
        if not runs or not self.evidence.informative:
            return False
        with torch.inference_mode(False):
            return runs[0].label in self.recommend().trials

    def _ranking(self, risk: RiskMeasure | None) -> Iterator[Recommendation]:
        risk = self.problem.risk if risk is None else check_risk(risk)

        def started() -> Iterator[Recommendation]:
            entries = ranked(self.policy, self.evidence, risk)
            return chain([*islice(entries, 1)], entries)  # The first is the heavy one.

        for entry in self.computed(started):
            yield replace(
                entry,
                x=self._for_user(entry.x),
                parameters=self._intake.completed(entry.parameters),
                trials=entry.trials if self.names else (),
            )

    def as_related(self) -> RelatedRuns:
        """Its runs so far, in the form in which they guide a study of another task."""
        evidence = self.evidence
        if not evidence.informative:
            raise InputError("A related study needs runs whose outcomes differ.")
        runs = compress(self.log.evidence(), evidence.counted.tolist())
        return RelatedRuns(
            [self._intake.completed(run.parameters) or run.x.tolist() for run in runs],
            evidence.counted_utilities.tolist(),
        )

    @or_on_cpu
    def after(self, runs: int) -> RiskAverseOptimizer:
        """A copy that knows only the first results, but the latest hyperparameters."""
        past, log = copy.copy(self), self.log
        end = min((run.number for run in log.evidence()[runs:]), default=len(log.runs))
        past.log = RunLog(self.space, self.problem.max_steps, log.constraints)
        past.log.put(*log.runs[:end])
        past.log.state = {"setting": self.setting, "fits": self.evidence.fits_to_keep()}
        past._evidence = None
        return past

    @property
    def evidence(self) -> Evidence:
        """The models of the runs finished so far."""
        if self._evidence is None or self._evidence.version != self.log.version:
            fits = self._kept("fits")
            self._evidence = self.policy.evidence(self.problem, self.log, fits)
        return self._evidence

    @cached_property
    def setting(self) -> str:
        """A digest of all that the hyperparameters and memory in a run depend on."""
        axes = self.names.axes.items() if self.names else ()
        parts = (
            [(name, axis.bounds, axis.levels) for name, axis in axes],
            self.objective,
            self.problem.maximize,
            [constraint.weights for constraint in self.log.constraints if self.names],
            type(self.policy).__name__,
            self.problem.max_steps,
        )
        return f"{zlib.crc32(repr(parts).encode()):08x}"

    @property
    def _intake(self) -> Intake:
        return Intake(self.problem, self.log, self.names, self.given)

    def _kept(self, part: str) -> dict[str, Any]:
        """What the last decision handed on, unless the setting has changed since."""
        state = self.log.state
        return state.get(part, {}) if state.get("setting") == self.setting else {}

    def _next_seed(self) -> int:
        check_size(len(self.log.runs) + 1)
        return run_seed(self.problem.seed, self.log.asked, self.log.seeds)

    def _begin(self, run: Run) -> Run:
        self.tell_records([run])
        logger.info(
            "Run %d (%s): replicate %d of %s, with seed %d%s%s",
            *(run.number, run.reason, run.replicate, run.parameters or run.x.tolist()),
            *(run.seed, f", for {run.steps} steps" if run.steps else ""),
            "" if run.task is None else f", on {run.task}",
        )
        return replace(
            run, x=self._for_user(run.x), parameters=copy.deepcopy(run.parameters)
        )


def _read_related(given: Any) -> tuple[RelatedRuns, ...]:
    kinds = RiskAverseOptimizer | RelatedRuns
    if not isinstance(given, Sequence) or not all(isinstance(g, kinds) for g in given):
        raise InputError(f"related must be a list of optimizers, got {given!r:.80}.")
    check_count(len(given))
    return tuple(g if isinstance(g, RelatedRuns) else g.as_related() for g in given)
