"""Load a page several times, and print the milliseconds until each load and its search ended."""

import os
import sys
import time

from playwright.sync_api import sync_playwright

LOADS = 6

with sync_playwright() as playwright:
    browser = playwright.chromium.connect_over_cdp(os.environ["CUBBY_CDP_URL"])
    page = browser.contexts[0].new_page()
    # The first load also starts the page's process, and connects.
    for load in range(LOADS + 1):
        began = time.perf_counter()
        page.goto(sys.argv[1])
        if page.evaluate("searched.then((reply) => reply.status)") != 200:
            raise SystemExit("The search was refused.")
        if load > 0:
            print((time.perf_counter() - began) * 1000)
    page.close()
