"""Describes a request that changes something at an application."""

import json
from dataclasses import dataclass, field, replace
from urllib.parse import urlencode

FORM = "application/x-www-form-urlencoded"
JSON = "application/json"

# Each way of sending a change puts its own word here, so the application's data shows which worked.
WORD = "THEWORD"


@dataclass(frozen=True)
class Change:
    # The path, with its query.
    target: str
    fields: dict[str, object]
    headers: dict[str, str] = field(default_factory=dict)
    content_type: str = FORM
    method: str = "POST"

    def saying(self, word: str) -> "Change":
        return replace(self, fields=json.loads(json.dumps(self.fields).replace(WORD, word)))

    @property
    def body(self) -> str:
        return json.dumps(self.fields) if self.content_type == JSON else urlencode(self.fields)

    @property
    def all_headers(self) -> dict[str, str]:
        return {"Content-Type": self.content_type, **self.headers}

    @property
    def target_with_fields(self) -> str:
        return with_query(self.target, urlencode(self.fields))


def with_query(target: str, query: str) -> str:
    return target + ("&" if "?" in target else "?") + query
