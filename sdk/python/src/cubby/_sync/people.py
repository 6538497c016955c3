# Code generated from _async/people.py by tools/make_sync.py. DO NOT EDIT.
"""Interactive logins, and the webhook that reports when a profile needs a person."""

from __future__ import annotations

from typing_extensions import Unpack

from cubby._sync.part import Part
from cubby._call import LONG, Call
from cubby.errors import LoginRequiredError
from cubby.types import InteractiveLogin, InteractiveLoginOptions, Webhook


class InteractiveLogins(Part):
    """`cubby.interactive_logins`."""

    def begin(
        self, profile: str, **options: Unpack[InteractiveLoginOptions]
    ) -> InteractiveLogin:
        """Open a profile's site. Give the result's `live_url` to the person who will log in."""
        route = "POST /v1/profiles/{profile}/interactive-login"
        call = Call(route, profile, body=options, seconds=LONG)
        return self._api.json(InteractiveLogin, call)

    def get(self, login_id: str) -> InteractiveLogin:
        return self._api.json(
            InteractiveLogin, Call("GET /v1/interactive-logins/{login}", login_id)
        )

    def wait(self, login_id: str) -> InteractiveLogin:
        """Return when the profile is logged in. Raise `LoginRequiredError` if nobody logged in."""
        route = "GET /v1/interactive-logins/{login}"
        call = Call(route, login_id, query={"wait": True}, seconds=30)
        while (login := self._api.json(InteractiveLogin, call)).status != "done":
            if login.status == "failed":
                raise LoginRequiredError(f"profile {login.profile} is as it was: {login.message}")
        return login

    def cancel(self, login_id: str) -> None:
        self._api.delete(Call("DELETE /v1/interactive-logins/{login}", login_id))


class TenantWebhook(Part):
    """`cubby.webhook`."""

    def set(self, url: str, *, secret: str | None = None) -> Webhook:
        """Set the webhook. The result has a `secret` only if the server has just generated it."""
        # No retry: a secret that the first attempt generated would never be shown.
        call = Call("PUT /v1/webhook", body={"url": url, "secret": secret}, once=secret is None)
        return self._api.json(Webhook, call)

    def get(self) -> Webhook:
        return self._api.json(Webhook, Call("GET /v1/webhook"))

    def test(self) -> Webhook:
        """Send a test message. A failed delivery is not an error: check `failure`."""
        return self._api.json(Webhook, Call("POST /v1/webhook/test", seconds=30))

    def delete(self) -> None:
        self._api.delete(Call("DELETE /v1/webhook"))
