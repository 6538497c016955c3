from change import JSON, WORD, Change
from login import open_editor
from playwright.sync_api import Page


def read(page: Page, url: str, title: str) -> str:
    open_editor(page, url)
    page.click("#red-ui-view-searchtools-search")
    page.locator("#red-ui-search input").first.press_sequentially(title)
    result = page.locator(".red-ui-search-result", has_text=title)
    text = result.inner_text()
    result.click()
    return text


def change(page: Page, url: str) -> Change:
    """Adds a flow."""
    open_editor(page, url)
    token = page.evaluate("RED.settings.get('auth-tokens').access_token")
    headers = {"Authorization": f"Bearer {token}"}
    return Change("/flow", {"label": WORD, "nodes": []}, headers, JSON)
