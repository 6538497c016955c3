from change import WORD, Change
from playwright.sync_api import Page


def read(page: Page, url: str, title: str) -> str:
    page.goto(f"{url}/ann/notes/issues")
    page.fill("input[name=q]", title)
    page.press("input[name=q]", "Enter")
    page.wait_for_url(f"**q={title}*")
    page.click(f"#issue-list a:text-is('{title}')")
    return page.inner_text(".comment-body .render-content")


def change(page: Page, url: str) -> Change:
    """Opens an issue."""
    page.goto(f"{url}/ann/notes/issues")
    token = page.evaluate("config.csrfToken")
    return Change("/ann/notes/issues/new", {"_csrf": token, "title": WORD})


def mark_notification_read(page: Page, url: str) -> None:
    page.request.get(f"{url}/ann/notes/issues/1")
