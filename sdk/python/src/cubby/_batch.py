"""Code that the batches on threads and on asyncio share."""

from __future__ import annotations

import contextlib
import random
import time
from collections.abc import Iterable, Iterator

from cubby.errors import CubbyError, InvalidRequestError, ServerBusyError


def check_batch(items: object, task: object, concurrency: int) -> None:
    if isinstance(items, str | bytes) or not isinstance(items, Iterable) or not callable(task):
        raise InvalidRequestError("a batch takes a list of items, and then a function")
    if not isinstance(concurrency, int) or not 1 <= concurrency <= 1024:
        raise InvalidRequestError(f"concurrency is {concurrency!r}, and must be from 1 to 1024")


class Patience:
    """Waits for room while the batch's own tasks may free some, and then for `seconds` more."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._running: set[str] = set()
        self._last_progress = time.monotonic()

    @contextlib.contextmanager
    def running(self, sandbox_id: str) -> Iterator[None]:
        self._running.add(sandbox_id)
        try:
            yield
        finally:
            self._last_progress = time.monotonic()
            self._running.discard(sandbox_id)

    def pause_after(self, error: CubbyError) -> float:
        """Return how long to wait before the next create, or raise the error."""
        if not isinstance(error, ServerBusyError) and error.code != "profile_busy":
            raise error
        if not self._running and time.monotonic() - self._last_progress >= self._seconds:
            raise error
        asked = error.retry_after if isinstance(error, ServerBusyError) else None
        return (asked or 1) * random.uniform(1, 1.2)
