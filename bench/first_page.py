"""Prints the seconds from attaching to the resident browser until a screenshot of a table."""

import os
import time

from playwright.sync_api import sync_playwright

ROWS = "".join(f"<tr><td>Order {number}</td><td>${number * 3}.00</td>" for number in range(200))

with sync_playwright() as playwright:
    start = time.monotonic()
    browser = playwright.chromium.connect_over_cdp(os.environ["CUBBY_CDP_URL"], timeout=0)
    page = browser.contexts[0].new_page()
    page.set_default_timeout(0)
    page.set_content(f"<table>{ROWS}</table>")
    page.screenshot()
    print(time.monotonic() - start)
