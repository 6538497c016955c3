# Code generated from _async/output.py by tools/make_sync.py. DO NOT EDIT.
"""Follows a command's output, over as many connections as it takes."""

from __future__ import annotations

import codecs
import contextlib
import time
from collections.abc import Generator
from dataclasses import dataclass
from typing import Literal

from typing_extensions import Self

from cubby._sync.api import Api
from cubby._threads.runtime import finish, sleep
from cubby._call import Call
from cubby._decode import decode
from cubby._results import Chunk, require_success
from cubby._retry import Backoff, may_pass
from cubby._sse import ServerEvent
from cubby.errors import CubbyError, StreamCutError
from cubby.types import Exit

_KILLED = 137
# A connection that lasted this long was progress, even with no output.
_HEALTHY_SECONDS = 5
_STDERR_KEPT = 2000


@dataclass
class _Start:
    id: str


@dataclass
class _Piece:
    chunk: bytes
    offset: int


class Reader:
    """Reads one command's output.

    A command that `start` begins is killed when the reading stops.
    """

    def __init__(
        self,
        api: Api,
        sandbox_id: str,
        *,
        start: Call | None = None,
        command_id: str = "",
        offset: int = 0,
        follow: bool = True,
        check: bool = False,
        logs_out: bool = False,
    ) -> None:
        self.command_id, self.offset = command_id, offset
        self.exit: Exit | None = None
        self._api, self._sandbox_id, self._start = api, sandbox_id, start
        self._follow, self._check, self._logs_out = follow, check, logs_out
        self._stderr = b""
        decoder = codecs.getincrementaldecoder("utf-8")
        self._decoders = {"stdout": decoder("replace"), "stderr": decoder("replace")}

    def open(self) -> Output:
        chunks = self._chunks()
        next(chunks)
        return Output(self, chunks)

    def _chunks(self) -> Generator[Chunk | None, None, None]:
        """Yield the chunks, and None each time that a connection has opened."""
        call = self._start or self._output_call()
        response = self._api.open(call)
        backoff, resumed = Backoff(self._api.retry_seconds), False
        try:
            while True:
                began, offset = time.monotonic(), self.offset
                try:
                    if resumed:
                        call = self._output_call()
                        response = self._api.open(call, retry_seconds=0)
                        began = time.monotonic()
                    with contextlib.closing(self._api.events(call, response)) as events:
                        for event in events:
                            if event.name == "exit" or (event.name == "done" and not self._follow):
                                break
                            if event.name in ("start", "stdout", "stderr"):
                                yield self._take(event)
                    break
                except CubbyError as error:
                    connected = isinstance(error, StreamCutError)
                    lasted = connected and time.monotonic() - began > _HEALTHY_SECONDS
                    if lasted or self.offset != offset:
                        backoff = Backoff(self._api.retry_seconds)
                    pause = self._pause_after(error, backoff)
                sleep(pause)
                resumed = True
            if event.name == "exit":
                self._end(decode(Exit, event.data), resumed)
        finally:
            if self._start and self.exit is None:
                # Closing a resumed stream does not kill the command.
                finish(self._kill)
        if self.exit:
            for chunk in self._unfinished_characters():
                yield chunk
            if self._check:
                require_success(self.exit, self._stderr, logs_out=self._logs_out)

    def _output_call(self) -> Call:
        return Call(
            "GET /v1/sandboxes/{id}/commands/{command}/output",
            self._sandbox_id,
            self.command_id,
            query={"encoding": "base64", "offset": self.offset, "follow": self._follow},
        )

    def _kill(self) -> None:
        if self.command_id:
            route = "DELETE /v1/sandboxes/{id}/commands/{command}"
            self._api.try_briefly(Call(route, self._sandbox_id, self.command_id))
        elif self._start and self._start.key:
            self._api.abandon(self._start.key)

    def _take(self, event: ServerEvent) -> Chunk | None:
        if event.name == "start":
            self.command_id = self.command_id or decode(_Start, event.data).id
            return None
        piece = decode(_Piece, event.data)
        self.offset = piece.offset
        stream: Literal["stdout", "stderr"] = "stdout"
        if event.name == "stderr":
            stream, self._stderr = "stderr", (self._stderr + piece.chunk)[-_STDERR_KEPT:]
        text = self._decoders[stream].decode(piece.chunk)
        return Chunk(stream=stream, data=piece.chunk, text=text)

    def _unfinished_characters(self) -> list[Chunk]:
        ends = [
            Chunk(stream="stdout", data=b"", text=self._decoders["stdout"].decode(b"", True)),
            Chunk(stream="stderr", data=b"", text=self._decoders["stderr"].decode(b"", True)),
        ]
        return [end for end in ends if end.text]

    def _pause_after(self, error: CubbyError, backoff: Backoff) -> float:
        if not may_pass(error) and error.code != "request_timeout":
            raise error
        pause = backoff.pause_after(error) if self.command_id else None
        if pause is None:
            raise StreamCutError(
                "the command's output was cut, and its outcome is unknown; once the server "
                f"answers, look at the sandbox's commands before you run it again ({error})"
            ) from error
        return pause

    def _end(self, ending: Exit, resumed: bool) -> None:
        if self._start and resumed and ending.exit_code == _KILLED and not ending.timed_out:
            raise StreamCutError(
                "the connection was cut, and the command was killed part-way, as the server does "
                "when a caller hangs up; one from commands.start() outlives its connection"
            )
        self.exit = ending


class Output:
    """A command's output as it comes: iterate over it for `Chunk`s.

    The stream resumes after a dropped connection. If it cannot, it raises `StreamCutError`.
    """

    def __init__(self, reader: Reader, chunks: Generator[Chunk | None, None, None]) -> None:
        self._reader, self._chunks = reader, chunks

    @property
    def command_id(self) -> str:
        return self._reader.command_id

    @property
    def offset(self) -> int:
        """Pass this offset to `commands.output()` to continue after the last chunk."""
        return self._reader.offset

    @property
    def exit(self) -> Exit | None:
        """None until all the output of a finished command has been read."""
        return self._reader.exit

    def wait(self) -> Exit:
        """Drop the rest of the output, and return how the command ended."""
        for _ in self:
            pass
        if self.exit is None:
            raise StreamCutError(
                "the output ended before the command did; follow it with commands.output()"
            )
        return self.exit

    def close(self) -> None:
        """Stop reading. A command from `stream()` that still runs is killed."""
        self._chunks.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Chunk:
        while (chunk := next(self._chunks)) is None:
            pass
        return chunk

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
