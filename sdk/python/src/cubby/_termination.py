"""Cleans up before SIGTERM or SIGHUP ends the process, which skips Python's `with` blocks.

This module takes no locks, because the handler may interrupt the thread that holds one.
"""

from __future__ import annotations

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator

import httpx

from cubby._call import Call
from cubby._settings import Settings

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_CLEANUP_SECONDS = 10

_cleanups: dict[object, tuple[Settings, Call]] = {}
_listeners: set[object] = set()
_ending = False


@contextlib.contextmanager
def listening() -> Iterator[None]:
    """Catch the signals for which the program has no handler. Only the main thread can do this."""
    token = object()
    if _in_main_thread():
        _listeners.add(token)
        _replace_handler(signal.SIG_DFL, _on_signal)
    try:
        yield
    finally:
        _listeners.discard(token)
        if _in_main_thread() and not _listeners:
            _replace_handler(_on_signal, signal.SIG_DFL)


@contextlib.contextmanager
def on_termination(settings: Settings, cleanup: Call) -> Iterator[None]:
    """Register a call to make if a signal ends the process inside this block."""
    token = object()
    try:
        _cleanups[token] = settings, cleanup
        if _ending:
            # Block for ever. This thread's next task would create a sandbox that nothing destroys.
            threading.Event().wait()
        with listening():
            yield
    finally:
        _cleanups.pop(token, None)


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _replace_handler(old: signal._HANDLER, new: signal._HANDLER) -> None:
    for number in _SIGNALS:
        if signal.getsignal(number) == old:
            with contextlib.suppress(ValueError):  # a subinterpreter has no signals
                signal.signal(number, new)


def _on_signal(number: int, _frame: object) -> None:
    global _ending
    if signal.getsignal(number) != _on_signal:
        return  # The program has its own handler, which has called this one.
    # From here a second signal ends the process at once.
    _replace_handler(_on_signal, signal.SIG_DFL)
    _ending = True
    try:
        _clean_up()
    finally:
        os.kill(os.getpid(), number)
        os._exit(128 + number)  # The signal does not end a container's first process.


def _clean_up() -> None:
    deadline = time.monotonic() + _CLEANUP_SECONDS
    threads = [threading.Thread(target=_send, args=one) for one in _cleanups.copy().values()]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))


def _send(settings: Settings, call: Call) -> None:
    """Use a new connection, since the client's may be in use by the code that was interrupted."""
    with contextlib.suppress(httpx.HTTPError):  # timeouts and TTLs then do it
        settings.confirm_server()
        httpx.request(
            call.method,
            settings.url + call.path,
            headers=settings.authorization,
            timeout=_CLEANUP_SECONDS,
            **settings.transport,
        )


def _forget_the_parents() -> None:
    """Drop inherited clean-ups after a fork.

    multiprocessing ends its workers with SIGTERM, which must not destroy the parent's sandboxes.
    """
    _cleanups.clear()
    _listeners.clear()
    _replace_handler(_on_signal, signal.SIG_DFL)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents)
