from change import WORD, Change
from playwright.sync_api import Page


def read(page: Page, url: str, title: str) -> str:
    page.goto(url)
    page.wait_for_selector("#messagelist tr.message")
    # The page does both of these by itself each minute.
    for command, action in [("command('checkmail')", "check-recent"), ("refresh()", "refresh")]:
        page.wait_for_function("!rcmail.busy")
        with page.expect_response(f"**_action={action}*"):
            page.evaluate(f"rcmail.{command}")
    page.fill("#mailsearchform", title)
    with page.expect_response("**_action=search*"):
        page.press("#mailsearchform", "Enter")
    page.wait_for_function("!rcmail.busy")
    page.click(f"#messagelist td.subject a:has-text('{title}')")
    return page.frame_locator("#messagecontframe").locator("#messagebody").inner_text()


def token(page: Page, url: str) -> str:
    page.goto(url)
    return str(page.evaluate("rcmail.env.request_token"))


def change(page: Page, url: str) -> Change:
    """Adds a contact."""
    fields = {"_task": "addressbook", "_action": "save", "_source": "0", "_firstname": WORD}
    return Change("/", fields | {"_token": token(page, url), "_framed": "1"})


def mark_mail_read(page: Page, url: str) -> None:
    page.request.get(f"{url}/?_task=mail&_action=show&_mbox=INBOX&_uid=1")


def delete_response(page: Page, url: str) -> None:
    page.request.get(f"{url}/?_task=settings&_action=delete-response&_id=1&_remote=1")


def log_out(page: Page, url: str) -> None:
    page.request.get(f"{url}/?_task=logout&_token={token(page, url)}")
