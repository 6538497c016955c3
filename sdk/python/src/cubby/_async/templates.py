"""Templates and their builds."""

from __future__ import annotations

import contextlib
import secrets
from collections.abc import Callable
from pathlib import Path

from typing_extensions import Unpack

from cubby import _failures
from cubby._async.part import AsyncPart
from cubby._async.transfer import AsyncUpload
from cubby._asyncio.runtime import Source
from cubby._call import LONG, Call, encode_json
from cubby._decode import decode
from cubby.errors import ServerError
from cubby.types import Build, BuildLine, Template, TemplateOptions


class AsyncTemplates(AsyncPart):
    """`cubby.templates`."""

    async def get(self, name: str) -> Template:
        return await self._api.json(Template, Call("GET /v1/templates/{name}", name))

    async def delete(self, name: str) -> None:
        await self._api.delete(Call("DELETE /v1/templates/{name}", name))

    async def prepare(self, name: str) -> Build:
        """Start, or join, the work that makes a template ready."""
        return await self._api.json(Build, Call("POST /v1/templates/{name}/prepare", name))

    async def build(
        self,
        name: str,
        *,
        files_tar: Source | None = None,
        image_tar: Source | None = None,
        **spec: Unpack[TemplateOptions],
    ) -> Build:
        """Queue a build; `wait_for_build` waits for it.

        `files_tar` is unpacked at the guest's root, and `image_tar` is an image to start from.
        Each is a path, bytes, or an open file.
        """
        boundary = secrets.token_hex(16)
        head = f"--{boundary}\r\nContent-Disposition: form-data; name="
        parts: list[Source] = [f'{head}"spec"\r\nContent-Type: application/json\r\n\r\n']
        parts.append(encode_json({**spec, "name": name}))
        for field, archive in (("files", files_tar), ("image", image_tar)):
            if archive is not None:
                parts.append(f'\r\n{head}"{field}"; filename="{field}.tar"\r\n\r\n')
                parts.append(Path(archive) if isinstance(archive, str) else archive)
        parts.append(f"\r\n--{boundary}--\r\n")
        form = AsyncUpload(*parts, content_type=f"multipart/form-data; boundary={boundary}")
        return await self._api.json(Build, Call("POST /v1/templates/build", seconds=LONG), form)

    async def builds(self) -> list[Build]:
        return await self._api.json(list[Build], Call("GET /v1/templates/builds"))

    async def get_build(self, build_id: str) -> Build:
        return await self._api.json(Build, Call("GET /v1/templates/builds/{build}", build_id))

    async def build_log(self, build_id: str) -> list[str]:
        """Return the lines that a build has logged so far."""
        lines: list[str] = []
        await self._read_log(build_id, lines.append, follow=False)
        return lines

    async def wait_for_build(
        self, build_id: str, on_line: Callable[[str], object] | None = None
    ) -> Build:
        """Return when a build is done. A failure is a `ServerError` with the code build_failed."""
        build = await self._read_log(build_id, on_line, follow=True)
        if build.status != "done":
            raise ServerError(
                f"building the template {build.name} failed: {build.error or build.status}",
                code="build_failed",
            )
        return build

    async def _read_log(
        self, build_id: str, on_line: Callable[[str], object] | None, *, follow: bool
    ) -> Build:
        call = Call("GET /v1/templates/builds/{build}/logs", build_id, query={"follow": follow})
        response = await self._api.open(call)
        async with contextlib.aclosing(self._api.events(call, response)) as events:
            async for event in events:
                if event.name == "done":
                    return decode(Build, event.data)
                if event.name == "log" and on_line:
                    on_line(decode(BuildLine, event.data).line)
        raise _failures.cut(call)

    async def list(self) -> list[Template]:
        return await self._api.json(list[Template], Call("GET /v1/templates"))
