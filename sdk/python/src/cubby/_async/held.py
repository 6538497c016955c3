"""Tells a program that one of its browser calls waits for a person."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import AsyncIterator

from cubby._async.api import AsyncApi
from cubby._asyncio.runtime import call_back, repeating
from cubby._call import Call
from cubby.errors import CubbyError
from cubby.types import Approval

_POLL_SECONDS = 1
_log = logging.getLogger("cubby")


async def list_held(api: AsyncApi, sandbox_id: str) -> list[Approval]:
    return await api.json(list[Approval], Call("GET /v1/sandboxes/{id}/approvals", sandbox_id))


@contextlib.asynccontextmanager
async def reporting_held(api: AsyncApi, sandbox_id: str) -> AsyncIterator[None]:
    """Pass each request that is held during the block to the client's `on_held_write`, once."""
    report = api.on_held_write
    if report is None:
        yield
        return
    reported: set[str] = set()

    async def poll() -> None:
        try:
            held = await list_held(api, sandbox_id)
        except CubbyError:
            return  # The browser call itself reports a server or a sandbox that has gone.
        for approval in held:
            if approval.id in reported:
                continue
            reported.add(approval.id)
            try:
                await call_back(report, approval)
            except Exception:
                # Failing the call would hide the outcome of a write that can still be approved.
                _log.exception("on_held_write failed")

    async with repeating(poll, _POLL_SECONDS):
        yield
