"""Secrets, API keys and tenants."""

from __future__ import annotations

from typing_extensions import Unpack

from cubby._async.part import AsyncPart
from cubby._call import Call
from cubby.types import Key, KeyOptions, Network, Quota, Secret, SecretOptions, Tenant


class AsyncSecrets(AsyncPart):
    """`cubby.secrets`: tokens that a sandbox can use but never sees."""

    async def set(self, name: str, value: str, **options: Unpack[SecretOptions]) -> Secret:
        """Store or rotate a secret. A new secret needs `hosts`.

        The value is inserted only into headers that carry credentials, unless you give `headers` or
        `any_header`.
        """
        call = Call("PUT /v1/secrets/{secret}", name, body={**options, "value": value})
        return await self._api.json(Secret, call)

    async def get(self, name: str) -> Secret:
        """Return a secret's record, which never includes the value."""
        return await self._api.json(Secret, Call("GET /v1/secrets/{secret}", name))

    async def delete(self, name: str) -> None:
        await self._api.delete(Call("DELETE /v1/secrets/{secret}", name))

    async def list(self) -> list[Secret]:
        return await self._api.json(list[Secret], Call("GET /v1/secrets"))


class AsyncKeys(AsyncPart):
    """`cubby.keys`. These calls need an admin key."""

    async def create(self, **options: Unpack[KeyOptions]) -> Key:
        """Create an API key. The result's `key` is returned only this once.

        For a program that a model steers, give `role="agent"` and the `profiles` that it may fork.
        """
        return await self._api.json(Key, Call("POST /v1/keys", body=options))

    async def delete(self, key_id: str) -> None:
        await self._api.delete(Call("DELETE /v1/keys/{key}", key_id))

    async def list(self) -> list[Key]:
        return await self._api.json(list[Key], Call("GET /v1/keys"))


class AsyncTenants(AsyncPart):
    """`cubby.tenants`. These calls need an admin key."""

    async def set_quota(self, name: str, **quota: Unpack[Quota]) -> Tenant:
        """Replace all of a tenant's limits. A limit that is left out, or zero, is removed."""
        return await self._api.json(Tenant, Call("PUT /v1/tenants/{name}", name, body=quota))

    async def set_network(self, name: str, **network: Unpack[Network]) -> Tenant:
        """Replace the network policy that applies to all of a tenant's sandboxes and builds."""
        call = Call("PUT /v1/tenants/{name}/network", name, body=network)
        return await self._api.json(Tenant, call)

    async def list(self) -> list[Tenant]:
        return await self._api.json(list[Tenant], Call("GET /v1/tenants"))
