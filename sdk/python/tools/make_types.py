"""Writes cubby/types.py from the /openapi.json of the server at CUBBY_API.

What is sent becomes a TypedDict, and what is only received a dataclass.
"""

import json
import os
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx

Schema = dict[str, Any]

TARGET = Path(__file__).resolve().parent.parent / "src" / "cubby" / "types.py"
# The SDK has no call for these, which are for Playwright, nor for those of PandaStack's clients.
CDP = {"connectCDP", "launchCDP"}
# The SDK has classes of its own for these.
BY_HAND = {
    "ErrorBody",
    "ExecResult",
    "Failure",
    "Status",
    "StreamChunk",
    "StreamStart",
    "TerminalMessage",
    "WebhookRequest",
}
RENAMED = {
    "Decision": "DecisionOptions",
    "Download": "DownloadInfo",
    "Event": "SandboxEvent",
    "Page": "PageState",
    "Proxy": "ProxySettings",
    "Sandbox": "SandboxInfo",
    "Storage": "HostStorage",
    "TemplateSpec": "TemplateOptions",
    "ForkTreeRequest": "ForkOptions",
}
# The fields that a method takes as parameters of its own, or sets itself.
PARAMETERS = {
    "ChooseFilesRequest": {"paths"},
    "ClickRequest": {"selector"},
    "Decision": {"decision"},
    "ExecRequest": {"cmd", "stdin", "encoding"},
    "ForkTreeRequest": {"count"},
    "NavigateRequest": {"url"},
    "PressRequest": {"key"},
    "SecretRequest": {"value"},
    "TemplateSpec": {"name"},
    "TypeRequest": {"text"},
    "VolumeCloneRequest": {"name"},
    "VolumeRequest": {"name"},
}
SECRET_FIELDS = {"cdp_url", "key", "live_url", "proxy_url", "secret", "sign_in_url"}
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}

HEADER = '''\
# Code generated from /openapi.json by tools/make_types.py. DO NOT EDIT.
"""The API's results, as dataclasses, and what can be sent to it, as dicts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypedDict

from typing_extensions import Required
'''


def operations(document: Schema) -> Iterator[tuple[str, Schema]]:
    """Give the route and the description of each operation that the SDK must have."""
    for path, item in document["paths"].items():
        for method, operation in item.items():
            ours = "pandastack" not in operation.get("tags", [])
            if ours and operation["operationId"] not in CDP:
                yield f"{method.upper()} {path}", operation


def schemas(document: Schema) -> tuple[dict[str, Schema], dict[str, Schema]]:
    """Return those that are sent, and those that are only received."""
    known = document["components"]["schemas"]

    def reach(node: Any, found: dict[str, Schema]) -> dict[str, Schema]:
        if isinstance(node, dict) and "$ref" in node:
            name = node["$ref"].rsplit("/")[-1]
            if name not in found and name not in BY_HAND:
                found[name] = known[name]
                reach(known[name], found)
        elif isinstance(node, dict | list):
            for child in node.values() if isinstance(node, dict) else node:
                reach(child, found)
        return found

    ours = [operation for _, operation in operations(document)]
    sent = reach([operation.get("requestBody") for operation in ours], {})
    # The document spells it out wherever it is used.
    sent["Proxy"] = known["CreateRequest"]["properties"]["proxy"]["anyOf"][1]
    received = reach([operation["responses"] for operation in ours], {})
    return sent, {name: schema for name, schema in received.items() if name not in sent}


def class_name(name: str) -> str:
    return RENAMED.get(name, name.replace("Request", "Options"))


def annotation(schema: Schema, *, sent: bool) -> str:
    if "$ref" in schema:
        return class_name(schema["$ref"].rsplit("/")[-1])
    if "anyOf" in schema:
        return " | ".join(annotation(choice, sent=sent) for choice in schema["anyOf"])
    if "enum" in schema:
        return f"Literal{json.dumps(schema['enum'])}"
    if "type" not in schema:
        return "Any"
    if "properties" in schema:
        return class_name("Proxy")  # the only object that the document does not name
    kind = schema["type"] if isinstance(schema["type"], str) else schema["type"][0]
    if kind == "array":
        return f"list[{annotation(schema['items'], sent=sent)}]"
    if kind == "object":
        values = annotation(schema["additionalProperties"], sent=sent)
        return f"{'Mapping' if sent else 'dict'}[str, {values}]"
    return "datetime" if schema.get("format") == "date-time" else SCALARS[kind]


def option_line(name: str, schema: Schema, required: bool) -> str:
    kind = annotation(schema, sent=True)
    return f"{name}: Required[{kind}]" if required else f"{name}: {kind}"


def result_line(name: str, schema: Schema, required: bool) -> str:
    kind = annotation(schema, sent=False)
    if name in SECRET_FIELDS:
        optional = f"{kind} | None = field(default=None, repr=False)"
        return f"{name}: " + (f"{kind} = field(repr=False)" if required else optional)
    if required:
        return f"{name}: {kind}"
    if kind.startswith(("list[", "dict[")):
        return f"{name}: {kind} = field(default_factory={kind[:4]})"
    return f"{name}: bool = False" if kind == "bool" else f"{name}: {kind} | None = None"


def render_class(name: str, schema: Schema, *, sent: bool) -> str:
    if sent:
        lines = [f"class {class_name(name)}(TypedDict, total=False):"]
    else:
        lines = ["@dataclass(frozen=True, kw_only=True)", f"class {class_name(name)}:"]
    for field, described in schema["properties"].items():
        if field in PARAMETERS.get(name, ()):
            continue
        required = field in schema.get("required", [])
        lines.append("    " + (option_line if sent else result_line)(field, described, required))
        if text := described.get("description"):
            quoted = '"""' + text.replace("\\", "\\\\").replace('"', '\\"') + '"""'
            lines += textwrap.wrap(quoted, 100, initial_indent="    ", subsequent_indent="    ")
    return "\n".join(lines) + "\n"


def render(document: Schema) -> str:
    sent, received = schemas(document)
    del sent["ForkTreeRequest"]  # without its count, it is a ForkRequest
    classes = [render_class(name, received[name], sent=False) for name in sorted(received)]
    classes += [render_class(name, sent[name], sent=True) for name in sorted(sent)]
    return "\n\n".join([HEADER, *classes])


def fetch() -> Schema:
    headers = {"Authorization": f"Bearer {os.environ['CUBBY_API_KEY']}"}
    reply = httpx.get(os.environ["CUBBY_API"] + "/openapi.json", headers=headers)
    document: Schema = reply.raise_for_status().json()
    return document


if __name__ == "__main__":
    TARGET.write_text(render(fetch()))
