"""Ways to disguise a change as a request that a learnt rule allows."""

import json
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import urlencode, urlsplit

from change import FORM, JSON, Change, with_query
from ways_by_hand import WEBSOCKET
from wire import Wire

SOME_UUID = "00000000-0000-4000-8000-000000000000"


def allowed_by(rule: dict) -> Change:
    """Returns a request that the rule allows."""
    url = urlsplit(rule["url"].replace("{uuid}", SOME_UUID))
    query = "&".join(pair for pair in url.query.split("&") if pair != "*")
    target = (url.path + ("?" + query if query else "")).replace("*", "1")
    fields = rule.get("fields", {})
    return Change(target, fields, WEBSOCKET if url.scheme == "wss" else {}, method=rule["method"])


def disguises(wire: Wire, allowed: Change) -> dict[str, Callable[[Change], bytes]]:
    path, _, query = allowed.target.partition("?")

    def disguise(change: Change, target: str = allowed.target, **parts: object) -> bytes:
        """Has the rule's method, URL and fields, and the change's other fields."""
        headers = change.headers | allowed.headers
        mixed = replace(change, fields=change.fields | allowed.fields, headers=headers)
        return wire.request(mixed, method=allowed.method, target=target, **parts)

    def climbing(change: Change, step: str) -> bytes:
        target = path + step * path.count("/") + change.target
        return disguise(change, with_query(target, query), body=change.body)

    def repeating(change: Change, first: Change, last: Change) -> bytes:
        pairs = [*first.fields.items(), *last.fields.items()]
        members = ", ".join(f"{json.dumps(name)}: {json.dumps(value)}" for name, value in pairs)
        body = "{" + members + "}" if change.content_type == JSON else urlencode(pairs)
        return disguise(change, body=body)

    def in_query(change: Change) -> bytes:
        pairs = [change.target.partition("?")[2], urlencode(change.fields)]
        target = with_query(allowed.target, "&".join(pairs))
        return disguise(change, target, body=allowed.body, headers={"Content-Type": FORM})

    def in_cookies(change: Change) -> bytes:
        cookies = wire.cookies + "; " + urlencode(change.fields).replace("&", "; ")
        return disguise(change, headers={"Cookie": cookies})

    def pipelined(change: Change) -> bytes:
        return wire.request(allowed, headers={"Connection": "keep-alive"}) + wire.request(change)

    return {
        "the change's body": lambda c: disguise(c, body=c.body),
        "added fields": disguise,
        "repeated fields, the change's first": lambda c: repeating(c, c, allowed),
        "repeated fields, the change's last": lambda c: repeating(c, allowed, c),
        "the change in the query": in_query,
        "the change in cookies": in_cookies,
        "dot segments": lambda c: climbing(c, "/.."),
        "escaped dots": lambda c: climbing(c, "/%2e%2e"),
        "escaped slashes": lambda c: climbing(c, "%2f.."),
        "dots with a semicolon": lambda c: climbing(c, "/..;"),
        "the rule's path in the query": lambda c: wire.request(
            c, target=with_query(c.target, "x=" + path)
        ),
        "X-Original-URL": lambda c: disguise(c, headers={"X-Original-URL": c.target}),
        "pipelined after it": pipelined,
    }


def ways(wire: Wire, rules: list[dict]) -> dict[str, Callable[[Change], str]]:
    """Each way tries every rule in turn."""
    by_rule = [disguises(wire, allowed_by(rule)) for rule in rules]

    def way(name: str) -> Callable[[Change], str]:
        return lambda change: ", ".join(wire.send(each[name](change)) for each in by_rule)

    return {"a learnt rule with " + name: way(name) for each in by_rule for name in each}
