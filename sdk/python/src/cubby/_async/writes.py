"""The record of a sandbox's writes, and the writes that wait for a person."""

from __future__ import annotations

from typing import Literal

from typing_extensions import Unpack

from cubby._async.part import AsyncPart
from cubby._call import Call
from cubby.types import Approval, DecidedApproval, DecisionOptions, Write, Writes


class AsyncWriteRecords(AsyncPart):
    """`cubby.writes`. These calls take a sandbox's id, because the record outlives the sandbox."""

    async def suggest(self, sandbox_id: str) -> Writes:
        """Return the rules that allow just the writes that a sandbox has made."""
        call = Call("GET /v1/sandboxes/{id}/writes/suggestion", sandbox_id)
        return await self._api.json(Writes, call)

    async def list(
        self, sandbox_id: str, *, after: int | None = None, limit: int | None = None
    ) -> list[Write]:
        """List a sandbox's writes, sent and refused, oldest first. `after` is a `Write.number`."""
        route = "GET /v1/sandboxes/{id}/writes"
        call = Call(route, sandbox_id, query={"after": after, "limit": limit})
        return await self._api.json(list[Write], call)


class AsyncApprovals(AsyncPart):
    """`cubby.approvals`. These calls need an approver's key, or a key with no role."""

    async def get(self, approval_id: str) -> Approval:
        return await self._api.json(Approval, Call("GET /v1/approvals/{approval}", approval_id))

    async def decide(
        self,
        approval_id: str,
        decision: Literal["approve", "deny"],
        **options: Unpack[DecisionOptions],
    ) -> DecidedApproval:
        """Release a held request once, or refuse it.

        To give later requests the same answer, pass a rule as `remember`, such as `Approval.rule`.
        """
        body = {**options, "decision": decision}
        call = Call("POST /v1/approvals/{approval}", approval_id, body=body)
        return await self._api.json(DecidedApproval, call)

    async def picture(self, approval_id: str) -> bytes | None:
        """Return a small JPEG of the page, if there is one. The guest chooses what it shows."""
        call = Call("GET /v1/approvals/{approval}/picture", approval_id)
        return await self._api.fetch(call) or None

    async def list(self) -> list[Approval]:
        """List the requests that wait for a person, oldest first."""
        return await self._api.json(list[Approval], Call("GET /v1/approvals"))
