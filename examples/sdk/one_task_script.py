"""Save the newest invoice and a screenshot into out/. one_task.py runs this in a sandbox."""

import os

from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    # In a profile's sandbox, the browser starts logged in.
    page = playwright.chromium.launch(timeout=0).new_page()
    # The command has a timeout of its own.
    page.set_default_timeout(0)
    page.goto(os.environ["SHOP_URL"] + "/orders")
    print("Downloading the newest invoice", flush=True)
    with page.expect_download() as download:
        page.click("#orders .download")
    download.value.save_as(f"out/{download.value.suggested_filename}")
    page.screenshot(path="out/screenshot.png")
