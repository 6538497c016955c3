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
from cubby._threads.batch import Task, run_batch
from cubby._threads.runtime import opens
from cubby._batch import Patience, check_batch
from cubby._call import Call
from cubby._results import Item, Outcome, Value
from cubby._settings import resolve
from cubby._termination import listening
from cubby.errors import InvalidRequestError, ServerBusyError
from cubby.types import ConsoleLink, CreateOptions, Host, HostLoad, Key, Persisted, SandboxInfo


class Sandboxes(Part):
    """`cubby.sandboxes`."""

    @opens
    def create(self, **options: Unpack[CreateOptions]) -> Sandbox:
        """Return when it can run a command. If this is interrupted, no sandbox is left."""
        return create_sandbox(self._api, options)

    @opens
    def get(self, sandbox_id: str) -> Sandbox:
        """Return one that exists. Only its `destroy` destroys it, and no block does."""
        info = self._api.json(SandboxInfo, Call("GET /v1/sandboxes/{id}", sandbox_id))
        return Sandbox(self._api, info, owned=False)

    def list(
        self, *, limit: int | None = None, after: str | None = None
    ) -> list[Sandbox]:
        """Return the tenant's, as `get` would: all, or a page that begins after an id."""
        call = Call("GET /v1/sandboxes", query={"limit": limit, "after": after})
        found = self._api.json(list[SandboxInfo], call)
        return [Sandbox(self._api, info, owned=False) for info in found]


class Cubby:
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
        self._api = Api(resolve(url, api_key, ca_file), retry_seconds, timeout_seconds)
        self._block = contextlib.ExitStack()
        self.sandboxes = Sandboxes(self._api)
        self.snapshots = Snapshots(self._api)
        self.volumes = Volumes(self._api)
        self.templates = Templates(self._api)
        self.profiles = Profiles(self._api)
        self.interactive_logins = InteractiveLogins(self._api)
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
        """Close its connections. Sandboxes live on."""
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
            return run_batch(
                self._api, task, [*items], concurrency, patience, report, options, logs_out
            )

    def persisted(self) -> list[Persisted]:
        """Return all that outlives a task."""
        return self._api.json(list[Persisted], Call("GET /v1/persisted"))

    def me(self) -> Key:
        """Return the record of this client's key."""
        return self._api.json(Key, Call("GET /v1/me"))

    def host(self) -> Host:
        return self._api.json(Host, Call("GET /v1/host"))

    def hosts(self) -> list[HostLoad]:
        """Return each host, with what the tenant has on it."""
        return self._api.json(list[HostLoad], Call("GET /v1/hosts"))

    def drain_host(self, name: str) -> None:
        """Begin to move all off one of a fleet's hosts. `hosts` says what is left."""
        self._api.fetch(Call("PUT /v1/hosts/{host}/drain", name))

    def undrain_host(self, name: str) -> None:
        """Let it take sandboxes again."""
        self._api.delete(Call("DELETE /v1/hosts/{host}/drain", name))

    def forget_host(self, name: str) -> None:
        """Forget one that is lost, and all that it had not uploaded."""
        self._api.delete(Call("DELETE /v1/hosts/{host}", name))

    def console_link(self) -> ConsoleLink:
        """Return a link that signs one browser in to the console with this client's key."""
        return self._api.json(ConsoleLink, Call("POST /v1/console-links"))

    def health(self) -> None:
        """Return if the server is up, and raise if not. It tries once."""
        self._api.fetch(Call("GET /healthz"), retry_seconds=0)

    def ready(self) -> bool:
        """Whether it has prepared its browser template. A create waits for that by itself."""
        try:
            self._api.fetch(Call("GET /readyz"), retry_seconds=0)
        except ServerBusyError:
            return False
        return True

    def metrics(self) -> str:
        """Return Prometheus's text format. This needs an admin key."""
        return (self._api.fetch(Call("GET /metrics"))).decode()
