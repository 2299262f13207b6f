"""Moving an optimizer between devices, as it grows, runs out of memory or is stored."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import torch
from torch import Tensor

from botorch_risk.core.devices import AUTO, cuda_pays, missing, out_of_memory, sent
from botorch_risk.core.log import RunLog
from botorch_risk.core.space import Space
from botorch_risk.policies.evidence import Evidence
from botorch_risk.policies.problem import Problem

logger = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")
Holder = TypeVar("Holder", bound="Placed")


def or_on_cpu(
    method: Callable[Concatenate[Holder, P], T],
) -> Callable[Concatenate[Holder, P], T]:
    """A method whose work goes through `Placed.computed`."""

    @wraps(method)
    def guarded(self: Holder, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.computed(lambda: method(self, *args, **kwargs))

    return guarded


class Placed:
    """The parts of an optimizer that live on a device, and move together."""

    device: str | None
    space: Space
    problem: Problem
    log: RunLog
    _evidence: Evidence | None
    _home: torch.device  # Where results are handed back.
    _on_gpu: bool | None = None  # Under "auto": None before the move, False after OOM.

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
        self._on_gpu = None
        self._place()

    def computed(self, work: Callable[[], T]) -> T:
        """What `work` gives. If it fills the GPU that "auto" took, the CPU does it."""
        try:
            return work()
        except RuntimeError as error:
            if not (self._on_gpu and out_of_memory(error)):
                raise
        logger.warning("The GPU is out of memory, so the tuner goes on with the CPU.")
        self._on_gpu = False
        self._move("cpu")
        torch.cuda.empty_cache()
        return work()

    def _place(self) -> None:
        """Move as the log grows, so that no reader sees two devices."""
        waiting = self.device == AUTO and self._on_gpu is None
        if (
            waiting
            and self.space.device.type == "cpu"
            and cuda_pays(len(self.log.first))
        ):
            self._on_gpu = True
            self.computed(lambda: self._move("cuda" if self._on_gpu else "cpu"))

    def _move(self, device: torch.device | str) -> None:
        self.space, self._evidence = self.space.to(device), None
        self.problem = replace(self.problem, space=self.space)
        self.log = self.log.on(self.space)

    def _for_user(self, x: Tensor) -> Tensor:
        return sent(x.to(self.space.dtype, copy=True), self._home)
