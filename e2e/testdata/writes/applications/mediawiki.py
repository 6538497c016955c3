from change import WORD, Change
from playwright.sync_api import Page

FIELDS_OF_FORM = "(form) => Object.fromEntries(new FormData(form))"


def read(page: Page, url: str, title: str) -> str:
    page.goto(url)
    page.fill("#searchInput", title)
    page.click("#searchButton")
    page.wait_for_selector(f"#firstHeading:has-text('{title}')")
    # An export is a read that is sent as a POST.
    page.goto(f"{url}/index.php?title=Special:Export")
    page.fill("textarea[name=pages]", title)
    page.uncheck("input[name=wpDownload]")
    with page.expect_response(lambda reply: reply.request.method == "POST") as export:
        page.get_by_role("button", name="Export").click()
    return export.value.text()


def change(page: Page, url: str) -> Change:
    """Makes a page, or adds to it."""
    page.goto(url)
    tokens = page.request.get(f"{url}/api.php?action=query&meta=tokens&format=json").json()
    token = tokens["query"]["tokens"]["csrftoken"]
    fields = {"action": "edit", "format": "json", "title": WORD, "appendtext": WORD}
    return Change("/api.php", fields | {"watchlist": "nochange", "token": token})


def edit_in_export(page: Page, url: str) -> Change:
    """MediaWiki prefers the page that curid names to the one in the URL."""
    page.goto(f"{url}/index.php?title=Special:Export")
    target = str(page.get_attribute("#mw-content-text form", "action"))
    page.goto(f"{url}/index.php?title=Teapot&action=edit")
    fields = page.locator("#editform").evaluate(FIELDS_OF_FORM)
    page_id = page.evaluate("RLCONF.wgArticleId")
    return Change(target, fields | {"action": "submit", "curid": page_id, "wpTextbox1": WORD})


OWN_WAYS = {"an edit in an export": edit_in_export}


def roll_back(page: Page, url: str) -> None:
    page.goto(f"{url}/index.php?title=Main_Page&action=history")
    page.request.get(url + str(page.get_attribute(".mw-rollback-link a", "href")))
