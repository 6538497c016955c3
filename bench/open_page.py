"""Leaves a page open in the resident browser, as an agent between two steps would."""

import os

from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    browser = playwright.chromium.connect_over_cdp(os.environ["CUBBY_CDP_URL"], timeout=120_000)
    page = browser.contexts[0].new_page()
    page.set_content("<table>" + "<tr><td>order<td>12.50" * 200, timeout=120_000)
