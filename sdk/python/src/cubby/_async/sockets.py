"""The API's WebSockets: a connection to a port, and a terminal."""

from __future__ import annotations

import base64
import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import httpcore
import httpx
from typing_extensions import Self
from wsproto import connection, events, utilities

from cubby import _failures
from cubby._async.api import AsyncApi
from cubby._asyncio.runtime import Lock
from cubby._call import Call
from cubby._decode import decode
from cubby.errors import CubbyError, StreamCutError
from cubby.types import Exit

# The largest message that a terminal accepts.
_MESSAGE_BYTES = 32 << 10
_MAX_TEXT_LENGTH = 1 << 20
_NORMAL_CLOSURE = 1000


async def upgrade(api: AsyncApi, call: Call) -> httpx.Response:
    """Open a WebSocket through the client, to share its TLS, proxies, retries and errors."""
    call.headers = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": base64.b64encode(os.urandom(16)).decode(),
    }
    response = await api.open(call)
    if response.status_code != 101:
        await response.aclose()
        raise _failures.refusal(api.settings, call, b"", response)
    return response


class AsyncConnection:
    """A two-way stream of bytes, with no timeout. One task may read while another writes."""

    def __init__(self, api: AsyncApi, call: Call, response: httpx.Response) -> None:
        self._api, self._call, self._response = api, call, response
        self._stream: httpcore.AsyncNetworkStream = response.extensions["network_stream"]
        self._frames = connection.Connection(connection.CLIENT)
        self._unread: Iterator[events.Event] = iter(())
        self._writing = Lock()
        self._ended = False
        self._failure: CubbyError | None = None

    async def write(self, data: bytes | str) -> None:
        content = data.encode() if isinstance(data, str) else data
        for start in range(0, len(content), _MESSAGE_BYTES):
            await self._send(
                events.BytesMessage(bytearray(content[start : start + _MESSAGE_BYTES]))
            )

    async def read(self) -> bytes:
        """Wait for some bytes. At the end of the stream, return empty bytes."""
        while not self._ended:
            match await self._receive():
                case events.BytesMessage(data=data) if data:
                    return bytes(data)
                case events.TextMessage() as message:
                    self._take_text(message)
                case events.Ping() as ping:
                    await self._send(ping.response())
                case events.CloseConnection() as closing:
                    self._failure = self._failure or self._failure_in(closing)
                    await self.close()
        if self._failure:
            raise self._failure
        return b""

    async def close(self) -> None:
        with contextlib.suppress(StreamCutError):
            await self._send(events.CloseConnection(_NORMAL_CLOSURE))
        self._ended = True
        await self._response.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        if piece := await self.read():
            return piece
        raise StopAsyncIteration

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _receive(self) -> events.Event:
        while (event := next(self._unread, None)) is None:
            data = b""
            with contextlib.suppress(httpcore.NetworkError):
                data = await self._stream.read(_MESSAGE_BYTES)
            # None is the end of the stream, which wsproto turns into an abnormal closure.
            self._frames.receive_data(data or None)
            self._unread = self._frames.events()
        return event

    async def _send(self, event: events.Event) -> None:
        try:
            async with self._writing:
                await self._stream.write(self._frames.send(event))
        except (httpcore.NetworkError, utilities.LocalProtocolError):
            raise _failures.cut(self._call) from None

    def _take_text(self, message: events.TextMessage) -> None:
        """Ignore a text message. A connection to a port has none."""

    def _failure_in(self, closing: events.CloseConnection) -> CubbyError | None:
        if closing.code == _NORMAL_CLOSURE or self._ended:
            return None
        return _failures.cut(self._call, closing.reason or "")


@dataclass
class _Last:
    exit: Exit | None = None
    error: dict[str, Any] | None = None


class AsyncTerminal(AsyncConnection):
    """A program on a terminal in a sandbox. Writes are keys, and reads are the screen."""

    exit: Exit | None = None
    """How the command ended. It is set once all of the output has been read."""
    _text = ""

    async def resize(self, rows: int, cols: int) -> None:
        await self._send(events.TextMessage(json.dumps({"resize": {"rows": rows, "cols": cols}})))

    def _take_text(self, message: events.TextMessage) -> None:
        self._text = (self._text + message.data)[:_MAX_TEXT_LENGTH]
        if message.message_finished:
            last, self._text = decode(_Last, self._text.encode()), ""
            self.exit = last.exit
            if last.error:
                content = json.dumps(last.error).encode()
                self._failure = _failures.refusal(self._api.settings, self._call, content)

    def _failure_in(self, closing: events.CloseConnection) -> CubbyError | None:
        return None if self.exit or self._ended else _failures.cut(self._call)
