# Code generated from _async/storage.py by tools/make_sync.py. DO NOT EDIT.
"""Snapshots and volumes."""

from __future__ import annotations

from collections.abc import Generator

from typing_extensions import Unpack

from cubby._sync.part import Part
from cubby._sync.sandbox import Forks
from cubby._sync.transfer import Destination, save
from cubby._threads.runtime import opens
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


class Snapshots(Part):
    """`cubby.snapshots`. Each call takes a snapshot's id or name."""

    def get(self, snapshot: str) -> Snapshot:
        return self._api.json(Snapshot, Call("GET /v1/snapshots/{snapshot}", snapshot))

    def update(self, snapshot: str, **changes: Unpack[SnapshotChange]) -> Snapshot:
        """Change the given fields. The snapshot becomes a manual snapshot, which is kept."""
        # No retry: after a rename, a second attempt would not find the snapshot.
        call = Call("PATCH /v1/snapshots/{snapshot}", snapshot, body=changes, once=True)
        return self._api.json(Snapshot, call)

    def verify(self, snapshot: str) -> None:
        """Read all of a snapshot. Damage is a `ConflictError`."""
        self._api.fetch(Call("POST /v1/snapshots/{snapshot}/verify", snapshot, seconds=LONG))

    @opens
    def fork_tree(
        self, snapshot: str, count: int, **options: Unpack[ForkOptions]
    ) -> Forks:
        body = {**options, "count": count}
        call = Call("POST /v1/snapshots/{snapshot}/fork-tree", snapshot, body=body, seconds=LONG)
        return Forks(self._api, self._api.json(ForkTree, call))

    def delete(self, snapshot: str) -> None:
        """Delete a snapshot. Its forks are not affected."""
        self._api.delete(Call("DELETE /v1/snapshots/{snapshot}", snapshot))

    def list(
        self, *, sandbox_id: str | None = None, before_host: str | None = None
    ) -> list[Snapshot]:
        """List snapshots, oldest first.

        `before_host` selects the snapshots whose lineage never contacted that host.
        """
        call = Call(
            "GET /v1/snapshots", query={"sandbox_id": sandbox_id, "before_host": before_host}
        )
        return self._api.json(list[Snapshot], call)


class Volumes(Part):
    """`cubby.volumes`: disks that outlive sandboxes."""

    def create(self, name: str, **options: Unpack[VolumeOptions]) -> Volume:
        call = Call("POST /v1/volumes", body={**options, "name": name})
        return self._api.json(Volume, call)

    def get(self, name: str) -> Volume:
        return self._api.json(Volume, Call("GET /v1/volumes/{volume}", name))

    def update(self, name: str, **changes: Unpack[VolumeChange]) -> Volume:
        return self._api.json(Volume, Call("PATCH /v1/volumes/{volume}", name, body=changes))

    def clone(self, name: str, to: str, **options: Unpack[VolumeCloneOptions]) -> Volume:
        """Copy a volume as it is at one instant, even while it is attached."""
        body = {**options, "name": to}
        call = Call("POST /v1/volumes/{volume}/clone", name, body=body, seconds=LONG)
        return self._api.json(Volume, call)

    def reset(self, name: str) -> Volume:
        """Empty a volume that is not attached to any sandbox."""
        return self._api.json(Volume, Call("POST /v1/volumes/{volume}/reset", name))

    def export(self, name: str) -> Generator[bytes, None, None]:
        """Stream a volume's files as a tar archive."""
        return self._api.stream(Call("GET /v1/volumes/{volume}/export", name, seconds=LONG))

    def download(self, name: str, to: Destination) -> int:
        """Save a volume's tar archive, as `files.download` would. Return its size."""
        return save(self.export(name), to)

    def delete(self, name: str) -> None:
        self._api.delete(Call("DELETE /v1/volumes/{volume}", name))

    def list(self) -> list[Volume]:
        return self._api.json(list[Volume], Call("GET /v1/volumes"))
