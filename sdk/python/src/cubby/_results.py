"""The result types that add to the server's JSON."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Generic, Literal, TypeVar, cast

from cubby.errors import CommandFailedError, CubbyError
from cubby.types import Exit

Item = TypeVar("Item")
Value = TypeVar("Value")


@dataclass(frozen=True, kw_only=True)
class ExecResult(Exit):
    """A finished command, with its exact output."""

    stdout: bytes
    stderr: bytes

    @property
    def stdout_text(self) -> str:
        """As UTF-8, with U+FFFD for invalid bytes."""
        return self.stdout.decode(errors="replace")

    @property
    def stderr_text(self) -> str:
        """As UTF-8, with U+FFFD for invalid bytes."""
        return self.stderr.decode(errors="replace")


@dataclass(frozen=True, kw_only=True)
class Chunk:
    """A piece of a command's output."""

    stream: Literal["stdout", "stderr"]
    data: bytes
    text: str = field(repr=False)
    """As UTF-8. A character that spans two chunks is in the second."""


@dataclass(frozen=True, kw_only=True)
class Outcome(Generic[Item, Value]):
    """How one item of a batch ended."""

    item: Item
    index: int
    value: Value | None = None
    error: BaseException | None = None
    sandbox_id: str | None = None
    """None if no sandbox could be created."""
    destroy_error: CubbyError | None = None
    """Why the sandbox of a successful task could not be destroyed. Its TTL will end it."""

    @property
    def ok(self) -> bool:
        return self.error is None

    def result(self) -> Value:
        """Return the task's value, or raise its error."""
        if self.error is not None:
            raise self.error
        return cast(Value, self.value)

    def _failed(self, error: BaseException, *, after_task: bool) -> Outcome[Item, Value]:
        # Work that was done must not look failed, or its caller would do it again.
        if after_task and isinstance(error, CubbyError):
            return replace(self, destroy_error=error)
        return replace(self, error=error)


def advice_after_logout(login: str | None) -> str:
    """Say what to do about work that was logged out, given the sandbox's login now."""
    return "log the profile in again" if login == "required" else "run it again"


def require_success(result: Exit, stderr: bytes, *, logs_out: bool) -> None:
    """Raise `CommandFailedError` for a command that failed. With `logs_out`, a logout is fine."""
    # The command is not quoted, since it may hold a secret.
    if result.logged_out and not logs_out:
        code = "logged_out"
        advice = advice_after_logout(result.login)
        message = f"the command met the login page, so do not trust its work; {advice}"
    elif result.timed_out:
        code, message = "timed_out", "the command timed out; raise its timeout_seconds"
    elif result.exit_code != 0:
        code, message = "command_failed", f"the command exited with code {result.exit_code}"
    else:
        return
    if tail := stderr[-2000:].decode(errors="replace").strip():
        # A guest must not send control sequences to the terminal that shows a traceback.
        shown = "".join(c if c.isprintable() or c in "\n\t" else "\ufffd" for c in tail)
        message += f"; its stderr ends:\n{shown}"
    error = CommandFailedError(message, code=code)
    error.result = result
    raise error
