# Code generated from _async/api.py by tools/make_sync.py. DO NOT EDIT.
"""Sends calls, and retries them where a retry cannot do anything twice."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Generator, Callable
from typing import TypeVar

import httpx

from cubby import _failures
from cubby._sync.transfer import Upload
from cubby._threads.runtime import finish, sleep
from cubby._call import Call
from cubby._decode import decode
from cubby._retry import Backoff, may_pass
from cubby._settings import Settings
from cubby._sse import EventParser, ServerEvent
from cubby._termination import on_termination
from cubby.errors import (
    CubbyError,
    InvalidRequestError,
    NotFoundError,
    OutcomeUnknownError,
    SandboxGoneError,
    ServerUnreachableError,
)
from cubby.types import Approval

T = TypeVar("T")

_MAX_REPLY_BYTES = 256 << 20
_MAX_ERROR_BYTES = 1 << 20
_CONNECT_SECONDS = 10
# An event stream counts as broken after four missed heartbeats.
_SILENT_STREAM_SECONDS = 60
# A server that has never answered is more likely absent than restarting.
_FIRST_CONTACT_SECONDS = 1
_ABANDON_RETRY_SECONDS, _ABANDON_SECONDS = 2, 30


def _abandoning(key: str) -> Call:
    return Call("DELETE /v1/calls/{key}", key)


class _Attempts:
    """What is known of the earlier attempts of one call."""

    in_doubt = False
    replayed = False


class Api:
    def __init__(
        self,
        settings: Settings,
        retry_seconds: float,
        timeout_seconds: float,
        on_held_write: Callable[[Approval], object] | None,
    ) -> None:
        self.settings = settings
        self.on_held_write = on_held_write
        self.retry_seconds = retry_seconds
        self._timeout_seconds = timeout_seconds
        self._has_answered = False
        self._http = httpx.Client(
            headers={"User-Agent": "cubby-python", "Accept-Encoding": "identity"},
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=16),
            **settings.transport,
        )
        self._hold = settings.local.hold() if settings.local else None

    def close(self) -> None:
        if self._hold:
            self._hold.close()
        self._http.close()

    def json(self, kind: type[T], call: Call, upload: Upload | None = None) -> T:
        return decode(kind, self.fetch(call, upload))

    def fetch(
        self, call: Call, upload: Upload | None = None, retry_seconds: float | None = None
    ) -> bytes:
        read = functools.partial(self._read, call)
        return self._run(call, upload, read, retry_seconds=retry_seconds)

    def delete(self, call: Call) -> None:
        """Delete something. A 404 counts as success if an earlier attempt may have deleted it."""
        attempts = _Attempts()
        try:
            self._run(call, None, functools.partial(self._read, call), attempts)
        except (NotFoundError, SandboxGoneError):
            if not attempts.in_doubt:
                raise

    def open(self, call: Call, retry_seconds: float | None = None) -> httpx.Response:
        """Return a reply that is still unread, for `pieces` or `events`."""

        def keep(response: httpx.Response) -> httpx.Response:
            return response

        return self._run(call, None, keep, retry_seconds=retry_seconds)

    def pieces(self, call: Call, response: httpx.Response) -> Generator[bytes, None, None]:
        try:
            for piece in response.iter_bytes():
                yield piece
        except httpx.RequestError as error:
            raise _failures.cut(call) from error
        finally:
            response.close()

    def stream(self, call: Call) -> Generator[bytes, None, None]:
        with contextlib.closing(self.pieces(call, self.open(call))) as pieces:
            for piece in pieces:
                yield piece

    def events(
        self, call: Call, response: httpx.Response
    ) -> Generator[ServerEvent, None, None]:
        """Yield a stream's events.

        Every stream ends with a final event, so running out of input is an error.
        """
        response.request.extensions["timeout"]["read"] = _SILENT_STREAM_SECONDS
        parser = EventParser()
        with contextlib.closing(self.pieces(call, response)) as pieces:
            for piece in pieces:
                for event in parser.feed(piece):
                    if event.name == "error":
                        raise _failures.refusal(self.settings, call, event.data)
                    yield event
        raise _failures.cut(call)

    def abandon(self, key: str) -> None:
        """Stop a call, and destroy what it created. If this fails, timeouts and TTLs clean up."""
        self.try_briefly(_abandoning(key))

    def try_briefly(self, call: Call) -> None:
        """Make a clean-up call, which neither raises nor delays its caller for long."""
        with contextlib.suppress(CubbyError):
            self._run(
                call,
                None,
                functools.partial(self._read, call),
                retry_seconds=min(self.retry_seconds, _ABANDON_RETRY_SECONDS),
                timeout_seconds=min(self._timeout_seconds, _ABANDON_SECONDS),
            )

    def _run(
        self,
        call: Call,
        upload: Upload | None,
        take: Callable[[httpx.Response], T],
        attempts: _Attempts | None = None,
        retry_seconds: float | None = None,
        timeout_seconds: float | None = None,
    ) -> T:
        attempts = attempts or _Attempts()
        backoff = Backoff(self.retry_seconds if retry_seconds is None else retry_seconds)
        seconds = call.seconds + (timeout_seconds or self._timeout_seconds)
        with self._abandoned_on_termination(call):
            try:
                while True:
                    try:
                        return take(self._send(call, upload, seconds, attempts))
                    except CubbyError as error:
                        pause = self._pause_after(error, call, upload, attempts, backoff)
                    sleep(pause)
            except BaseException:
                if (key := call.key) and attempts.in_doubt:
                    finish(lambda: self.abandon(key))
                raise

    def _abandoned_on_termination(self, call: Call) -> contextlib.AbstractContextManager[None]:
        if not call.key:
            return contextlib.nullcontext()
        return on_termination(self.settings, _abandoning(call.key))

    def _pause_after(
        self,
        error: CubbyError,
        call: Call,
        upload: Upload | None,
        attempts: _Attempts,
        backoff: Backoff,
    ) -> float:
        """Return how long to wait before the next attempt, or raise."""
        if attempts.replayed or not may_pass(error):
            raise error
        limit = math.inf if self._has_answered or attempts.in_doubt else _FIRST_CONTACT_SECONDS
        repeatable = not (call.once and attempts.in_doubt) and (not upload or upload.can_repeat())
        pause = backoff.pause_after(error, limit) if repeatable else None
        if pause is not None:
            return pause
        if attempts.in_doubt and (call.once or call.method != "GET"):
            raise _failures.lost(call, error) from error
        raise error

    def _send(
        self, call: Call, upload: Upload | None, seconds: float, attempts: _Attempts
    ) -> httpx.Response:
        if self._http.is_closed:
            raise InvalidRequestError("the client is closed; make this call inside its with block")
        was_in_doubt, attempts.in_doubt, attempts.replayed = attempts.in_doubt, True, False
        try:
            self.settings.confirm_server()
            response = self._http.send(self._request(call, upload, seconds), stream=True)
        except httpx.RequestError as cause:
            attempts.in_doubt = was_in_doubt or not _failures.was_never_sent(cause)
            raise _failures.unanswered(self.settings, call, cause) from None
        self._has_answered = True
        if response.is_success or response.status_code == httpx.codes.SWITCHING_PROTOCOLS:
            return response
        content = b""
        with contextlib.suppress(InvalidRequestError):
            content = self._read(call, response, _MAX_ERROR_BYTES)
        error = _failures.refusal(self.settings, call, content, response)
        attempts.replayed = "Idempotent-Replayed" in response.headers
        if not isinstance(error, OutcomeUnknownError | ServerUnreachableError):
            attempts.in_doubt = was_in_doubt and not attempts.replayed
        raise error

    def _request(self, call: Call, upload: Upload | None, seconds: float) -> httpx.Request:
        headers = {**call.headers, **self.settings.authorization}
        if call.key:
            headers["Idempotency-Key"] = call.key
        if upload:
            headers.update(upload.headers)
        elif call.content:
            headers["Content-Type"] = "application/json"
        try:
            return self._http.build_request(
                call.method,
                self.settings.url + call.path + call.query,
                content=upload.pieces() if upload else call.content,
                headers=headers,
                timeout=httpx.Timeout(seconds, connect=_CONNECT_SECONDS),
            )
        except httpx.InvalidURL:
            raise InvalidRequestError("a name or a path is far too long; shorten it") from None

    def _read(
        self, call: Call, response: httpx.Response, limit: int = _MAX_REPLY_BYTES
    ) -> bytes:
        content = bytearray()
        with contextlib.closing(self.pieces(call, response)) as pieces:
            for piece in pieces:
                content += piece
                if len(content) > limit:
                    raise InvalidRequestError(
                        f"the answer to {call} is over {limit >> 20} MiB; stream it to a file",
                        code="too_large",
                    )
        return bytes(content)
