"""Waiting, clean-up and blocking work on threads."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, ParamSpec, TypeAlias, TypeVar

if TYPE_CHECKING:
    from playwright.sync_api import Playwright

P = ParamSpec("P")
T = TypeVar("T")

Pieces: TypeAlias = Iterable[bytes]
Source: TypeAlias = bytes | bytearray | memoryview | str | os.PathLike[str] | IO[bytes] | Pieces

Lock = threading.Lock
sleep = time.sleep
_of_thread = threading.local()


def blocking(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    return work(*args, **kwargs)


def finish(work: Callable[[], object]) -> None:
    """Run a clean-up that is safe to repeat. It survives one Ctrl-C, and stops at a second."""
    try:
        work()
    except KeyboardInterrupt as interrupt:
        try:
            work()
        finally:
            raise interrupt


@contextmanager
def repeating(work: Callable[[], None], seconds: float) -> Iterator[None]:
    """Run `work` at intervals, on another thread, until the block ends."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            work()

    # The thread is not joined, because `work` may be blocked on a person, as in input().
    threading.Thread(target=repeat, name="cubby-repeating", daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def call_back(function: Callable[[T], object], value: T) -> None:
    function(value)


def each(pieces: Pieces) -> Iterator[bytes]:
    return iter(pieces)


@contextmanager
def playwright_driver() -> Iterator[Playwright]:
    """Share one Playwright among a thread's nested blocks, because a thread cannot start two."""
    from playwright.sync_api import sync_playwright

    if not getattr(_of_thread, "users", 0):
        _of_thread.driver, _of_thread.users = sync_playwright().start(), 0
    _of_thread.users += 1
    try:
        yield _of_thread.driver
    finally:
        _of_thread.users -= 1
        if not _of_thread.users:
            _of_thread.driver.stop()


def opens(method: T) -> T:
    return method
