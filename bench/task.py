"""A user's script: saves a screenshot of a page, and prints the text of one of its elements.

Usage: task.py URL SELECTOR. The two variables are set only outside a sandbox.
"""

import os
import sys

from playwright.sync_api import sync_playwright

# Generous, because a guest may be running under CPU emulation.
TIMEOUT_MS = 300_000

url, selector = sys.argv[1:]

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=os.environ.get("LOCAL_CHROMIUM"))
    page = browser.new_page(storage_state=os.environ.get("SAVED_COOKIES"))
    page.set_default_timeout(TIMEOUT_MS)
    page.goto(url)
    page.screenshot(path="page.png")
    print(page.inner_text(selector))
    browser.close()
