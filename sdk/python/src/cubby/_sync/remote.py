# Code generated from _async/remote.py by tools/make_sync.py. DO NOT EDIT.
"""What a sandbox's browser has downloaded, its cookies, and its ports."""

from __future__ import annotations

import contextlib
from collections.abc import Generator
from typing import TYPE_CHECKING, Any, TypeAlias

from cubby._sync.part import SandboxPart
from cubby._sync.sockets import Connection, upgrade
from cubby._sync.transfer import Upload, Destination, save
from cubby._threads.runtime import Source, opens
from cubby._call import LONG, Call
from cubby.types import CookieImport, DownloadInfo, Port

if TYPE_CHECKING:
    from playwright.sync_api import Download

DownloadRef: TypeAlias = "str | DownloadInfo | Download"


class Downloads(SandboxPart):
    """`sandbox.downloads`. Each call waits for its download to end.

    A download is an item of `list`, Playwright's Download, an id or a name. A name selects the
    newest download of that name.
    """

    def save(self, download: DownloadRef, to: Destination) -> int:
        """Copy a download to a local path, atomically, or to an open file. Return its size."""
        return save(self.stream(download), to)

    def stream(self, download: DownloadRef) -> Generator[bytes, None, None]:
        """Stream a download of any size."""
        with contextlib.closing(self._api.stream(self._read_call(download))) as pieces:
            for piece in pieces:
                yield piece

    def read(self, download: DownloadRef) -> bytes:
        """Return a download of up to 256 MiB."""
        return self._api.fetch(self._read_call(download))

    def list(self) -> list[DownloadInfo]:
        """List the downloads, oldest first."""
        call = Call("GET /v1/sandboxes/{id}/browser/downloads", self._id)
        return self._api.json(list[DownloadInfo], call)

    def _read_call(self, download: DownloadRef) -> Call:
        if isinstance(download, DownloadInfo):
            download = download.id
        elif not isinstance(download, str):
            download = (download.path()).name
        route = "GET /v1/sandboxes/{id}/browser/downloads/{download}"
        return Call(route, self._id, download, seconds=LONG)


class Cookies(SandboxPart):
    """`sandbox.cookies`."""

    def load(self, content: Source, *, url: str | None = None) -> CookieImport:
        """Add cookies in any known format: text, bytes, or a file's `Path`.

        Only cookies that name no site, as in a bare Cookie header, need `url`.
        """
        call = Call("PUT /v1/sandboxes/{id}/cookies", self._id, query={"url": url})
        return self._api.json(CookieImport, call, Upload(content))

    def export(self) -> dict[str, Any]:
        """Return the login as Playwright's storageState."""
        call = Call("GET /v1/sandboxes/{id}/cookies", self._id)
        return self._api.json(dict[str, Any], call)


class Ports(SandboxPart):
    """`sandbox.ports`."""

    def get(self, port: int) -> Port:
        """Return a port with its `proxy_url`, whether or not anything listens on it yet."""
        call = Call("GET /v1/sandboxes/{id}/ports/{port}", self._id, port)
        return self._api.json(Port, call)

    @opens
    def connect(self, port: int) -> Connection:
        """Open a TCP connection, for any protocol. Ending either direction ends both."""
        call = Call("GET /v1/sandboxes/{id}/tunnel/{port}", self._id, port)
        return Connection(self._api, call, upgrade(self._api, call))

    def list(self) -> list[Port]:
        """List the ports on which something listens."""
        return self._api.json(list[Port], Call("GET /v1/sandboxes/{id}/ports", self._id))
