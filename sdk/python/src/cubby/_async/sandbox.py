"""One sandbox, and a tree of forks."""

from __future__ import annotations

import contextlib
import logging
import os
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typing_extensions import Self, Unpack

from cubby._async import pages
from cubby._async.api import AsyncApi
from cubby._async.browser import AsyncBrowser
from cubby._async.commands import AsyncCommands, command_body
from cubby._async.files import AsyncFiles
from cubby._async.held import list_held
from cubby._async.output import AsyncOutput, AsyncReader
from cubby._async.remote import AsyncCookies, AsyncDownloads, AsyncPorts
from cubby._async.sockets import AsyncTerminal, upgrade
from cubby._async.writes import AsyncWriteRecords
from cubby._asyncio.runtime import finish, opens
from cubby._call import LONG, Call
from cubby._decode import decode
from cubby._results import ExecResult, require_success
from cubby._termination import on_termination
from cubby.errors import ConflictError, CubbyError, SandboxGoneError
from cubby.types import (
    Approval,
    CreateOptions,
    Egress,
    ExecOptions,
    Fork,
    ForkOptions,
    ForkTree,
    HibernateOptions,
    Lifecycle,
    LifecycleChange,
    LiveLink,
    LiveLinkOptions,
    LoginCheck,
    Network,
    PromoteOptions,
    Promotion,
    ProxySettings,
    Recording,
    ResetOptions,
    SandboxEvent,
    SandboxInfo,
    Snapshot,
    SnapshotOptions,
    Write,
    Writes,
)

if TYPE_CHECKING:
    from playwright.async_api import Locator, Page, Playwright

_COMMAND_SECONDS = 300
_log = logging.getLogger("cubby")


async def create_sandbox(
    api: AsyncApi, options: CreateOptions, key: str | None = None, *, logs_out: bool = False
) -> AsyncSandbox:
    call = Call("POST /v1/sandboxes", body=options, seconds=LONG, key=key)
    return AsyncSandbox(api, await api.json(SandboxInfo, call), owned=True, logs_out=logs_out)


class AsyncSandbox:
    """One sandbox. If it came from a create or a fork, leaving its block destroys it."""

    def __init__(
        self, api: AsyncApi, info: SandboxInfo, *, owned: bool, logs_out: bool = False
    ) -> None:
        self._api, self._owned, self._logs_out = api, owned, logs_out
        self._block = contextlib.ExitStack()
        self.id = info.id
        self.info = info
        """The sandbox as the server last described it. `refresh` updates this."""
        self.commands = AsyncCommands(api, self.id, logs_out=logs_out)
        self.files = AsyncFiles(api, self.id)
        self.browser = AsyncBrowser(api, self.id)
        self.downloads = AsyncDownloads(api, self.id)
        self.cookies = AsyncCookies(api, self.id)
        self.ports = AsyncPorts(api, self.id)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    async def __aenter__(self) -> Self:
        if self._owned:
            self._block.enter_context(on_termination(self._api.settings, self._destroying()))
        return self

    async def __aexit__(self, kind: object, failure: BaseException | None, trace: object) -> None:
        try:
            if self._owned:
                await finish(self.destroy)
        except CubbyError as error:
            if failure is None:
                raise
            _log.warning("sandbox %s is left to its TTL: %s", self.id, error)
        finally:
            self._block.close()

    async def destroy(self) -> None:
        """Destroy the sandbox. It is not an error if the sandbox has already gone."""
        with contextlib.suppress(SandboxGoneError):
            await self._api.delete(self._destroying())
        self._owned = False

    async def refresh(self) -> SandboxInfo:
        """Update `info`. This does not reset the idle timer, and does not wake the sandbox."""
        return await self._update(Call("GET /v1/sandboxes/{id}", self.id))

    async def exec(
        self,
        cmd: str,
        *,
        stdin: bytes | str = b"",
        check: bool = False,
        **options: Unpack[ExecOptions],
    ) -> ExecResult:
        """Run a shell command, and return the first 8 MiB of each of its streams.

        With `check`, raise `CommandFailedError` if it exits non-zero, times out or is logged out.
        """
        call = self._command("POST /v1/sandboxes/{id}/exec", cmd, stdin, options)
        result = await self._api.json(ExecResult, call)
        if check:
            require_success(result, result.stderr, logs_out=self._logs_out)
        return result

    @opens
    async def stream(
        self,
        cmd: str,
        *,
        stdin: bytes | str = b"",
        check: bool = False,
        **options: Unpack[ExecOptions],
    ) -> AsyncOutput:
        """Like `exec`, but stream all the output. Closing the stream early kills the command."""
        call = self._command("POST /v1/sandboxes/{id}/exec/stream", cmd, stdin, options)
        reader = AsyncReader(self._api, self.id, start=call, check=check, logs_out=self._logs_out)
        return await reader.open()

    @opens
    async def terminal(
        self, cmd: str | None = None, *, rows: int = 24, cols: int = 80, term: str | None = None
    ) -> AsyncTerminal:
        """Run a command, or a login shell, on a terminal. Closing the terminal kills it."""
        call = Call(
            "GET /v1/sandboxes/{id}/terminal",
            self.id,
            query={"cmd": cmd, "rows": rows, "cols": cols, "term": term},
            once=True,
        )
        return AsyncTerminal(self._api, call, await upgrade(self._api, call))

    @property
    def cdp_url(self) -> str:
        """The WebSocket URL of the browser. It carries a token, so keep it out of logs."""
        if not self.info.cdp_url:
            raise ConflictError(f"sandbox {self.id} has no browser; use a template that has one")
        return self.info.cdp_url

    @property
    def live_url(self) -> str:
        """The URL of the live view. It is valid for an hour from the last `refresh`."""
        return self.info.live_url

    @contextlib.asynccontextmanager
    async def page(self, playwright: Playwright | None = None) -> AsyncIterator[Page]:
        """Yield the current tab as a Playwright page. The tab stays open after the block.

        A program that has already started Playwright passes its instance as `playwright`.
        """
        # These calls wake the sandbox, and raise typed errors, which a WebSocket cannot.
        current = [tab.id for tab in await self.browser.tabs() if tab.current]
        await self.refresh()
        async with pages.connected(self.cdp_url, playwright) as browser:
            yield await pages.open_tab(browser, current[0] if current else None)

    async def set_input_files(self, locator: Locator, *local: str | os.PathLike[str]) -> None:
        """Give local files of any size to a file input of `page()`."""
        paths = [f"/workspace/.uploads/{secrets.token_hex(8)}/{Path(one).name}" for one in local]
        for one, path in zip(local, paths, strict=True):
            await self.files.upload(one, path)
        await pages.set_input_files(locator, paths)

    async def live_link(self, **options: Unpack[LiveLinkOptions]) -> LiveLink:
        """Return a link at which a person can watch and, unless it is view-only, take over."""
        call = Call("POST /v1/sandboxes/{id}/live-links", self.id, body=options)
        return await self._api.json(LiveLink, call)

    async def thumbnail(self) -> bytes | None:
        """Return a small JPEG, unless the sandbox is hibernated or has no page.

        This does not reset the idle timer.
        """
        return await self._api.fetch(Call("GET /v1/sandboxes/{id}/thumbnail", self.id)) or None

    async def record(self) -> Recording:
        """Start to record the sandbox, or return the recording that is already in progress."""
        return await self._api.json(Recording, Call("POST /v1/sandboxes/{id}/recordings", self.id))

    async def revoke_tokens(self) -> SandboxInfo:
        """Revoke the tokens of `cdp_url`, live links and proxy URLs, and cut their connections."""
        return await self._update(Call("POST /v1/sandboxes/{id}/revoke-tokens", self.id))

    async def snapshot(self, **options: Unpack[SnapshotOptions]) -> Snapshot:
        """Save the sandbox's memory and disk. The sandbox keeps running."""
        call = Call("POST /v1/sandboxes/{id}/snapshots", self.id, body=options, seconds=LONG)
        return await self._api.json(Snapshot, call)

    @opens
    async def fork(self, **options: Unpack[ForkOptions]) -> AsyncSandbox:
        """Copy the sandbox as it is now."""
        call = Call("POST /v1/sandboxes/{id}/fork", self.id, body=options, seconds=LONG)
        return AsyncSandbox(self._api, (await self._api.json(Fork, call)).sandbox, owned=True)

    @opens
    async def fork_tree(self, count: int, **options: Unpack[ForkOptions]) -> AsyncForks:
        """Create several forks from one snapshot of the sandbox."""
        body = {**options, "count": count}
        call = Call("POST /v1/sandboxes/{id}/fork-tree", self.id, body=body, seconds=LONG)
        return AsyncForks(self._api, await self._api.json(ForkTree, call))

    async def promote(self, **options: Unpack[PromoteOptions]) -> Promotion:
        """Keep this fork of a tree, and destroy its siblings."""
        call = Call("POST /v1/sandboxes/{id}/promote", self.id, body=options)
        return await self._api.json(Promotion, call)

    async def pause(self) -> None:
        """Stop the sandbox's processors. It takes no calls until it is resumed."""
        await self._api.fetch(Call("POST /v1/sandboxes/{id}/pause", self.id))

    async def resume(self) -> None:
        await self._api.fetch(Call("POST /v1/sandboxes/{id}/resume", self.id))

    async def hibernate(self, **options: Unpack[HibernateOptions]) -> SandboxInfo:
        """Save the sandbox and stop its machine. Any use wakes it."""
        route = "POST /v1/sandboxes/{id}/hibernate"
        return await self._update(Call(route, self.id, body=options, seconds=LONG))

    async def wake(self, *, skip_login: bool = False, host: str | None = None) -> SandboxInfo:
        """Wake the sandbox. With `skip_login`, its files can be read even if it is logged out."""
        route = "POST /v1/sandboxes/{id}/wake"
        call = Call(route, self.id, query={"skip_login": skip_login, "host": host}, seconds=LONG)
        return await self._update(call)

    async def check_login(self) -> LoginCheck:
        """Ask the site whether the sandbox is still logged in, and renew its login if not.

        Call it when a task ends. Do not trust the task's work if `logged_out` is set, or if this
        raises.
        """
        call = Call("POST /v1/sandboxes/{id}/check-login", self.id, seconds=LONG)
        return await self._api.json(LoginCheck, call)

    async def reset(self, **options: Unpack[ResetOptions]) -> SandboxInfo:
        """Drop the memory and disk, and return to an earlier state: by default, the first."""
        route = "POST /v1/sandboxes/{id}/reset"
        return await self._update(Call(route, self.id, body=options, seconds=LONG))

    async def lifecycle(self) -> Lifecycle:
        return await self._api.json(Lifecycle, Call("GET /v1/sandboxes/{id}/lifecycle", self.id))

    async def set_lifecycle(self, **changes: Unpack[LifecycleChange]) -> Lifecycle:
        call = Call("PATCH /v1/sandboxes/{id}/lifecycle", self.id, body=changes)
        return await self._api.json(Lifecycle, call)

    async def events(self) -> list[SandboxEvent]:
        """List the sandbox's events. Like `egress`, they can be read for a day after its end."""
        return await self._api.json(
            list[SandboxEvent], Call("GET /v1/sandboxes/{id}/events", self.id)
        )

    async def follow_events(self) -> AsyncGenerator[SandboxEvent, None]:
        """Yield the sandbox's events, past and new, until the sandbox ends."""
        call = Call("GET /v1/sandboxes/{id}/events", self.id, query={"follow": True})
        response = await self._api.open(call)
        async with contextlib.aclosing(self._api.events(call, response)) as events:
            async for event in events:
                if event.name == "done":
                    return
                if event.name == "event":
                    yield decode(SandboxEvent, event.data)

    async def set_network(self, **network: Unpack[Network]) -> Network:
        """Replace the sandbox's network policy, for open connections too."""
        call = Call("PUT /v1/sandboxes/{id}/network", self.id, body=network)
        return await self._api.json(Network, call)

    async def set_proxy(self, proxy: str | ProxySettings | None) -> SandboxInfo:
        """Replace the sandbox's proxy, or with None remove it."""
        body = proxy if isinstance(proxy, dict) else {"server": "none" if proxy is None else proxy}
        return await self._update(Call("PUT /v1/sandboxes/{id}/proxy", self.id, body=body))

    async def egress(self) -> list[Egress]:
        """List what the sandbox tried to reach, with the gateway's verdicts."""
        return await self._api.json(list[Egress], Call("GET /v1/sandboxes/{id}/egress", self.id))

    async def suggest_network(self) -> Network:
        """Return a policy that allows just what the sandbox has connected to."""
        call = Call("GET /v1/sandboxes/{id}/egress/suggestion", self.id)
        return await self._api.json(Network, call)

    async def writes(self, *, after: int | None = None, limit: int | None = None) -> list[Write]:
        """List the sandbox's writes, sent and refused. They are recorded only if it has rules."""
        return await AsyncWriteRecords(self._api).list(self.id, after=after, limit=limit)

    async def suggest_writes(self) -> Writes:
        """Return the rules that allow just the writes that the sandbox has made."""
        return await AsyncWriteRecords(self._api).suggest(self.id)

    async def approvals(self) -> list[Approval]:
        """List the sandbox's requests that wait for a person. An agent's key may call this."""
        return await list_held(self._api, self.id)

    def _destroying(self) -> Call:
        return Call("DELETE /v1/sandboxes/{id}", self.id)

    def _command(self, route: str, cmd: str, stdin: bytes | str, options: ExecOptions) -> Call:
        seconds = options.get("timeout_seconds") or _COMMAND_SECONDS
        return Call(route, self.id, body=command_body(cmd, stdin, options), seconds=seconds)

    async def _update(self, call: Call) -> SandboxInfo:
        self.info = await self._api.json(SandboxInfo, call)
        return self.info


class AsyncForks:
    """The forks of one snapshot. Leaving the block, in any way, destroys them all."""

    def __init__(self, api: AsyncApi, tree: ForkTree) -> None:
        self.tree_id, self.snapshot_id = tree.tree_id, tree.snapshot_id
        self.sandboxes = [AsyncSandbox(api, child, owned=True) for child in tree.children]
        self.errors = tree.errors
        """The forks that did not start."""

    def __iter__(self) -> Iterator[AsyncSandbox]:
        return iter(self.sandboxes)

    def __len__(self) -> int:
        return len(self.sandboxes)

    async def __aenter__(self) -> Self:
        self._block = contextlib.AsyncExitStack()
        for sandbox in self.sandboxes:
            await self._block.enter_async_context(sandbox)
        return self

    async def __aexit__(self, *failure: Any) -> None:
        await self._block.__aexit__(*failure)
