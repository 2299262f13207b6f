"""A Dask client as an executor. Dask need not be installed, so it is not imported."""

from __future__ import annotations

import asyncio
import logging
import math
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future
from time import monotonic
from typing import Any

from botorch_risk.core.errors import WorkerError

logger = logging.getLogger(__name__)

_RECOUNT = 2.0  # Seconds between counts of the workers.
_PATIENCE = 10.0  # Seconds without workers that are taken for a start-up.


class Cluster(Executor):
    """Submits to a client, and keeps count of its workers.

    The client's own executor never completes a future that is cancelled while its
    result is being fetched.
    """

    def __init__(self, client: Any) -> None:
        self._client = client
        self._threads, self._counted = 0, -math.inf
        self._empty_since, self._warned = math.inf, False

    def submit(
        self, function: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Future[Any]:
        task = self._client.submit(function, *args, pure=False, **kwargs)
        loop = self._client.loop.asyncio_loop
        future = asyncio.run_coroutine_threadsafe(_result(task), loop)
        future.add_done_callback(lambda _: task.release())  # Also stops a queued one.
        return future

    def threads(self) -> int:
        """How many runs the workers can take at once. A long lack of them is logged.

        Raises:
            WorkerError: If the client is closed or its scheduler does not answer.
        """
        if monotonic() >= self._counted + _RECOUNT:
            try:
                self._threads = sum(self._client.nthreads().values())
            except Exception as error:
                raise WorkerError(
                    "The Dask client is closed, or its scheduler is gone. Connect anew "
                    "and resume the study."
                ) from error
            self._counted = monotonic()
            self._show_wait()
        return self._threads

    def _show_wait(self) -> None:
        if self._threads:
            if self._warned:
                logger.info("The Dask cluster has workers again.")
            self._empty_since, self._warned = math.inf, False
            return
        self._empty_since = min(self._empty_since, self._counted)
        waited = self._counted - self._empty_since
        if waited >= _PATIENCE and not self._warned:
            self._warned = True
            logger.warning(
                "The Dask cluster has had no workers for %.0f s. The study waits until "
                "one joins. Are its jobs still queued, or have they expired?",
                waited,
            )


async def _result(task: Any) -> Any:
    try:
        return await task
    except CancelledError:
        raise asyncio.CancelledError from None  # Only this one cancels the future.
