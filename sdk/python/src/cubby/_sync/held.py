# Code generated from _async/held.py by tools/make_sync.py. DO NOT EDIT.
"""Tells a program that one of its browser calls waits for a person."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator

from cubby._sync.api import Api
from cubby._threads.runtime import call_back, repeating
from cubby._call import Call
from cubby.errors import CubbyError
from cubby.types import Approval

_POLL_SECONDS = 1
_log = logging.getLogger("cubby")


def list_held(api: Api, sandbox_id: str) -> list[Approval]:
    return api.json(list[Approval], Call("GET /v1/sandboxes/{id}/approvals", sandbox_id))


@contextlib.contextmanager
def reporting_held(api: Api, sandbox_id: str) -> Iterator[None]:
    """Pass each request that is held during the block to the client's `on_held_write`, once."""
    report = api.on_held_write
    if report is None:
        yield
        return
    reported: set[str] = set()

    def poll() -> None:
        try:
            held = list_held(api, sandbox_id)
        except CubbyError:
            return  # The browser call itself reports a server or a sandbox that has gone.
        for approval in held:
            if approval.id in reported:
                continue
            reported.add(approval.id)
            try:
                call_back(report, approval)
            except Exception:
                # Failing the call would hide the outcome of a write that can still be approved.
                _log.exception("on_held_write failed")

    with repeating(poll, _POLL_SECONDS):
        yield
