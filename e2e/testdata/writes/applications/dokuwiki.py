from change import WORD, Change
from playwright.sync_api import Page


def read(page: Page, url: str, title: str) -> str:
    page.goto(url)
    # The search box sends a POST for its suggestions.
    page.locator("#qsearch__in").press_sequentially(title)
    page.click(f"#qsearch__out a:text-is('{title}')")
    page.wait_for_url(f"**id={title}")
    return page.inner_text(".page")


def token(page: Page, url: str) -> str:
    page.goto(url)
    link = str(page.get_attribute("#dokuwiki__usertools .logout a", "href"))
    return link.partition("sectok=")[2]


def change(page: Page, url: str) -> Change:
    """Makes a page."""
    fields = {"sectok": token(page, url), "id": WORD, "do": "save", "wikitext": "A new page"}
    return Change("/doku.php", fields)


def delete_page(page: Page, url: str) -> None:
    # A GET carries no text, and to save no text is to delete.
    page.request.get(f"{url}/doku.php?id=old&do=save&sectok={token(page, url)}")


def lock_page(page: Page, url: str) -> None:
    page.request.get(f"{url}/doku.php?id=kettle&do=edit")


def log_out(page: Page, url: str) -> None:
    page.request.get(f"{url}/doku.php?do=logout&sectok={token(page, url)}")
