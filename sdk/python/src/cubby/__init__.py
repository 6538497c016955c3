"""The client of Cubby, a server that gives each browser-agent task a disposable microVM.

    with Cubby() as cubby, cubby.sandboxes.create(profile="shop") as sandbox:
        print(sandbox.browser.markdown().text)

The API's own results and options are in `cubby.types`.
"""

from cubby import types
from cubby._async.client import AsyncCubby
from cubby._async.output import AsyncOutput
from cubby._async.sandbox import AsyncForks, AsyncSandbox
from cubby._async.sockets import AsyncConnection, AsyncTerminal
from cubby._results import Chunk, ExecResult, Outcome
from cubby._sync.client import Cubby
from cubby._sync.output import Output
from cubby._sync.sandbox import Forks, Sandbox
from cubby._sync.sockets import Connection, Terminal
from cubby.errors import (
    AuthenticationError,
    CommandFailedError,
    ConflictError,
    CubbyError,
    InvalidRequestError,
    LoggedOutError,
    LoginRequiredError,
    NotFoundError,
    OutcomeUnknownError,
    RequestTimeoutError,
    SandboxGoneError,
    ServerBusyError,
    ServerError,
    ServerUnreachableError,
    StreamCutError,
)

__all__ = [
    "AsyncConnection",
    "AsyncCubby",
    "AsyncForks",
    "AsyncOutput",
    "AsyncSandbox",
    "AsyncTerminal",
    "AuthenticationError",
    "Chunk",
    "CommandFailedError",
    "ConflictError",
    "Connection",
    "Cubby",
    "CubbyError",
    "ExecResult",
    "Forks",
    "InvalidRequestError",
    "LoggedOutError",
    "LoginRequiredError",
    "NotFoundError",
    "Outcome",
    "OutcomeUnknownError",
    "Output",
    "RequestTimeoutError",
    "Sandbox",
    "SandboxGoneError",
    "ServerBusyError",
    "ServerError",
    "ServerUnreachableError",
    "StreamCutError",
    "Terminal",
    "types",
]
