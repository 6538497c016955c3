# Code generated from _async/pages.py by tools/make_sync.py. DO NOT EDIT.
"""Connects Playwright, which is optional, to a sandbox's resident browser."""

from __future__ import annotations

import contextlib
import importlib.util
import secrets
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cubby._threads.runtime import playwright_driver
from cubby._failures import mask
from cubby.errors import InvalidRequestError, ServerError

if TYPE_CHECKING:
    from playwright.sync_api import Browser, CDPSession, Frame, Locator, Page, Playwright

_CONNECT_MS = 180_000
_MARK = """(element, mark) => {
    const input = element.control ?? element;
    if (mark) input.setAttribute("data-cubby-upload", mark);
    else input.removeAttribute("data-cubby-upload");
    return input.type === "file";
}"""


@contextlib.contextmanager
def connected(cdp_url: str, playwright: Playwright | None) -> Iterator[Browser]:
    if importlib.util.find_spec("playwright") is None:
        raise InvalidRequestError(
            "page() needs Playwright, though none of its browsers: pip install playwright"
        )
    with contextlib.ExitStack() as stack:
        driver = playwright or stack.enter_context(playwright_driver())
        browser = _connect(driver, cdp_url)
        interrupted = False
        try:
            yield browser
        except KeyboardInterrupt:
            # The interrupt has ended the sync Playwright's loop, so another call would hang.
            interrupted = True
            raise
        finally:
            if not interrupted:
                with contextlib.suppress(Exception):  # it is disconnected already
                    browser.close()


def _connect(playwright: Playwright, cdp_url: str) -> Browser:
    try:
        return playwright.chromium.connect_over_cdp(cdp_url, timeout=_CONNECT_MS)
    except Exception as error:
        cause = mask(str(error))
    # Raise outside the handler, because Playwright's error quotes the URL with its token.
    raise ServerError(
        f"Playwright could not connect to the sandbox's browser; check that its template has "
        f"one, and that WebSockets reach the server: {cause}",
        code="cdp_failed",
    )


def open_tab(browser: Browser, tab_id: str | None) -> Page:
    """Return the given tab, or else a new tab, in the context that has the login."""
    context = browser.contexts[0]
    for page in context.pages:
        with contextlib.suppress(Exception):  # it has just closed
            session = context.new_cdp_session(page)
            target = session.send("Target.getTargetInfo")
            session.detach()
            if target["targetInfo"]["targetId"] == tab_id:
                return page
    return context.new_page()


def set_input_files(locator: Locator, paths: list[str]) -> None:
    """Give a file input files that are in the sandbox. Playwright has no call for that."""
    element = locator.element_handle()
    mark = secrets.token_hex(16)
    session = _session_of(element.owner_frame() or locator.page.main_frame)
    try:
        if not element.evaluate(_MARK, mark):
            raise InvalidRequestError("the locator must name an <input type=file>, or its label")
        session.send("DOM.getDocument", {"depth": 0})
        # A search for plain text, unlike one for a selector, enters shadow trees.
        search = session.send("DOM.performSearch", {"query": mark})
        found = session.send(
            "DOM.getSearchResults", {"searchId": search["searchId"], "fromIndex": 0, "toIndex": 1}
        )
        element.evaluate(_MARK, None)
        session.send("DOM.setFileInputFiles", {"nodeId": found["nodeIds"][0], "files": paths})
    finally:
        with contextlib.suppress(Exception):  # the page may have closed
            session.detach()


def _session_of(frame: Frame) -> CDPSession:
    context = frame.page.context
    while frame.parent_frame:
        # This fails for a frame that shares its parent's process.
        with contextlib.suppress(Exception):
            return context.new_cdp_session(frame)
        frame = frame.parent_frame
    return context.new_cdp_session(frame.page)
