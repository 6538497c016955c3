"""Refuses the mistakes in write rules that would loosen them without an error."""

from __future__ import annotations

from collections.abc import Mapping

from cubby.errors import InvalidRequestError


def check_rules(body: Mapping[str, object]) -> None:
    """Check the rules that a request's body has, if any."""
    if body.get("writes") == {}:
        raise InvalidRequestError("writes is empty; give it a default or a list, or leave it out")
    for name in ("writes", "remember"):
        if body.get(name) is not None:
            _refuse_none(body[name], name)


def _refuse_none(value: object, place: str) -> None:
    # The server takes a null for a part that was left out, so a `max` of None would be no limit.
    if value is None:
        raise InvalidRequestError(f"{place} is None; give it a value, or leave it out")
    if isinstance(value, list | tuple):
        for index, item in enumerate(value):
            _refuse_none(item, f"{place}[{index}]")
    # Among a rule's fields, None is a value: the field must be JSON's null.
    elif isinstance(value, Mapping) and not place.endswith(".fields"):
        for name, item in value.items():
            _refuse_none(item, f"{place}.{name}")
