# Code generated from _async/client.py by tools/make_sync.py. DO NOT EDIT.
"""The client."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable

from typing_extensions import Self, Unpack

from cubby._sync.accounts import Keys, Secrets, Tenants
from cubby._sync.api import Api
from cubby._sync.part import Part
from cubby._sync.people import InteractiveLogins, TenantWebhook
from cubby._sync.profiles import Profiles
from cubby._sync.recordings import Recordings
from cubby._sync.sandbox import Sandbox, create_sandbox
from cubby._sync.storage import Snapshots, Volumes
from cubby._sync.templates import Templates
from cubby._sync.writes import Approvals, WriteRecords
from cubby._threads.batch import Task, run_batch
from cubby._threads.runtime import opens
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


class Sandboxes(Part):
    """`cubby.sandboxes`."""

    @opens
    def create(self, **options: Unpack[CreateOptions]) -> Sandbox:
        """Create a sandbox, and return when it can run a command.

        An interruption leaves no sandbox.
        """
        return create_sandbox(self._api, options)

    @opens
    def get(self, sandbox_id: str) -> Sandbox:
        """Return an existing sandbox. Leaving a block does not destroy it: only `destroy` does."""
        info = self._api.json(SandboxInfo, Call("GET /v1/sandboxes/{id}", sandbox_id))
        return Sandbox(self._api, info, owned=False)

    def list(
        self, *, limit: int | None = None, after: str | None = None
    ) -> list[Sandbox]:
        """List the tenant's sandboxes: all of them, or one page after an id.

        Blocks work as for `get`.
        """
        call = Call("GET /v1/sandboxes", query={"limit": limit, "after": after})
        found = self._api.json(list[SandboxInfo], call)
        return [Sandbox(self._api, info, owned=False) for info in found]


class Cubby:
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
        self._api = Api(settings, retry_seconds, timeout_seconds, on_held_write)
        self._block = contextlib.ExitStack()
        self.sandboxes = Sandboxes(self._api)
        self.snapshots = Snapshots(self._api)
        self.volumes = Volumes(self._api)
        self.templates = Templates(self._api)
        self.profiles = Profiles(self._api)
        self.interactive_logins = InteractiveLogins(self._api)
        self.writes = WriteRecords(self._api)
        self.approvals = Approvals(self._api)
        self.webhook = TenantWebhook(self._api)
        self.recordings = Recordings(self._api)
        self.secrets = Secrets(self._api)
        self.keys = Keys(self._api)
        self.tenants = Tenants(self._api)

    @property
    def url(self) -> str:
        return self._api.settings.url

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.url}>"

    def __enter__(self) -> Self:
        self._block.enter_context(listening())  # for the blocks of other threads
        return self

    def __exit__(self, *_: object) -> None:
        with self._block:
            self.close()

    def close(self) -> None:
        """Close the client's connections. Its sandboxes keep running."""
        self._api.close()

    def batch(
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
            return run_batch(
                self._api, task, [*items], concurrency, patience, report, options, logs_out
            )

    def persisted(self) -> list[Persisted]:
        """List everything of the tenant's that outlives a task."""
        return self._api.json(list[Persisted], Call("GET /v1/persisted"))

    def me(self) -> Key:
        """Return the record of this client's key."""
        return self._api.json(Key, Call("GET /v1/me"))

    def host(self) -> Host:
        return self._api.json(Host, Call("GET /v1/host"))

    def hosts(self) -> list[HostLoad]:
        """List each host, with the tenant's usage of it."""
        return self._api.json(list[HostLoad], Call("GET /v1/hosts"))

    def drain_host(self, name: str) -> None:
        """Start to move all sandboxes and volumes off a fleet's host. `hosts` shows the rest."""
        self._api.fetch(Call("PUT /v1/hosts/{host}/drain", name))

    def undrain_host(self, name: str) -> None:
        """Let a drained host take sandboxes again."""
        self._api.delete(Call("DELETE /v1/hosts/{host}/drain", name))

    def forget_host(self, name: str) -> None:
        """Remove a lost host from the fleet, with everything that it had not uploaded."""
        self._api.delete(Call("DELETE /v1/hosts/{host}", name))

    def console_link(self) -> ConsoleLink:
        """Return a link that signs one browser in to the console with this client's key."""
        return self._api.json(ConsoleLink, Call("POST /v1/console-links"))

    def health(self) -> None:
        """Return if the server is up, and raise if not. There is no retry."""
        self._api.fetch(Call("GET /healthz"), retry_seconds=0)

    def ready(self) -> bool:
        """Whether the server has prepared its browser template. A create waits for it anyway."""
        try:
            self._api.fetch(Call("GET /readyz"), retry_seconds=0)
        except ServerBusyError:
            return False
        return True

    def metrics(self) -> str:
        """Return the server's metrics in Prometheus's text format. This needs an admin key."""
        return (self._api.fetch(Call("GET /metrics"))).decode()
