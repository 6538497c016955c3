"""Runs a batch on threads."""

from __future__ import annotations

import contextlib
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Generic, TypeAlias

from cubby._batch import Patience
from cubby._call import new_key
from cubby._results import Item, Outcome, Value
from cubby._sync.api import Api
from cubby._sync.login_check import checking_login
from cubby._sync.sandbox import Sandbox, create_sandbox
from cubby._threads.runtime import finish
from cubby.errors import CubbyError
from cubby.types import CreateOptions

Task: TypeAlias = Callable[[Sandbox, Item], Value]

# The time for an interrupted batch's tasks to notice that their sandboxes have gone.
_GRACE_SECONDS = 3


def run_batch(
    api: Api,
    task: Task[Item, Value],
    items: list[Item],
    concurrency: int,
    patience: Patience,
    on_outcome: Callable[[Outcome[Item, Value]], object],
    options: CreateOptions,
    logs_out: bool,
) -> list[Outcome[Item, Value]]:
    batch = _Batch(api, task, items, patience, options, logs_out)
    outcomes: dict[int, Outcome[Item, Value]] = {}
    try:
        for _ in range(min(concurrency, len(items))):
            batch.add_worker()
        for _ in items:
            outcome = batch.finished.get()
            outcomes[outcome.index] = outcome
            on_outcome(outcome)
    finally:
        finish(batch.stop)
    return [outcomes[index] for index in range(len(items))]


class _Batch(Generic[Item, Value]):
    """A batch in progress.

    A thread cannot be cancelled, so this tracks what `stop` must clean up for each item.
    """

    def __init__(
        self,
        api: Api,
        task: Task[Item, Value],
        items: list[Item],
        patience: Patience,
        options: CreateOptions,
        logs_out: bool,
    ) -> None:
        self.finished: queue.Queue[Outcome[Item, Value]] = queue.Queue()
        self._api, self._task, self._patience, self._options = api, task, patience, options
        self._logs_out = logs_out
        self._waiting = enumerate(items)
        self._workers: list[threading.Thread] = []
        self._stopping = threading.Event()
        self._lock = threading.Lock()
        # By item: its sandbox, or the key of the call that is creating it.
        self._held: dict[int, Sandbox | str] = {}

    def add_worker(self) -> None:
        # Use daemon threads, so that a task which never returns cannot block the exit.
        worker = threading.Thread(target=self._work, name="cubby-batch", daemon=True)
        worker.start()
        self._workers.append(worker)

    def stop(self) -> None:
        with self._lock:
            self._stopping.set()
            held = list(self._held.values())
        cleaners = [threading.Thread(target=self._release, args=[one]) for one in held]
        for cleaner in cleaners:
            cleaner.start()
        for cleaner in cleaners:
            cleaner.join()
        deadline = time.monotonic() + _GRACE_SECONDS
        for worker in self._workers:
            worker.join(max(0, deadline - time.monotonic()))

    def _release(self, held: Sandbox | str) -> None:
        if isinstance(held, str):
            self._api.abandon(held)
        else:
            with contextlib.suppress(CubbyError):  # its TTL ends it
                held.destroy()

    def _work(self) -> None:
        while not self._stopping.is_set():
            with self._lock:
                turn = next(self._waiting, None)
            if turn is None:
                return
            self.finished.put(self._run(*turn))

    def _run(self, index: int, item: Item) -> Outcome[Item, Value]:
        outcome: Outcome[Item, Value] = Outcome(item=item, index=index)
        done = False
        try:
            sandbox = self._create(index)
            outcome = replace(outcome, sandbox_id=sandbox.id)
            with self._patience.running(sandbox.id), sandbox:
                self._hold(index, sandbox)
                with checking_login(sandbox, logs_out=self._logs_out):
                    value = self._task(sandbox, item)
                outcome, done = replace(outcome, value=value), True
        except BaseException as error:  # such as a task's sys.exit()
            outcome = outcome._failed(error, after_task=done)
        with self._lock:
            self._held.pop(index, None)
        return outcome

    def _create(self, index: int) -> Sandbox:
        while True:
            key = new_key()
            self._hold(index, key)
            try:
                return create_sandbox(self._api, self._options, key, logs_out=self._logs_out)
            except CubbyError as error:
                self._stopping.wait(self._patience.pause_after(error))

    def _hold(self, index: int, held: Sandbox | str) -> None:
        with self._lock:
            if self._stopping.is_set():
                raise InterruptedError("the batch was stopped")
            self._held[index] = held
