"""What a sandbox's browser has downloaded, its cookies, and its ports."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING, Any, TypeAlias

from cubby._async.part import AsyncSandboxPart
from cubby._async.sockets import AsyncConnection, upgrade
from cubby._async.transfer import AsyncUpload, Destination, save
from cubby._asyncio.runtime import Source, opens
from cubby._call import LONG, Call
from cubby.types import CookieImport, DownloadInfo, Port

if TYPE_CHECKING:
    from playwright.async_api import Download

DownloadRef: TypeAlias = "str | DownloadInfo | Download"


class AsyncDownloads(AsyncSandboxPart):
    """`sandbox.downloads`. Each call waits for its download to end.

    A download is an item of `list`, Playwright's Download, an id or a name. A name selects the
    newest download of that name.
    """

    async def save(self, download: DownloadRef, to: Destination) -> int:
        """Copy a download to a local path, atomically, or to an open file. Return its size."""
        return await save(self.stream(download), to)

    async def stream(self, download: DownloadRef) -> AsyncGenerator[bytes, None]:
        """Stream a download of any size."""
        async with contextlib.aclosing(self._api.stream(await self._read_call(download))) as pieces:
            async for piece in pieces:
                yield piece

    async def read(self, download: DownloadRef) -> bytes:
        """Return a download of up to 256 MiB."""
        return await self._api.fetch(await self._read_call(download))

    async def list(self) -> list[DownloadInfo]:
        """List the downloads, oldest first."""
        call = Call("GET /v1/sandboxes/{id}/browser/downloads", self._id)
        return await self._api.json(list[DownloadInfo], call)

    async def _read_call(self, download: DownloadRef) -> Call:
        if isinstance(download, DownloadInfo):
            download = download.id
        elif not isinstance(download, str):
            download = (await download.path()).name
        route = "GET /v1/sandboxes/{id}/browser/downloads/{download}"
        return Call(route, self._id, download, seconds=LONG)


class AsyncCookies(AsyncSandboxPart):
    """`sandbox.cookies`."""

    async def load(self, content: Source, *, url: str | None = None) -> CookieImport:
        """Add cookies in any known format: text, bytes, or a file's `Path`.

        Only cookies that name no site, as in a bare Cookie header, need `url`.
        """
        call = Call("PUT /v1/sandboxes/{id}/cookies", self._id, query={"url": url})
        return await self._api.json(CookieImport, call, AsyncUpload(content))

    async def export(self) -> dict[str, Any]:
        """Return the login as Playwright's storageState."""
        call = Call("GET /v1/sandboxes/{id}/cookies", self._id)
        return await self._api.json(dict[str, Any], call)


class AsyncPorts(AsyncSandboxPart):
    """`sandbox.ports`."""

    async def get(self, port: int) -> Port:
        """Return a port with its `proxy_url`, whether or not anything listens on it yet."""
        call = Call("GET /v1/sandboxes/{id}/ports/{port}", self._id, port)
        return await self._api.json(Port, call)

    @opens
    async def connect(self, port: int) -> AsyncConnection:
        """Open a TCP connection, for any protocol. Ending either direction ends both."""
        call = Call("GET /v1/sandboxes/{id}/tunnel/{port}", self._id, port)
        return AsyncConnection(self._api, call, await upgrade(self._api, call))

    async def list(self) -> list[Port]:
        """List the ports on which something listens."""
        return await self._api.json(list[Port], Call("GET /v1/sandboxes/{id}/ports", self._id))
