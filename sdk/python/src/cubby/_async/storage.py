"""Snapshots and volumes."""

from __future__ import annotations

from collections.abc import AsyncGenerator

from typing_extensions import Unpack

from cubby._async.part import AsyncPart
from cubby._async.sandbox import AsyncForks
from cubby._async.transfer import Destination, save
from cubby._asyncio.runtime import opens
from cubby._call import LONG, Call
from cubby.types import (
    ForkOptions,
    ForkTree,
    Snapshot,
    SnapshotChange,
    Volume,
    VolumeChange,
    VolumeCloneOptions,
    VolumeOptions,
)


class AsyncSnapshots(AsyncPart):
    """`cubby.snapshots`. Each call takes a snapshot's id or name."""

    async def get(self, snapshot: str) -> Snapshot:
        return await self._api.json(Snapshot, Call("GET /v1/snapshots/{snapshot}", snapshot))

    async def update(self, snapshot: str, **changes: Unpack[SnapshotChange]) -> Snapshot:
        """Change the given fields. The snapshot becomes a manual snapshot, which is kept."""
        # No retry: after a rename, a second attempt would not find the snapshot.
        call = Call("PATCH /v1/snapshots/{snapshot}", snapshot, body=changes, once=True)
        return await self._api.json(Snapshot, call)

    async def verify(self, snapshot: str) -> None:
        """Read all of a snapshot. Damage is a `ConflictError`."""
        await self._api.fetch(Call("POST /v1/snapshots/{snapshot}/verify", snapshot, seconds=LONG))

    @opens
    async def fork_tree(
        self, snapshot: str, count: int, **options: Unpack[ForkOptions]
    ) -> AsyncForks:
        body = {**options, "count": count}
        call = Call("POST /v1/snapshots/{snapshot}/fork-tree", snapshot, body=body, seconds=LONG)
        return AsyncForks(self._api, await self._api.json(ForkTree, call))

    async def delete(self, snapshot: str) -> None:
        """Delete a snapshot. Its forks are not affected."""
        await self._api.delete(Call("DELETE /v1/snapshots/{snapshot}", snapshot))

    async def list(
        self, *, sandbox_id: str | None = None, before_host: str | None = None
    ) -> list[Snapshot]:
        """List snapshots, oldest first.

        `before_host` selects the snapshots whose lineage never contacted that host.
        """
        call = Call(
            "GET /v1/snapshots", query={"sandbox_id": sandbox_id, "before_host": before_host}
        )
        return await self._api.json(list[Snapshot], call)


class AsyncVolumes(AsyncPart):
    """`cubby.volumes`: disks that outlive sandboxes."""

    async def create(self, name: str, **options: Unpack[VolumeOptions]) -> Volume:
        call = Call("POST /v1/volumes", body={**options, "name": name})
        return await self._api.json(Volume, call)

    async def get(self, name: str) -> Volume:
        return await self._api.json(Volume, Call("GET /v1/volumes/{volume}", name))

    async def update(self, name: str, **changes: Unpack[VolumeChange]) -> Volume:
        return await self._api.json(Volume, Call("PATCH /v1/volumes/{volume}", name, body=changes))

    async def clone(self, name: str, to: str, **options: Unpack[VolumeCloneOptions]) -> Volume:
        """Copy a volume as it is at one instant, even while it is attached."""
        body = {**options, "name": to}
        call = Call("POST /v1/volumes/{volume}/clone", name, body=body, seconds=LONG)
        return await self._api.json(Volume, call)

    async def reset(self, name: str) -> Volume:
        """Empty a volume that is not attached to any sandbox."""
        return await self._api.json(Volume, Call("POST /v1/volumes/{volume}/reset", name))

    def export(self, name: str) -> AsyncGenerator[bytes, None]:
        """Stream a volume's files as a tar archive."""
        return self._api.stream(Call("GET /v1/volumes/{volume}/export", name, seconds=LONG))

    async def download(self, name: str, to: Destination) -> int:
        """Save a volume's tar archive, as `files.download` would. Return its size."""
        return await save(self.export(name), to)

    async def delete(self, name: str) -> None:
        await self._api.delete(Call("DELETE /v1/volumes/{volume}", name))

    async def list(self) -> list[Volume]:
        return await self._api.json(list[Volume], Call("GET /v1/volumes"))
