# Code generated from _async/files.py by tools/make_sync.py. DO NOT EDIT.
"""A sandbox's files."""

from __future__ import annotations

import os
from collections.abc import Generator
from pathlib import Path, PurePosixPath
from typing import TypeAlias

from cubby._sync.part import SandboxPart
from cubby._sync.transfer import Upload, Destination, save
from cubby._threads.runtime import Source
from cubby._call import Call
from cubby.errors import InvalidRequestError, NotFoundError, ServerError
from cubby.types import Directory, FileInfo, WrittenFile

GuestPath: TypeAlias = str | PurePosixPath


def _checked(path: GuestPath) -> str:
    if not isinstance(path, str | PurePosixPath) or path == "":
        raise InvalidRequestError("a path in the sandbox must be a str, and not an empty one")
    return str(path)


class Files(SandboxPart):
    """`sandbox.files`. A relative path is under /workspace."""

    def read(self, path: GuestPath) -> bytes:
        """Return a file of up to 256 MiB."""
        return self._api.fetch(self._read_call(path))

    def read_text(self, path: GuestPath, encoding: str = "utf-8") -> str:
        return (self.read(path)).decode(encoding)

    def stream(self, path: GuestPath) -> Generator[bytes, None, None]:
        """Stream a file of any size."""
        return self._api.stream(self._read_call(path))

    def download(self, path: GuestPath, to: Destination) -> int:
        """Copy a file to a local path, atomically, or to an open file. Return its size."""
        return save(self.stream(path), to)

    def write(self, path: GuestPath, content: Source, *, mode: int | None = None) -> int:
        """Replace a file atomically, and create its parent folders. Return its size.

        `content` is bytes, text, a local file's `Path`, an open file, or an iterator of bytes.
        """
        upload = Upload(content)
        call = Call(
            "PUT /v1/sandboxes/{id}/fs",
            self._id,
            query={"path": _checked(path), "mode": None if mode is None else f"{mode:04o}"},
        )
        written = self._api.json(WrittenFile, call, upload)
        if written.bytes != upload.sent:
            raise ServerError(
                f"the server stored {written.bytes} bytes of the {upload.sent} sent; write it again"
            )
        return written.bytes

    def upload(
        self, local: str | os.PathLike[str], to: GuestPath, *, mode: int | None = None
    ) -> int:
        """Like `write`, with the content of a local file."""
        return self.write(to, Path(local), mode=mode)

    def stat(self, path: GuestPath) -> FileInfo:
        """Describe a file, a folder, or a link itself."""
        call = Call("GET /v1/sandboxes/{id}/fs/stat", self._id, query={"path": _checked(path)})
        return self._api.json(FileInfo, call)

    def exists(self, path: GuestPath) -> bool:
        try:
            self.stat(path)
        except NotFoundError:
            return False
        return True

    def mkdir(self, path: GuestPath) -> FileInfo:
        """Create a folder and its parents, unless the folder exists."""
        call = Call("POST /v1/sandboxes/{id}/fs/dir", self._id, query={"path": _checked(path)})
        return self._api.json(FileInfo, call)

    def delete(self, path: GuestPath, *, recursive: bool = False) -> None:
        """Delete a file or a folder. A folder that is not empty needs `recursive`."""
        call = Call(
            "DELETE /v1/sandboxes/{id}/fs",
            self._id,
            query={"path": _checked(path), "recursive": recursive},
        )
        self._api.delete(call)

    def list(self, path: GuestPath = ".") -> list[FileInfo]:
        """Return a folder's entries. The guest has chosen their names: do not trust them."""
        call = Call("GET /v1/sandboxes/{id}/fs/dir", self._id, query={"path": _checked(path)})
        return (self._api.json(Directory, call)).entries

    def _read_call(self, path: GuestPath) -> Call:
        return Call("GET /v1/sandboxes/{id}/fs", self._id, query={"path": _checked(path)})
