"""Profiles: saved logins that sandboxes are forked from."""

from __future__ import annotations

from typing import Any

from typing_extensions import Unpack

from cubby._async.part import AsyncPart
from cubby._async.transfer import AsyncUpload
from cubby._asyncio.runtime import Source
from cubby._call import LONG, Call
from cubby.types import (
    CookieImport,
    Network,
    Profile,
    ProfileOptions,
    ProfileOutcome,
    ProfilePatch,
    RollbackOptions,
)


class AsyncProfiles(AsyncPart):
    """`cubby.profiles`."""

    async def set(self, name: str, **settings: Unpack[ProfileOptions]) -> Profile:
        """Create a profile, or replace all its settings, including `login`.

        To change only some, use `update`.
        """
        call = Call("PUT /v1/profiles/{profile}", name, body=settings, seconds=LONG)
        return await self._api.json(Profile, call)

    async def update(self, name: str, **settings: Unpack[ProfilePatch]) -> Profile:
        """Change the given settings, and keep all others, including the password and the policy."""
        call = Call("PATCH /v1/profiles/{profile}", name, body=settings, seconds=LONG)
        return await self._api.json(Profile, call)

    async def set_network(self, name: str, **network: Unpack[Network]) -> Profile:
        """Replace a profile's network policy at once, and leave its other settings alone."""
        call = Call("PUT /v1/profiles/{profile}/network", name, body=network)
        return await self._api.json(Profile, call)

    async def get(self, name: str) -> Profile:
        return await self._api.json(Profile, Call("GET /v1/profiles/{profile}", name))

    async def login(self, name: str, *, force: bool = False) -> ProfileOutcome:
        """Log in now. After three failures in a row, this needs new credentials or `force`."""
        call = Call("POST /v1/profiles/{profile}/login", name, query={"force": force}, seconds=LONG)
        return await self._api.json(ProfileOutcome, call)

    async def check(self, name: str) -> ProfileOutcome:
        """Check a profile's login at the site, and log in again if it has been logged out."""
        return await self._act("POST /v1/profiles/{profile}/check", name)

    async def give_code(self, name: str, code: str) -> Profile:
        """Pass a code from an e-mail or SMS to the waiting login. See `code_request`."""
        call = Call("POST /v1/profiles/{profile}/code", name, body={"code": code})
        return await self._api.json(Profile, call)

    async def forget_passkeys(self, name: str) -> Profile:
        """Delete a profile's passkeys. The site still lists them."""
        return await self._api.json(Profile, Call("DELETE /v1/profiles/{profile}/passkeys", name))

    async def reset(self, name: str) -> ProfileOutcome:
        """Delete every generation of a profile's login. Its next use logs in."""
        return await self._act("POST /v1/profiles/{profile}/reset", name)

    async def rollback(self, name: str, **options: Unpack[RollbackOptions]) -> ProfileOutcome:
        """Put an earlier generation back into service."""
        call = Call("POST /v1/profiles/{profile}/rollback", name, body=options, seconds=LONG)
        return await self._api.json(ProfileOutcome, call)

    async def revoke(self, name: str) -> ProfileOutcome:
        """Log out, and destroy the profile's forks.

        A failed logout is not an error: check `logout_error`.
        """
        return await self._act("POST /v1/profiles/{profile}/revoke", name)

    async def delete(self, name: str) -> ProfileOutcome:
        """Do what `revoke` does, and then remove the profile."""
        call = Call("DELETE /v1/profiles/{profile}", name, seconds=LONG, once=True)
        return await self._api.json(ProfileOutcome, call)

    async def screenshot(self, name: str) -> bytes:
        """Return a PNG of the page at which a profile's login last failed."""
        return await self._api.fetch(Call("GET /v1/profiles/{profile}/screenshot", name))

    async def import_cookies(
        self, name: str, content: Source, *, url: str | None = None
    ) -> CookieImport:
        """Set a profile's login from cookies. The arguments are as for `sandbox.cookies.load`."""
        route = "PUT /v1/profiles/{profile}/cookies"
        call = Call(route, name, query={"url": url}, seconds=LONG, once=True)
        return await self._api.json(CookieImport, call, AsyncUpload(content))

    async def export_cookies(self, name: str) -> dict[str, Any]:
        """Return a profile's login as Playwright's storageState, without sealed cookies."""
        call = Call("GET /v1/profiles/{profile}/cookies", name)
        return await self._api.json(dict[str, Any], call)

    async def list(self) -> list[Profile]:
        return await self._api.json(list[Profile], Call("GET /v1/profiles"))

    async def _act(self, route: str, name: str) -> ProfileOutcome:
        return await self._api.json(ProfileOutcome, Call(route, name, seconds=LONG))
