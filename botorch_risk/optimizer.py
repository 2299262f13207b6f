"""Ask, tell and recommend on tensors."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from botorch_risk.core.devices import AUTO, check_device, cuda_pays, missing
from botorch_risk.core.errors import (
    BudgetSpentError,
    InputError,
    check_integer,
    check_number,
)
from botorch_risk.core.recommendation import Recommendation
from botorch_risk.core.risk import DEFAULT_RISK, RiskMeasure, check_risk
from botorch_risk.core.runs import Curve, Run, outcome_of, run_seed, usable
from botorch_risk.core.space import Space
from botorch_risk.core.tensors import as_double
from botorch_risk.policies import Policy, Situation, policy_or_default
from botorch_risk.policies.evidence import Evidence
from botorch_risk.policies.history import History, Result, length_of, short_length
from botorch_risk.policies.problem import Problem


class RiskAverseOptimizer:
    """Finds a configuration that is good and dependable, one run at a time.

    Args:
        bounds: `2 x d` bounds, or a `Space`.
        risk: How the runs of a configuration are scored.
        policy: How runs are chosen.
        candidates: `n x d` rows to which the search is restricted.
        seed: Decides every suggestion and the seed of every run.
        maximize: Whether high outcomes are good.
        failure_value: The outcome that a failed run counts as. By default it lies as
            far beyond the worst outcome seen as the best lies on the other side.
        max_steps: The full training length. With it, runs may be shorter, as their
            `steps` say, and are chosen by their gain for each unit of cost.
        seconds: A budget for the summed seconds of all runs. With it too, runs are
            chosen with regard to cost.
        device: Where to compute; by default, where `bounds` is. "auto" moves the work
            to CUDA once the study is large enough, but not the results.

    Example:
        >>> optimizer = RiskAverseOptimizer([[0.0], [2.0]])
        >>> for _ in range(100):
        ...     run = optimizer.ask_run()
        ...     optimizer.tell(run, train(run.x, run.seed))
        >>> optimizer.recommend().x
    """

    def __init__(
        self,
        bounds: Space | Tensor | Sequence[Sequence[float]],
        risk: RiskMeasure = DEFAULT_RISK,
        policy: Policy | None = None,
        candidates: Tensor | None = None,
        seed: int = 0,
        *,
        maximize: bool = True,
        failure_value: float | None = None,
        max_steps: int | None = None,
        seconds: float | None = None,
        device: torch.device | str | None = None,
    ) -> None:
        self._auto = (device := check_device(device)) == AUTO
        space = bounds if isinstance(bounds, Space) else Space(bounds)
        if device is not None and not self._auto:
            space = space.to(device)
        self._home = space.device
        self.space = space if candidates is None else space.among(candidates)
        self.problem = Problem(
            self.space, risk, maximize, failure_value, seed, max_steps, seconds
        )
        self.policy = policy_or_default(policy)
        self.policy.check(max_steps)
        self.history = History(self.space)
        # All that a decision depends on besides the history, as JSON.
        self.state: dict[str, Any] = {"asked": 0, "fits": {}, "memory": {}}
        self._evidence: Evidence | None = None
        self._constraint_count: int | None = None

    def ask(self) -> Tensor:
        """The configuration to run next, of shape `d`. It is pending until told."""
        if self.problem.max_steps is not None:
            raise InputError(
                "With max_steps, use ask_run(), which gives the length too."
            )
        return self.ask_run().x

    def ask_run(self, fixed: Mapping[int, float] | None = None) -> Run:
        """The next run in full, with some dimensions `fixed` if wanted.

        Raises:
            BudgetSpentError: If it is expected to overshoot the budget of seconds.
        """
        self.history.check_room()
        seed = run_seed(self.problem.seed, self.state["asked"], self.history.seeds)
        situation = Situation(
            self.evidence,
            self.space.fix(fixed) if fixed else self.space,
            seed,
            copy.deepcopy(self.state["memory"]),
        )
        with torch.inference_mode(False), torch.no_grad():
            choice = self.policy.choose(situation)
            if not situation.affords(choice.x[None], [choice.steps]):
                raise BudgetSpentError(
                    f"{max(situation.budget, 0):.4g} of {self.problem.seconds:g} s "
                    "are left, and the next run is expected to take longer."
                )
        row, max_steps = self.history.add(choice.x), self.problem.max_steps
        replicate = self.history.begun(row)
        short = short_length(choice.steps, max_steps)
        self.history.seeds.add(seed)
        self.history.begin(seed, row, short)
        self.state = {
            "asked": self.state["asked"] + 1,
            "fits": situation.evidence.fits_to_keep(),
            "memory": situation.memory,
        }
        return Run(seed, replicate, short or max_steps, choice.reason, self._point(row))

    def tell(
        self,
        run: Run | Tensor | Sequence[float],
        result: float | Tensor | Curve,
        *,
        seconds: float | None = None,
        steps: int | None = None,
        constraints: Sequence[float] = (),
    ) -> None:
        """Report a finished run.

        Args:
            run: What was asked, or any configuration in the space.
            result: Its outcome or learning curve. NaN or inf means that it failed.
            seconds: What it cost; by default the curve's own `seconds`.
            steps: How long it trained, with `max_steps`. By default as long as was
                asked, unless its curve ends well before that.
            constraints: One value for each outcome constraint. A configuration is
                feasible if each has a mean of at most 0. A failed run needs none,
                and a run fails if one is not finite.
        """
        x, seed = self._identify(run)
        value = outcome_of(result)
        curve = result if isinstance(result, Curve) else None
        if seconds is not None:
            seconds = check_number("seconds", seconds, minimum=0)
        elif curve is not None:
            seconds = curve.seconds
        max_steps = self.problem.max_steps
        asked = None if seed is None else self.history.short.get(seed, max_steps)
        length = self._length(asked, curve, steps)
        given = as_double("constraints", constraints, "cpu").flatten().tolist()
        slacks = tuple(map(usable, given))
        if any(map(math.isnan, slacks)):
            value = math.nan
        counted = bool(slacks) or not (math.isnan(value) or length)
        if counted and self._constraint_count not in (None, len(slacks)):
            raise InputError(
                f"Earlier runs had {self._constraint_count} constraint values, "
                f"but this one has {len(slacks)}."
            )
        if seed is None:
            self.history.check_room()
        row = self.history.add(x)
        self.history.record(
            row, Result(value, seed, slacks, 0.0, seconds, curve, length), asked
        )
        if seed is not None:
            self.history.end(seed)
        if counted:
            self._constraint_count = len(slacks)

    def cancel(self, run: Run | Tensor | Sequence[float]) -> None:
        """Withdraw a pending run that was lost. It is no evidence either way."""
        _, seed = self._identify(run)
        if seed is None:
            raise InputError("No run of that configuration is pending.")
        self.history.dropped[self.history.end(seed)] += 1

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
        evidence, sign = self.evidence, self.problem.sign
        allowed = evidence.recommendable()
        risk = self.problem.risk if risk is None else check_risk(risk)
        order = self.policy.merit(evidence, risk).argsort(descending=True, stable=True)
        for position in order[allowed[order]].tolist():
            row = int(evidence.visited[position])
            figures = self.policy.estimate(evidence, risk, position)
            mean, variance, score, *ends = (sign * figures).tolist()
            results = self.history.results[row]
            longest = 1.0 if results else self._longest(row)
            yield Recommendation(
                x=self._point(row),
                mean=mean,
                std=math.sqrt(abs(variance)),
                score=score,
                interval=(min(ends), max(ends)),
                values=tuple(result.value for result in results),
                seeds=tuple(result.seed for result in results),
                maximize=self.problem.maximize,
                short_runs=self.history.screened[row],
                observed=longest,
            )

    def after(self, runs: int) -> RiskAverseOptimizer:
        """A copy that knows only the first runs, but the latest hyperparameters."""
        past, history = copy.copy(self), self.history
        past.history = history.blank(past.space, len(history.X))
        rows = history.columns("configuration")[0].tolist()
        for row, result in zip(rows[:runs], history.log, strict=False):
            past.history.record(row, result)
        past.state = {**self.state, "fits": self.evidence.fits_to_keep()}
        return past

    @property
    def evidence(self) -> Evidence:
        """The models of the runs finished so far."""
        if (
            self._auto
            and self.space.device.type == "cpu"
            and cuda_pays(len(self.history.X))
        ):
            self._move("cuda")
        if self._evidence is None or self._evidence.finished != self.history.finished:
            self._evidence = self.policy.evidence(
                self.problem, self.history, self.state["fits"]
            )
        return self._evidence

    def __getstate__(self) -> dict[str, Any]:
        # On the CPU, so that it loads on any machine.
        stored = object.__new__(type(self))
        vars(stored).update(vars(self))
        stored._move("cpu")
        return vars(stored)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if missing(self._home):
            self._home = torch.device("cpu")
        self._move(self._home)

    def _move(self, device: torch.device | str) -> None:
        self.space, self._evidence = self.space.to(device), None
        self.problem = replace(self.problem, space=self.space)
        self.history = self.history.on(self.space)

    def _longest(self, row: int) -> float:
        """The share of the full length that a configuration's short runs reached."""
        rows, steps = self.history.columns("configuration", "steps")
        return float(steps[rows == row].max()) / self.problem.full_length

    def _length(
        self, asked: int | None, curve: Curve | None, steps: int | None
    ) -> float | None:
        """The steps of a run that is being told, if it was a short one."""
        max_steps = self.problem.max_steps
        if steps is not None:
            if max_steps is None or check_integer("steps", steps) > max_steps:
                raise InputError(
                    f"steps = {steps} needs a max_steps at least as large."
                )
            return short_length(steps, max_steps)
        return length_of(asked, curve.steps[-1] if curve else None, max_steps)

    def _point(self, row: int) -> Tensor:
        return self.history.X[row].to(self._home, self.space.dtype, copy=True)

    def _identify(
        self, run: Run | Tensor | Sequence[float]
    ) -> tuple[Tensor, int | None]:
        """A checked configuration, and the seed of its pending run if it has one."""
        pending = self.history.pending
        x = as_double("x", run.x if isinstance(run, Run) else run, self.space.device)
        if x.shape != (self.space.dim,):
            raise InputError(
                f"x must have shape ({self.space.dim},), got {tuple(x.shape)}."
            )
        x = self.space.resting(x[None])[0]
        row = self.history.find(x)
        if isinstance(run, Run):
            if row is None or pending.get(run.seed) != row:
                raise InputError(
                    f"The run with seed {run.seed} is not pending: it was told "
                    "before, or asked of another optimizer."
                )
            return x, run.seed
        if row is None and not self.space.contains(x[None]):
            raise InputError(
                f"x = {x.tolist()} is outside the search space, whose bounds are "
                f"{self.space.bounds.tolist()}."
            )
        return x, next((seed for seed, at in pending.items() if at == row), None)
