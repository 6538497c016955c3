# Code generated from _async/browser.py by tools/make_sync.py. DO NOT EDIT.
"""Drives a sandbox's resident browser, with no script and no Playwright."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from typing_extensions import Unpack

from cubby._sync.held import reporting_held
from cubby._sync.part import SandboxPart
from cubby._call import Call
from cubby._decode import decode
from cubby.types import (
    ChooseFilesOptions,
    ClickOptions,
    NavigateOptions,
    PageState,
    PageText,
    PressOptions,
    Tab,
    TypeOptions,
)

_DEFAULT_SECONDS = 60
# The server stops a call's clock while a write waits for a person, for at most this long.
_APPROVAL_SECONDS = 3600


class Browser(SandboxPart):
    """`sandbox.browser`. An element is named by `selector`, or by a `ref` from `accessibility`."""

    def navigate(self, url: str, **options: Unpack[NavigateOptions]) -> PageState:
        """Load a page. An HTTP error status of the page is not an error."""
        return self._act("POST /v1/sandboxes/{id}/browser/navigate", {**options, "url": url})

    def click(
        self, selector: str | None = None, **options: Unpack[ClickOptions]
    ) -> PageState:
        body = {**options, "selector": selector}
        return self._act("POST /v1/sandboxes/{id}/browser/click", body)

    def type(self, text: str, **options: Unpack[TypeOptions]) -> PageState:
        """Replace a field's text, or choose the option of a select."""
        return self._act("POST /v1/sandboxes/{id}/browser/type", {**options, "text": text})

    def press(self, key: str, **options: Unpack[PressOptions]) -> PageState:
        """Press a key, such as Enter or Control+a."""
        return self._act("POST /v1/sandboxes/{id}/browser/press", {**options, "key": key})

    def choose_files(
        self, paths: str | Sequence[str], **options: Unpack[ChooseFilesOptions]
    ) -> PageState:
        """Give files that are in the sandbox to a file input."""
        body = {**options, "paths": [paths] if isinstance(paths, str) else [*paths]}
        return self._act("POST /v1/sandboxes/{id}/browser/choose-files", body)

    def screenshot(
        self,
        *,
        full_page: bool = False,
        selector: str | None = None,
        format: Literal["png", "jpeg"] | None = None,
        tab: str | None = None,
    ) -> bytes:
        call = Call(
            "GET /v1/sandboxes/{id}/browser/screenshot",
            self._id,
            query={"tab": tab, "full_page": full_page, "selector": selector, "format": format},
        )
        return self._fetch(call)

    def pdf(
        self,
        *,
        paper: Literal["a4", "letter"] | None = None,
        landscape: bool = False,
        tab: str | None = None,
    ) -> bytes:
        call = Call(
            "GET /v1/sandboxes/{id}/browser/pdf",
            self._id,
            query={"tab": tab, "paper": paper, "landscape": landscape},
        )
        return self._fetch(call)

    def markdown(
        self, *, selector: str | None = None, tab: str | None = None, max_bytes: int | None = None
    ) -> PageText:
        """Return the text that the page shows. The page chooses that text: do not trust it."""
        route = "GET /v1/sandboxes/{id}/browser/markdown"
        call = Call(
            route, self._id, query={"tab": tab, "selector": selector, "max_bytes": max_bytes}
        )
        return decode(PageText, self._fetch(call))

    def accessibility(
        self, *, selector: str | None = None, tab: str | None = None, max_bytes: int | None = None
    ) -> PageText:
        """Return the page as a tree, with a ref for each element that can be acted on."""
        route = "GET /v1/sandboxes/{id}/browser/accessibility"
        call = Call(
            route, self._id, query={"tab": tab, "selector": selector, "max_bytes": max_bytes}
        )
        return decode(PageText, self._fetch(call))

    def tabs(self) -> list[Tab]:
        call = Call("GET /v1/sandboxes/{id}/browser/tabs", self._id)
        return self._api.json(list[Tab], call)

    def close_tab(self, tab: str) -> None:
        self._api.delete(Call("DELETE /v1/sandboxes/{id}/browser/tabs/{tab}", self._id, tab))

    def _act(self, route: str, body: Mapping[str, Any]) -> PageState:
        seconds = body.get("timeout_seconds") or _DEFAULT_SECONDS
        call = Call(route, self._id, body=body, seconds=seconds)
        return decode(PageState, self._fetch(call))

    def _fetch(self, call: Call) -> bytes:
        """Make a call on a page. Even one that only reads can be queued behind a held write."""
        call.seconds += _APPROVAL_SECONDS
        with reporting_held(self._api, self._id):
            return self._api.fetch(call)
