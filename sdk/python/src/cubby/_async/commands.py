"""Commands that outlive a call."""

from __future__ import annotations

import base64

from typing_extensions import Unpack

from cubby._async.api import AsyncApi
from cubby._async.output import AsyncOutput, AsyncReader
from cubby._async.part import AsyncSandboxPart
from cubby._asyncio.runtime import opens
from cubby._call import Call
from cubby.errors import InvalidRequestError
from cubby.types import Command, ExecOptions, Exit


def command_body(cmd: str, stdin: bytes | str, options: ExecOptions) -> dict[str, object]:
    if not isinstance(cmd, str):
        raise InvalidRequestError("a command is one string; shlex.join() makes that of a list")
    if not isinstance(stdin, str | bytes | bytearray | memoryview):
        raise InvalidRequestError("stdin is bytes or a str; for a file, use files.write() first")
    encoded = base64.b64encode(stdin.encode() if isinstance(stdin, str) else stdin).decode()
    return {**options, "cmd": cmd, "stdin": encoded, "encoding": "base64"}


class AsyncCommands(AsyncSandboxPart):
    """`sandbox.commands`."""

    def __init__(self, api: AsyncApi, sandbox_id: str, *, logs_out: bool) -> None:
        super().__init__(api, sandbox_id)
        self._logs_out = logs_out

    async def start(
        self, cmd: str, *, stdin: bytes | str = b"", **options: Unpack[ExecOptions]
    ) -> Command:
        """Start a command in the background, with no timeout by default."""
        body = command_body(cmd, stdin, options)
        call = Call("POST /v1/sandboxes/{id}/commands", self._id, body=body)
        return await self._api.json(Command, call)

    async def get(self, command_id: str) -> Command:
        call = Call("GET /v1/sandboxes/{id}/commands/{command}", self._id, command_id)
        return await self._api.json(Command, call)

    async def kill(self, command_id: str) -> None:
        """Kill a command and every process that it started."""
        call = Call("DELETE /v1/sandboxes/{id}/commands/{command}", self._id, command_id)
        await self._api.fetch(call)

    @opens
    async def output(self, command_id: str, *, offset: int = 0, follow: bool = True) -> AsyncOutput:
        """Read a command's output until it exits. Without `follow`, read only the output so far."""
        reader = AsyncReader(
            self._api, self._id, command_id=command_id, offset=offset, follow=follow
        )
        return await reader.open()

    async def wait(self, command_id: str, *, check: bool = False) -> Exit:
        """Wait for a command, and return how it ended. `check` is as for `exec`."""
        reader = AsyncReader(
            self._api, self._id, command_id=command_id, check=check, logs_out=self._logs_out
        )
        async with await reader.open() as output:
            return await output.wait()

    async def list(self) -> list[Command]:
        """List the running and recent commands, however they were started."""
        call = Call("GET /v1/sandboxes/{id}/commands", self._id)
        return await self._api.json(list[Command], call)
