"""What a call can raise. Each message gives the cause, and what to do."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cubby.types import Exit


class CubbyError(Exception):
    """The base class of Cubby's errors.

    `code` is a stable name for the failure. `status` is the HTTP status, if a reply had one.
    """

    code = "error"

    def __init__(self, message: str, *, code: str | None = None, status: int | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.status = status


class ServerUnreachableError(CubbyError):
    """No server answered."""

    code = "server_unreachable"


class AuthenticationError(CubbyError):
    """The API key is missing, wrong or revoked, or may not do this."""

    code = "unauthorized"


class SandboxGoneError(CubbyError):
    """The sandbox has ended, or never existed."""

    code = "sandbox_ended"


class StreamCutError(CubbyError):
    """Output or a file stopped before its end."""

    code = "stream_cut"


class ServerBusyError(CubbyError):
    """The host or a quota is full, or the server is starting. Nothing was done."""

    code = "host_busy"
    retry_after: float | None = None
    """How many seconds the server asked the caller to wait."""


class LoginRequiredError(CubbyError):
    """A profile is logged out, and its login cannot be renewed without a person."""

    code = "login_required"
    screenshot: str | None = None
    """If set, `profiles.screenshot()` shows the page at which the login failed."""
    cause: str | None = None
    """A stable name for the reason, such as `wrong_credentials`. See a profile's `cause`."""


class LoggedOutError(CubbyError):
    """A batch's task lost its login, so its work cannot be trusted.

    If the check itself failed, `code` is `login_check_failed`, and `__cause__` is its error.
    """

    code = "logged_out"


class NotFoundError(CubbyError):
    """Something other than the sandbox is missing; `code` says what."""

    code = "not_found"


class InvalidRequestError(CubbyError):
    """An argument or a setting was refused."""

    code = "invalid_request"


class ConflictError(CubbyError):
    """The call is not possible in the current state, as with a command in a paused sandbox."""

    code = "conflict"
    field_value: str | None = None
    """With the code `field_mismatch`: what the field shows, unless it is a password field."""


class OutcomeUnknownError(CubbyError):
    """The call may have taken effect, at most once, and its reply was lost."""

    code = "outcome_unknown"


class RequestTimeoutError(CubbyError):
    """The server was silent for well past the call's own timeout."""

    code = "request_timeout"


class CommandFailedError(CubbyError):
    """With `check=True`: a command exited non-zero, timed out, or lost its login."""

    code = "command_failed"
    result: Exit
    """After `exec`, an `ExecResult`, which has the output too."""


class ServerError(CubbyError):
    """The server, a guest or a site failed."""

    code = "internal"
