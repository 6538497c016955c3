"""Runs a batch as tasks of asyncio."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeAlias

from cubby._async.api import AsyncApi
from cubby._async.login_check import checking_login
from cubby._async.sandbox import AsyncSandbox, create_sandbox
from cubby._asyncio.runtime import finish
from cubby._batch import Patience
from cubby._results import Item, Outcome, Value
from cubby.errors import CubbyError
from cubby.types import CreateOptions

Task: TypeAlias = Callable[[AsyncSandbox, Item], Awaitable[Value]]


async def run_batch(
    api: AsyncApi,
    task: Task[Item, Value],
    items: list[Item],
    concurrency: int,
    patience: Patience,
    on_outcome: Callable[[Outcome[Item, Value]], object],
    options: CreateOptions,
    logs_out: bool,
) -> list[Outcome[Item, Value]]:
    waiting = enumerate(items)
    outcomes: dict[int, Outcome[Item, Value]] = {}

    async def create() -> AsyncSandbox:
        while True:
            try:
                return await create_sandbox(api, options, logs_out=logs_out)
            except CubbyError as error:
                await asyncio.sleep(patience.pause_after(error))

    async def run(outcome: Outcome[Item, Value]) -> Outcome[Item, Value]:
        done = False
        try:
            sandbox = await create()
            outcome = replace(outcome, sandbox_id=sandbox.id)
            with patience.running(sandbox.id):
                async with sandbox:
                    async with checking_login(sandbox, logs_out=logs_out):
                        value = await task(sandbox, outcome.item)
                    outcome, done = replace(outcome, value=value), True
        # A cancellation may be the task's own, which is no reason to stop the others.
        except (Exception, asyncio.CancelledError) as error:
            return outcome._failed(error, after_task=done)
        return outcome

    async def work() -> None:
        for index, item in waiting:
            outcomes[index] = await run(Outcome(item=item, index=index))
            if stopping:
                return
            on_outcome(outcomes[index])

    stopping = False
    workers = [asyncio.create_task(work()) for _ in range(min(concurrency, len(items)))]
    try:
        await asyncio.gather(*map(asyncio.shield, workers))
    finally:
        stopping = True
        for worker in workers:
            worker.cancel()
        await finish(lambda: asyncio.gather(*workers, return_exceptions=True))
    return [outcomes[index] for index in range(len(items))]
