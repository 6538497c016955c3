"""Waiting, clean-up and blocking work on asyncio."""

from __future__ import annotations

import asyncio
import functools
import inspect
import os
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Generator,
    Iterable,
)
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import IO, TYPE_CHECKING, Any, ParamSpec, TypeAlias, TypeVar

if TYPE_CHECKING:
    from playwright.async_api import Playwright

P = ParamSpec("P")
T = TypeVar("T")
Resource = TypeVar("Resource", bound=AbstractAsyncContextManager[Any])

Pieces: TypeAlias = Iterable[bytes] | AsyncIterable[bytes]
Source: TypeAlias = bytes | bytearray | memoryview | str | os.PathLike[str] | IO[bytes] | Pieces

Lock = asyncio.Lock
sleep = asyncio.sleep
blocking = asyncio.to_thread


async def finish(work: Callable[[], Awaitable[object]]) -> None:
    """Run a clean-up to its end. A cancellation that arrives meanwhile is raised afterwards."""
    task = asyncio.ensure_future(work())
    cancelled = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
    try:
        task.result()
    finally:
        if cancelled:
            raise cancelled


@asynccontextmanager
async def repeating(work: Callable[[], Awaitable[None]], seconds: float) -> AsyncIterator[None]:
    """Run `work` at intervals, in another task, which is cancelled when the block ends."""

    async def repeat() -> None:
        while True:
            await asyncio.sleep(seconds)
            await work()

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


async def call_back(function: Callable[[T], object], value: T) -> None:
    """Call a function of the user's, which may be async."""
    result = function(value)
    if inspect.isawaitable(result):
        await result


async def each(pieces: Pieces) -> AsyncIterator[bytes]:
    if isinstance(pieces, AsyncIterable):
        async for piece in pieces:
            yield piece
    else:
        for piece in pieces:
            yield piece


def playwright_driver() -> AbstractAsyncContextManager[Playwright]:
    from playwright.async_api import async_playwright

    return async_playwright()


class Opening(Coroutine[Any, Any, Resource]):
    """A call that can be awaited, or used directly in `async with`."""

    def __init__(self, call: Coroutine[Any, Any, Resource]) -> None:
        self._call = call

    def __await__(self) -> Generator[Any, None, Resource]:
        return self._call.__await__()

    def send(self, value: Any) -> Any:
        return self._call.send(value)

    def throw(self, *error: Any) -> Any:
        return self._call.throw(*error)

    def close(self) -> None:
        self._call.close()

    async def __aenter__(self) -> Resource:
        self._resource = await self._call
        await self._resource.__aenter__()
        return self._resource

    async def __aexit__(self, *failure: Any) -> None:
        await self._resource.__aexit__(*failure)


def opens(method: Callable[P, Coroutine[Any, Any, Resource]]) -> Callable[P, Opening[Resource]]:
    """Decorate a call, so that its callers need not write `async with await`."""

    @functools.wraps(method)
    def opening(*args: P.args, **kwargs: P.kwargs) -> Opening[Resource]:
        return Opening(method(*args, **kwargs))

    return opening
