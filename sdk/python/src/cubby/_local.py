"""Finds the server of this user's data folder, by the rules of the command line.

A server is alive if it holds a lock on a file there, which the kernel drops when it dies.
"""

from __future__ import annotations

import hashlib
import io
import json
import os
import struct
import sys
from dataclasses import dataclass
from pathlib import Path

# A server locks this byte of server.lock after it has removed the previous server's announcement.
_SWEPT_BYTE = 1
# Clients take a shared lock on this byte of users.lock, so that an on-demand server does not exit.
_USE_BYTE = 0
_FLOCK = struct.Struct("hhqqi4x")


@dataclass(frozen=True)
class LocalServer:
    data_dir: Path
    url: str
    cert_file: str | None
    on_demand: bool

    def is_running(self) -> bool:
        now = announced(self.data_dir)
        return now is not None and now.url == self.url

    def saved_key(self) -> str:
        digest = hashlib.sha256(os.fsencode(os.path.realpath(self.data_dir))).hexdigest()
        config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        try:
            return Path(config, "cubby", "api-keys", digest[:24]).read_text().strip()
        except OSError:
            return ""

    def hold(self) -> io.FileIO | None:
        """Prevent an on-demand server from exiting, until the returned file is closed."""
        if not self.on_demand:
            return None
        try:
            file = io.FileIO(self.data_dir / "users.lock")
        except OSError:
            return None
        _lock(file, _USE_BYTE, take=True)
        return file


def data_dir() -> Path:
    if named := os.environ.get("CUBBY_DATA_DIR"):
        return Path(os.path.abspath(named))
    base = os.environ.get("XDG_DATA_HOME", "")
    return Path(base if os.path.isabs(base) else os.path.expanduser("~/.local/share"), "cubby")


def announced(folder: Path) -> LocalServer | None:
    try:
        with io.FileIO(folder / "server.lock") as file:
            if not _lock(file, _SWEPT_BYTE, take=False):
                return None
        said = json.loads((folder / "server.json").read_bytes())
        url = said["url"].rstrip("/")
        return LocalServer(folder, url, said.get("cert_file"), bool(said.get("on_demand")))
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def _lock(file: io.FileIO, byte: int, *, take: bool) -> bool:
    """Take a shared lock, or only test for another process's lock.

    Return whether the byte is locked afterwards.
    """
    if sys.platform != "linux":
        return False
    import fcntl

    command = fcntl.F_OFD_SETLK if take else fcntl.F_OFD_GETLK
    try:
        found = fcntl.fcntl(file, command, _FLOCK.pack(fcntl.F_RDLCK, os.SEEK_SET, byte, 1, 0))
    except OSError:
        return False
    return bool(_FLOCK.unpack(found)[0] != fcntl.F_UNLCK)
