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
from cubby._asyncio.batch import Task, run_batch
from cubby._asyncio.runtime import opens
from cubby._batch import Patience, check_batch
from cubby._call import Call
from cubby._results import Item, Outcome, Value
from cubby._settings import resolve
from cubby._termination import listening
from cubby.errors import InvalidRequestError, ServerBusyError
from cubby.types import ConsoleLink, CreateOptions, Host, HostLoad, Key, Persisted, SandboxInfo


class AsyncSandboxes(AsyncPart):
    """`cubby.sandboxes`."""

    @opens
    async def create(self, **options: Unpack[CreateOptions]) -> AsyncSandbox:
        """Return when it can run a command. If this is interrupted, no sandbox is left."""
        return await create_sandbox(self._api, options)

    @opens
    async def get(self, sandbox_id: str) -> AsyncSandbox:
        """Return one that exists. Only its `destroy` destroys it, and no block does."""
        info = await self._api.json(SandboxInfo, Call("GET /v1/sandboxes/{id}", sandbox_id))
        return AsyncSandbox(self._api, info, owned=False)

    async def list(
        self, *, limit: int | None = None, after: str | None = None
    ) -> list[AsyncSandbox]:
        """Return the tenant's, as `get` would: all, or a page that begins after an id."""
        call = Call("GET /v1/sandboxes", query={"limit": limit, "after": after})
        found = await self._api.json(list[SandboxInfo], call)
        return [AsyncSandbox(self._api, info, owned=False) for info in found]


class AsyncCubby:
    """Calls one server with one API key. Many tasks can share it.

    `url`, `api_key` and `ca_file` default to CUBBY_API, CUBBY_API_KEY and CUBBY_API_CA, and then
    to this user's local server and its saved key.

    `retry_seconds` is how long a busy server or a dropped connection is tried again.
    `timeout_seconds` is how long the server may be silent past a call's own timeout, which it
    needs to wake a sandbox and renew its login.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        ca_file: str | os.PathLike[str] | None = None,
        retry_seconds: float = 30,
        timeout_seconds: float = 600,
    ) -> None:
        if not (retry_seconds >= 0 and 0 < timeout_seconds < 1e8):
            raise InvalidRequestError("retry_seconds must be 0 or more, and timeout_seconds over 0")
        self._api = AsyncApi(resolve(url, api_key, ca_file), retry_seconds, timeout_seconds)
        self._block = contextlib.ExitStack()
        self.sandboxes = AsyncSandboxes(self._api)
        self.snapshots = AsyncSnapshots(self._api)
        self.volumes = AsyncVolumes(self._api)
        self.templates = AsyncTemplates(self._api)
        self.profiles = AsyncProfiles(self._api)
        self.interactive_logins = AsyncInteractiveLogins(self._api)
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
        """Close its connections. Sandboxes live on."""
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

        Return an outcome for each, in order: a failure does not stop the rest. `on_outcome` gets
        each as it comes. A busy server is waited out, until nothing of the batch has run for
        `busy_seconds`. An interruption destroys all its sandboxes.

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
        """Return all that outlives a task."""
        return await self._api.json(list[Persisted], Call("GET /v1/persisted"))

    async def me(self) -> Key:
        """Return the record of this client's key."""
        return await self._api.json(Key, Call("GET /v1/me"))

    async def host(self) -> Host:
        return await self._api.json(Host, Call("GET /v1/host"))

    async def hosts(self) -> list[HostLoad]:
        """Return each host, with what the tenant has on it."""
        return await self._api.json(list[HostLoad], Call("GET /v1/hosts"))

    async def drain_host(self, name: str) -> None:
        """Begin to move all off one of a fleet's hosts. `hosts` says what is left."""
        await self._api.fetch(Call("PUT /v1/hosts/{host}/drain", name))

    async def undrain_host(self, name: str) -> None:
        """Let it take sandboxes again."""
        await self._api.delete(Call("DELETE /v1/hosts/{host}/drain", name))

    async def forget_host(self, name: str) -> None:
        """Forget one that is lost, and all that it had not uploaded."""
        await self._api.delete(Call("DELETE /v1/hosts/{host}", name))

    async def console_link(self) -> ConsoleLink:
        """Return a link that signs one browser in to the console with this client's key."""
        return await self._api.json(ConsoleLink, Call("POST /v1/console-links"))

    async def health(self) -> None:
        """Return if the server is up, and raise if not. It tries once."""
        await self._api.fetch(Call("GET /healthz"), retry_seconds=0)

    async def ready(self) -> bool:
        """Whether it has prepared its browser template. A create waits for that by itself."""
        try:
            await self._api.fetch(Call("GET /readyz"), retry_seconds=0)
        except ServerBusyError:
            return False
        return True

    async def metrics(self) -> str:
        """Return Prometheus's text format. This needs an admin key."""
        return (await self._api.fetch(Call("GET /metrics"))).decode()
