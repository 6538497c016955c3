"""Reads server-sent events."""

from __future__ import annotations

from typing import NamedTuple

from cubby.errors import ServerError

MAX_EVENT_BYTES = 16 << 20


class ServerEvent(NamedTuple):
    name: str
    data: bytes


class EventParser:
    """Takes a stream in pieces of any size, and returns only complete events."""

    def __init__(self, limit: int = MAX_EVENT_BYTES) -> None:
        self._limit = limit
        self._unended = bytearray()
        self._name = ""
        self._data = bytearray()

    def feed(self, piece: bytes) -> list[ServerEvent]:
        *ends, rest = piece.split(b"\n")
        events = []
        for end in ends:
            line = bytes(self._unended + end).removesuffix(b"\r")
            self._unended.clear()
            field, _, value = line.partition(b":")
            if field == b"event":
                self._name = value.removeprefix(b" ").decode(errors="replace")
            elif field == b"data":
                self._data += value.removeprefix(b" ") + b"\n"
                self._check_size()
            elif not line and (self._name or self._data):
                events.append(ServerEvent(self._name, bytes(self._data[:-1])))
                self._name, self._data = "", bytearray()
        self._unended += rest
        self._check_size()
        return events

    def _check_size(self) -> None:
        if len(self._unended) + len(self._data) > self._limit:
            raise ServerError(
                "the server sent an event that is too large; check that it is a Cubby server",
                code="bad_reply",
            )
