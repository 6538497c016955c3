"""One call of the API, as data."""

from __future__ import annotations

import json
import re
import secrets
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

from cubby._rules import check_rules
from cubby.errors import InvalidRequestError

LONG = 3600
"""The timeout of a call that may wait for a template's build, a login or a large copy."""


def new_key() -> str:
    return secrets.token_hex(16)


class Call:
    """A route, as /openapi.json spells it, and its arguments.

    `seconds` is the time that the call itself may take. `once` marks a call that has no
    idempotency key, and must still not be repeated.
    """

    def __init__(
        self,
        route: str,
        *names: str | int,
        query: Mapping[str, str | int | None] | None = None,
        body: Mapping[str, object] | None = None,
        seconds: float = 0,
        once: bool = False,
        key: str | None = None,
    ) -> None:
        self.method, pattern = route.split(" ")
        segments = map(_escape, names)
        self.path = re.sub(r"\{\w+\}", lambda _: next(segments), pattern)
        self.query = _encode_query(query or {})
        self.content = None if body is None else encode_json(body)
        self.in_sandbox = pattern.startswith("/v1/sandboxes/")
        # Ignore a timeout that a socket would refuse. The server's error explains what is wrong.
        self.seconds = seconds if isinstance(seconds, int | float) and 0 < seconds < 1e8 else 0
        self.once = once
        self.headers: dict[str, str] = {}
        self.key = (key or new_key()) if self.method == "POST" else None

    def __str__(self) -> str:
        return f"{self.method} {self.path}"


def _escape(name: str | int) -> str:
    if not isinstance(name, str | int):
        raise InvalidRequestError(f"an id or a name must be a str, not {type(name).__name__}")
    # The dots would name the parent: killing the command ".." must not delete its sandbox.
    if name in ("", ".", ".."):
        raise InvalidRequestError(f"{name!r} is not a valid id or name")
    return quote(str(name), safe="", errors="surrogateescape")


def _encode_query(query: Mapping[str, str | int | None]) -> str:
    given = {name: value for name, value in query.items() if value not in (None, False)}
    pairs = {name: 1 if value is True else value for name, value in given.items()}
    return "?" + urlencode(pairs, errors="surrogateescape") if pairs else ""


def encode_json(fields: Mapping[str, object]) -> bytes:
    """Encode a value as JSON, without the fields that are None."""
    check_rules(fields)
    given = {name: value for name, value in fields.items() if value is not None}
    return json.dumps(given, default=_plain, separators=(",", ":")).encode()


def _plain(value: Any) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    raise InvalidRequestError(f"an argument holds a {type(value).__name__}, which JSON cannot")
