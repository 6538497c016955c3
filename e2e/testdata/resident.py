"""What the scripts here share. They run in a guest."""

import os


def attach(playwright):
    browser = playwright.chromium.connect_over_cdp(os.environ["CUBBY_CDP_URL"], timeout=240_000)
    context = browser.contexts[0]
    context.set_default_timeout(240_000)
    return browser, context.new_page()
