"""Connects Playwright, which is optional, to a sandbox's resident browser."""

from __future__ import annotations

import contextlib
import importlib.util
import secrets
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from cubby._asyncio.runtime import playwright_driver
from cubby._failures import mask
from cubby.errors import InvalidRequestError, ServerError

if TYPE_CHECKING:
    from playwright.async_api import Browser, CDPSession, Frame, Locator, Page, Playwright

_CONNECT_MS = 180_000
_MARK = """(element, mark) => {
    const input = element.control ?? element;
    if (mark) input.setAttribute("data-cubby-upload", mark);
    else input.removeAttribute("data-cubby-upload");
    return input.type === "file";
}"""


@contextlib.asynccontextmanager
async def connected(cdp_url: str, playwright: Playwright | None) -> AsyncIterator[Browser]:
    if importlib.util.find_spec("playwright") is None:
        raise InvalidRequestError(
            "page() needs Playwright, though none of its browsers: pip install playwright"
        )
    async with contextlib.AsyncExitStack() as stack:
        driver = playwright or await stack.enter_async_context(playwright_driver())
        browser = await _connect(driver, cdp_url)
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
                    await browser.close()


async def _connect(playwright: Playwright, cdp_url: str) -> Browser:
    try:
        return await playwright.chromium.connect_over_cdp(cdp_url, timeout=_CONNECT_MS)
    except Exception as error:
        cause = mask(str(error))
    # Raise outside the handler, because Playwright's error quotes the URL with its token.
    raise ServerError(
        f"Playwright could not connect to the sandbox's browser; check that its template has "
        f"one, and that WebSockets reach the server: {cause}",
        code="cdp_failed",
    )


async def open_tab(browser: Browser, tab_id: str | None) -> Page:
    """Return the given tab, or else a new tab, in the context that has the login."""
    context = browser.contexts[0]
    for page in context.pages:
        with contextlib.suppress(Exception):  # it has just closed
            session = await context.new_cdp_session(page)
            target = await session.send("Target.getTargetInfo")
            await session.detach()
            if target["targetInfo"]["targetId"] == tab_id:
                return page
    return await context.new_page()


async def set_input_files(locator: Locator, paths: list[str]) -> None:
    """Give a file input files that are in the sandbox. Playwright has no call for that."""
    element = await locator.element_handle()
    mark = secrets.token_hex(16)
    session = await _session_of(await element.owner_frame() or locator.page.main_frame)
    try:
        if not await element.evaluate(_MARK, mark):
            raise InvalidRequestError("the locator must name an <input type=file>, or its label")
        await session.send("DOM.getDocument", {"depth": 0})
        # A search for plain text, unlike one for a selector, enters shadow trees.
        search = await session.send("DOM.performSearch", {"query": mark})
        found = await session.send(
            "DOM.getSearchResults", {"searchId": search["searchId"], "fromIndex": 0, "toIndex": 1}
        )
        await element.evaluate(_MARK, None)
        await session.send("DOM.setFileInputFiles", {"nodeId": found["nodeIds"][0], "files": paths})
    finally:
        with contextlib.suppress(Exception):  # the page may have closed
            await session.detach()


async def _session_of(frame: Frame) -> CDPSession:
    context = frame.page.context
    while frame.parent_frame:
        # This fails for a frame that shares its parent's process.
        with contextlib.suppress(Exception):
            return await context.new_cdp_session(frame)
        frame = frame.parent_frame
    return await context.new_cdp_session(frame.page)
