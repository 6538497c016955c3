# Code generated from _async/part.py by tools/make_sync.py. DO NOT EDIT.
"""The base of the groups of calls."""

from __future__ import annotations

from cubby._sync.api import Api


class Part:
    def __init__(self, api: Api) -> None:
        self._api = api


class SandboxPart(Part):
    def __init__(self, api: Api, sandbox_id: str) -> None:
        super().__init__(api)
        self._id = sandbox_id
