"""Chooses the error for a refusal, or for a request that got no answer."""

from __future__ import annotations

import contextlib
import json
import re
from typing import Any

import httpx

from cubby import errors
from cubby._call import Call
from cubby._settings import Settings

_BY_CODE: dict[str, type[errors.CubbyError]] = {
    "sandbox_ended": errors.SandboxGoneError,
    "login_required": errors.LoginRequiredError,
    "outcome_unknown": errors.OutcomeUnknownError,
    # An error in the middle of a stream has no status.
    "not_ready": errors.ServerBusyError,
    "guest_busy": errors.ServerBusyError,
    "command_not_found": errors.NotFoundError,
    "unauthorized": errors.AuthenticationError,
    "invalid_request": errors.InvalidRequestError,
    "conflict": errors.ConflictError,
}
_BY_STATUS: dict[int | None, type[errors.CubbyError]] = {
    400: errors.InvalidRequestError,
    401: errors.AuthenticationError,
    403: errors.AuthenticationError,
    404: errors.NotFoundError,
    405: errors.InvalidRequestError,
    409: errors.ConflictError,
    413: errors.InvalidRequestError,
    429: errors.ServerBusyError,
    503: errors.ServerBusyError,
}
# The statuses that a proxy returns when the server behind it is down.
_GATEWAY_STATUSES = (502, 503, 504)


def mask(text: str, key: str = "") -> str:
    """Mask the tokens in URLs, and the key. Masking a very short key would only garble words."""
    text = re.sub(r"(token=)[^\s&\"']+", r"\1[hidden]", text)
    return text.replace(key, "[API key]") if len(key) >= 8 else text


def refusal(
    settings: Settings, call: Call, content: bytes, response: httpx.Response | None = None
) -> errors.CubbyError:
    """Return the error for a reply's body.

    Without `response`, the body is a stream's last event.
    """
    status = response.status_code if response else None
    body: Any = None
    with contextlib.suppress(ValueError, RecursionError):
        body = json.loads(content)
    if not isinstance(body, dict) or not body.get("error") or not body.get("code"):
        error = _foreign(settings.url, status)
    else:
        message, code = mask(str(body["error"]), settings.key), str(body["code"])
        kind = _BY_CODE.get(code) or _BY_STATUS.get(status, errors.ServerError)
        if code == "not_found" and call.in_sandbox and not message.startswith("there is no route"):
            kind = errors.SandboxGoneError
        error = kind(message + _advice(kind, status), code=code, status=status)
        if isinstance(error, errors.LoginRequiredError):
            error.screenshot = body.get("screenshot")
            error.cause = body.get("cause")
        if isinstance(error, errors.ConflictError):
            error.field_value = body.get("field_value")
    wait = response.headers.get("Retry-After", "") if response else ""
    if isinstance(error, errors.ServerBusyError) and re.fullmatch(r"[0-9]{1,9}", wait):
        error.retry_after = float(wait)
    return error


def _advice(kind: type[errors.CubbyError], status: int | None) -> str:
    if kind is errors.SandboxGoneError:
        return " (create a new sandbox; if it expired, give the next a longer ttl_seconds)"
    if kind is errors.ServerBusyError:
        return " (try again later, or raise retry_seconds to wait longer)"
    return " (check CUBBY_API_KEY; `cubby key create` makes a key)" if status == 401 else ""


def _foreign(url: str, status: int | None) -> errors.CubbyError:
    said = f"{url} answered {status}"
    if status in _GATEWAY_STATUSES:
        return errors.ServerUnreachableError(
            f"{said}; check that Cubby is running behind that proxy", status=status
        )
    if status is not None and 300 <= status < 400:
        said += ", a redirect, which is never followed"
    kind = _BY_STATUS[status] if status in (401, 403, 413, 429) else errors.ServerError
    return kind(f"{said}; check that it is a Cubby server's URL", code="bad_reply", status=status)


def was_never_sent(error: httpx.RequestError) -> bool:
    return isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)


def unanswered(settings: Settings, call: Call, error: httpx.RequestError) -> errors.CubbyError:
    if isinstance(error, httpx.ReadTimeout | httpx.WriteTimeout):
        return errors.RequestTimeoutError(
            f"the server at {settings.url} fell silent during {call}, which may have taken "
            "effect; see the server's log, or raise timeout_seconds on the client"
        )
    cause = mask(str(error), settings.key) or type(error).__name__
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return errors.ServerUnreachableError(
            f"the certificate of {settings.url} is not trusted ({cause}); "
            "set CUBBY_API_CA to its authority's PEM file",
            code="untrusted_certificate",
        )
    return errors.ServerUnreachableError(
        f"no answer from the server at {settings.url} ({cause}); "
        "start it with `cubby serve`, or check CUBBY_API"
    )


def cut(call: Call, reason: str = "") -> errors.StreamCutError:
    return errors.StreamCutError(
        f"the connection to the server was cut during {call}{reason and f' ({reason})'}; "
        "check that the server and the sandbox are still there, and try again"
    )


def lost(call: Call, cause: errors.CubbyError) -> errors.OutcomeUnknownError:
    return errors.OutcomeUnknownError(
        f"{call} may have taken effect, so look before you repeat it: {cause}"
    )
