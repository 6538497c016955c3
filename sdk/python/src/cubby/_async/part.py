"""The base of the groups of calls."""

from __future__ import annotations

from cubby._async.api import AsyncApi


class AsyncPart:
    def __init__(self, api: AsyncApi) -> None:
        self._api = api


class AsyncSandboxPart(AsyncPart):
    def __init__(self, api: AsyncApi, sandbox_id: str) -> None:
        super().__init__(api)
        self._id = sandbox_id
