"""Moves bytes between the caller's files and the server, a piece at a time."""

from __future__ import annotations

import contextlib
import inspect
import io
import os
import secrets
import shutil
import stat
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterable, Iterator
from pathlib import Path
from typing import IO, TypeAlias, cast

from cubby._asyncio.runtime import Pieces, Source, blocking, each
from cubby.errors import InvalidRequestError

Destination: TypeAlias = str | os.PathLike[str] | IO[bytes]

_PIECE_BYTES = 256 << 10


class AsyncUpload:
    """A request's body, joined from its sources. A str is text, and a `Path` is a local file."""

    def __init__(self, *sources: Source, content_type: str = "application/octet-stream") -> None:
        self._sources = [_normalize(source) for source in sources]
        self._starts = [_start_of(source) for source in self._sources]
        sizes = [_size_of(source) for source in self._sources]
        self._size = None if None in sizes else sum(size or 0 for size in sizes)
        self._begun = False
        self.sent = 0
        self.headers = {"Content-Type": content_type}
        if self._size is not None:
            # With a known length, the server can refuse an oversized upload at once.
            self.headers["Content-Length"] = str(self._size)

    def can_repeat(self) -> bool:
        return not self._begun or None not in self._starts

    async def pieces(self) -> AsyncIterator[bytes]:
        self._begun, self.sent = True, 0
        for source, start in zip(self._sources, self._starts, strict=True):
            async for piece in _read(source, start):
                if not isinstance(piece, bytes | bytearray | memoryview):
                    raise InvalidRequestError(
                        f"the upload gave a {type(piece).__name__}; give bytes, or open it as 'rb'"
                    )
                data = bytes(piece)
                self.sent += len(data)
                if self._size is not None and self.sent > self._size:
                    break
                yield data
        if self._size not in (None, self.sent):
            raise InvalidRequestError("the file changed its size during the upload; try again")


def _normalize(source: Source) -> Source:
    if isinstance(source, str):
        return source.encode()
    if not (isinstance(source, os.PathLike | Iterable | AsyncIterable) or _is_file(source)):
        kinds = "bytes, text, a Path, an open file or an iterator"
        raise InvalidRequestError(f"an upload is {kinds}, not {type(source).__name__}")
    return bytes(source) if isinstance(source, bytearray | memoryview) else source


def _start_of(source: Source) -> int | None:
    """Return the position from which a retry reads a source, or None if it cannot be read again."""
    if isinstance(source, bytes):
        return 0
    if isinstance(source, os.PathLike):
        return 0 if os.path.isfile(source) else None
    return source.tell() if isinstance(source, io.IOBase) and source.seekable() else None


def _size_of(source: Source) -> int | None:
    if isinstance(source, os.PathLike):
        found = os.stat(source)
        # The files of /proc say that they are empty.
        return found.st_size if stat.S_ISREG(found.st_mode) and found.st_size else None
    return len(source) if isinstance(source, bytes) else None


def _is_file(source: Source) -> bool:
    # An async library's file is also an async iterator, and is read as that instead.
    read = getattr(source, "read", None)
    return read is not None and not inspect.iscoroutinefunction(read)


async def _read(source: Source, start: int | None) -> AsyncIterator[object]:
    with contextlib.ExitStack() as opened:
        if isinstance(source, bytes):
            for offset in range(0, len(source), _PIECE_BYTES):
                yield source[offset : offset + _PIECE_BYTES]
        elif isinstance(source, os.PathLike) or _is_file(source):
            file = cast(IO[bytes], source)
            if isinstance(source, os.PathLike):
                file = opened.enter_context(open(source, "rb"))
            if start is not None:
                file.seek(start)
            while piece := await blocking(file.read, _PIECE_BYTES):
                yield piece
        else:
            async for piece in each(cast(Pieces, source)):
                yield piece


async def save(pieces: AsyncGenerator[bytes, None], destination: Destination) -> int:
    """Save a stream, and return its size. A path is replaced atomically."""
    size = 0
    async with contextlib.aclosing(pieces):
        with _opened(destination) as file:
            async for piece in pieces:
                await blocking(_write_all, file, piece)
                size += len(piece)
    return size


def _write_all(file: IO[bytes], piece: bytes) -> None:
    # An unbuffered file may accept only part of a write.
    while (taken := file.write(piece)) is not None and taken < len(piece):
        piece = piece[taken:]


@contextlib.contextmanager
def _opened(destination: Destination) -> Iterator[IO[bytes]]:
    if not isinstance(destination, str | os.PathLike):
        yield destination
    elif os.path.isdir(destination) or os.fspath(destination).endswith(("/", os.sep)):
        raise InvalidRequestError(f"{os.fspath(destination)} is a folder; add the file's name")
    elif os.path.exists(destination) and not os.path.isfile(destination):
        with open(destination, "wb") as device:  # a pipe or a device must not be replaced
            yield device
    else:
        path = Path(os.path.realpath(destination))
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".cubby-{secrets.token_hex(8)}.part")
        try:
            with open(partial, "xb") as file:
                if path.exists():
                    shutil.copymode(path, partial)
                yield file
            os.replace(partial, path)
        finally:
            partial.unlink(missing_ok=True)
