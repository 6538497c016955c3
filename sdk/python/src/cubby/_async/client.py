"""The client."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable

from typing_extensions import Self, Unpack

from cubby._async.accounts import AsyncKeys, AsyncSecrets, AsyncTenants
from cubby._async.api import AsyncApi
from cubby._async.part import AsyncPart
from cubby._async.people import AsyncInteractiveLogins, AsyncTenantWebhook
from cubby._async.profiles import AsyncProfiles
from cubby._async.recordings import AsyncRecordings
from cubby._async.sandbox import AsyncSandbox, create_sandbox
from cubby._async.storage import AsyncSnapshots, AsyncVolumes
from cubby._async.templates import AsyncTemplates
from cubby._async.writes import AsyncApprovals, AsyncWriteRecords
from cubby._asyncio.batch import Task, run_batch
from cubby._asyncio.runtime import opens
from cubby._batch import Patience, check_batch
from cubby._call import Call
from cubby._results import Item, Outcome, Value
from cubby._settings import resolve
from cubby._termination import listening
from cubby.errors import InvalidRequestError, ServerBusyError
from cubby.types import (
    Approval,
    ConsoleLink,
    CreateOptions,
    Host,
    HostLoad,
    Key,
    Persisted,
    SandboxInfo,
)


class AsyncSandboxes(AsyncPart):
    """`cubby.sandboxes`."""

    @opens
    async def create(self, **options: Unpack[CreateOptions]) -> AsyncSandbox:
        """Create a sandbox, and return when it can run a command.

        An interruption leaves no sandbox.
        """
        return await create_sandbox(self._api, options)

    @opens
    async def get(self, sandbox_id: str) -> AsyncSandbox:
        """Return an existing sandbox. Leaving a block does not destroy it: only `destroy` does."""
        info = await self._api.json(SandboxInfo, Call("GET /v1/sandboxes/{id}", sandbox_id))
        return AsyncSandbox(self._api, info, owned=False)

    async def list(
        self, *, limit: int | None = None, after: str | None = None
    ) -> list[AsyncSandbox]:
        """List the tenant's sandboxes: all of them, or one page after an id.

        Blocks work as for `get`.
        """
        call = Call("GET /v1/sandboxes", query={"limit": limit, "after": after})
        found = await self._api.json(list[SandboxInfo], call)
        return [AsyncSandbox(self._api, info, owned=False) for info in found]


class AsyncCubby:
    """Calls one server with one API key. Many tasks can share it.

    `url`, `api_key` and `ca_file` default to CUBBY_API, CUBBY_API_KEY and CUBBY_API_CA, and then
    to this user's local server and its saved key.

    `retry_seconds` is how long to retry after a busy server or a dropped connection.
    `timeout_seconds` is how long the server may be silent beyond a call's own timeout. The server
    needs that time to wake a sandbox and renew its login.

    `on_held_write` receives each request that waits for a person's approval during a browser call.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        ca_file: str | os.PathLike[str] | None = None,
        retry_seconds: float = 30,
        timeout_seconds: float = 600,
        on_held_write: Callable[[Approval], object] | None = None,
    ) -> None:
        if not (retry_seconds >= 0 and 0 < timeout_seconds < 1e8):
            raise InvalidRequestError("retry_seconds must be 0 or more, and timeout_seconds over 0")
        settings = resolve(url, api_key, ca_file)
        self._api = AsyncApi(settings, retry_seconds, timeout_seconds, on_held_write)
        self._block = contextlib.ExitStack()
        self.sandboxes = AsyncSandboxes(self._api)
        self.snapshots = AsyncSnapshots(self._api)
        self.volumes = AsyncVolumes(self._api)
        self.templates = AsyncTemplates(self._api)
        self.profiles = AsyncProfiles(self._api)
        self.interactive_logins = AsyncInteractiveLogins(self._api)
        self.writes = AsyncWriteRecords(self._api)
        self.approvals = AsyncApprovals(self._api)
        self.webhook = AsyncTenantWebhook(self._api)
        self.recordings = AsyncRecordings(self._api)
        self.secrets = AsyncSecrets(self._api)
        self.keys = AsyncKeys(self._api)
        self.tenants = AsyncTenants(self._api)

    @property
    def url(self) -> str:
        return self._api.settings.url

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.url}>"

    async def __aenter__(self) -> Self:
        self._block.enter_context(listening())  # for the blocks of other threads
        return self

    async def __aexit__(self, *_: object) -> None:
        with self._block:
            await self.close()

    async def close(self) -> None:
        """Close the client's connections. Its sandboxes keep running."""
        await self._api.close()

    async def batch(
        self,
        items: Iterable[Item],
        task: Task[Item, Value],
        *,
        concurrency: int = 4,
        busy_seconds: float = 600,
        on_outcome: Callable[[Outcome[Item, Value]], object] | None = None,
        logs_out: bool = False,
        **options: Unpack[CreateOptions],
    ) -> list[Outcome[Item, Value]]:
        """Run `task(sandbox, item)` for each item, in a sandbox of its own.

        Return the items' outcomes in order. A failure does not stop the other items. `on_outcome`
        receives each outcome as it arrives. The batch waits for a busy server, until none of its
        tasks has run for `busy_seconds`. An interruption destroys all its sandboxes.

        A profile's login is checked when each task ends. A task fails with `LoggedOutError` if it
        lost the login or the check failed, unless `logs_out` says that it logs out on purpose.
        """
        check_batch(items, task, concurrency)
        report = on_outcome or (lambda _: None)
        patience = Patience(busy_seconds)
        with listening():
            return await run_batch(
                self._api, task, [*items], concurrency, patience, report, options, logs_out
            )

    async def persisted(self) -> list[Persisted]:
        """List everything of the tenant's that outlives a task."""
        return await self._api.json(list[Persisted], Call("GET /v1/persisted"))

    async def me(self) -> Key:
        """Return the record of this client's key."""
        return await self._api.json(Key, Call("GET /v1/me"))

    async def host(self) -> Host:
        return await self._api.json(Host, Call("GET /v1/host"))

    async def hosts(self) -> list[HostLoad]:
        """List each host, with the tenant's usage of it."""
        return await self._api.json(list[HostLoad], Call("GET /v1/hosts"))

    async def drain_host(self, name: str) -> None:
        """Start to move all sandboxes and volumes off a fleet's host. `hosts` shows the rest."""
        await self._api.fetch(Call("PUT /v1/hosts/{host}/drain", name))

    async def undrain_host(self, name: str) -> None:
        """Let a drained host take sandboxes again."""
        await self._api.delete(Call("DELETE /v1/hosts/{host}/drain", name))

    async def forget_host(self, name: str) -> None:
        """Remove a lost host from the fleet, with everything that it had not uploaded."""
        await self._api.delete(Call("DELETE /v1/hosts/{host}", name))

    async def console_link(self) -> ConsoleLink:
        """Return a link that signs one browser in to the console with this client's key."""
        return await self._api.json(ConsoleLink, Call("POST /v1/console-links"))

    async def health(self) -> None:
        """Return if the server is up, and raise if not. There is no retry."""
        await self._api.fetch(Call("GET /healthz"), retry_seconds=0)

    async def ready(self) -> bool:
        """Whether the server has prepared its browser template. A create waits for it anyway."""
        try:
            await self._api.fetch(Call("GET /readyz"), retry_seconds=0)
        except ServerBusyError:
            return False
        return True

    async def metrics(self) -> str:
        """Return the server's metrics in Prometheus's text format. This needs an admin key."""
        return (await self._api.fetch(Call("GET /metrics"))).decode()
