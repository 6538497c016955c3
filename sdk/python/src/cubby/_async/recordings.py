"""Recordings."""

from __future__ import annotations

from collections.abc import AsyncGenerator

from cubby._async.part import AsyncPart
from cubby._async.transfer import Destination, save
from cubby._call import Call
from cubby.types import Moment, Recording


class AsyncRecordings(AsyncPart):
    """`cubby.recordings`: what sandboxes showed and did.

    `record=True` in a create starts a recording.
    """

    async def get(self, recording_id: str) -> Recording:
        return await self._api.json(Recording, Call("GET /v1/recordings/{recording}", recording_id))

    async def stop(self, recording_id: str) -> Recording:
        """End a recording before its sandbox ends."""
        call = Call("POST /v1/recordings/{recording}/stop", recording_id)
        return await self._api.json(Recording, call)

    async def timeline(self, recording_id: str) -> list[Moment]:
        """Return a recording's moments so far, in order of time."""
        call = Call("GET /v1/recordings/{recording}/timeline", recording_id)
        return await self._api.json(list[Moment], call)

    async def frame(self, recording_id: str, frame: int) -> bytes:
        """Return the JPEG that a moment names."""
        call = Call("GET /v1/recordings/{recording}/frames/{frame}", recording_id, frame)
        return await self._api.fetch(call)

    def export(self, recording_id: str) -> AsyncGenerator[bytes, None]:
        """Stream a recording as a zip archive."""
        return self._api.stream(Call("GET /v1/recordings/{recording}/export", recording_id))

    async def download(self, recording_id: str, to: Destination) -> int:
        """Save a recording's zip archive, as `files.download` would. Return its size."""
        return await save(self.export(recording_id), to)

    async def delete(self, recording_id: str) -> None:
        await self._api.delete(Call("DELETE /v1/recordings/{recording}", recording_id))

    async def list(self, *, sandbox_id: str | None = None) -> list[Recording]:
        """List recordings, oldest first."""
        call = Call("GET /v1/recordings", query={"sandbox_id": sandbox_id})
        return await self._api.json(list[Recording], call)
