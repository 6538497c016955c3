"""Turns the server's JSON into the classes of `cubby.types`."""

from __future__ import annotations

import base64
import dataclasses
import functools
import json
import re
from datetime import datetime
from types import UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from cubby.errors import ServerError

T = TypeVar("T")


def decode(kind: type[T], text: bytes) -> T:
    """Decode a reply. Ignore unknown fields and values, which a newer server may send."""
    try:
        return cast(T, _convert(kind, json.loads(text)))
    except (ValueError, TypeError, RecursionError) as error:
        problem = str(error)[:200]
    # Raise outside the handler, because that error holds the reply, which may hold a token.
    raise ServerError(
        f"the server's answer is not understood ({problem}); "
        "check that it is a Cubby server, and no older than this SDK",
        code="bad_reply",
    )


@functools.cache
def _fields(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind)


def _convert(kind: Any, value: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return None if value is None else _convert(arguments[0], value)
    if origin is list:
        return [_convert(arguments[0], item) for item in _expect(list, value or [])]
    if origin is dict:
        return _expect(dict, value or {})
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        known = _fields(kind)
        given = _expect(dict, value).items()
        return kind(**{name: _convert(known[name], item) for name, item in given if name in known})
    if kind is datetime:
        return _time(_expect(str, value))
    if kind is bytes:
        return base64.b64decode(_expect(str, value), validate=True)
    return _expect(kind, value) if kind in (str, int, bool) else value


def _expect(kind: type[T], value: object) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"a {type(value).__name__} in place of a {kind.__name__}")
    return value


def _time(text: str) -> datetime:
    # Python 3.10 takes neither a Z nor nanoseconds.
    text = re.sub(r"\.(\d+)", lambda found: "." + found[1].ljust(6, "0")[:6], text)
    return datetime.fromisoformat(text.replace("Z", "+00:00"))
