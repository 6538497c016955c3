"""Decides whether, and when, to retry."""

from __future__ import annotations

import math
import random
import time

from cubby.errors import CubbyError, ServerBusyError, ServerUnreachableError, StreamCutError

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0


def may_pass(error: CubbyError) -> bool:
    """Whether a busy or restarting server, or a bad network, would cause the error."""
    passing = ServerUnreachableError | StreamCutError | ServerBusyError
    return isinstance(error, passing) and error.code != "untrusted_certificate"


class Backoff:
    """Returns growing pauses, until `window` seconds after the first failure."""

    def __init__(self, window: float) -> None:
        self._window = window
        self._first_failure: float | None = None
        self._pause = _FIRST_PAUSE

    def pause_after(self, error: CubbyError, limit: float = math.inf) -> float | None:
        """Return the next pause, or None if it is time to give up. `limit` shortens the window."""
        now = time.monotonic()
        if self._first_failure is None:
            self._first_failure = now
        asked = error.retry_after if isinstance(error, ServerBusyError) else None
        # The jitter stops callers that were refused together from retrying together.
        pause = (asked or 0) + self._pause * random.uniform(0.5, 1)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        return pause if now + pause <= self._first_failure + min(self._window, limit) else None
