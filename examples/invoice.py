"""Download the demo shop's newest invoice into out/. It logs in, unless it has a profile."""

import hashlib
import json
import os
import platform
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

OUT = Path("out")
# Generous, because a guest may be running under CPU emulation.
TIMEOUT_MS = 120_000


def log_in(page: Page) -> None:
    """Fill in the login form, and wait for the orders page."""
    print("Logging in", flush=True)
    page.fill("#email", os.environ["SHOP_USER"])
    page.fill("#password", os.environ["SHOP_PASSWORD"])
    page.click("#sign-in")
    page.wait_for_selector("#orders, #error")
    if page.is_visible("#error"):
        raise SystemExit(f"The shop refused the login: {page.inner_text('#error')}")


def download_newest_invoice(page: Page) -> dict[str, str]:
    """Save the first invoice in the list, and describe it."""
    newest = page.locator("#orders .order").first
    with page.expect_download() as started:
        newest.locator(".download").click()
    file = OUT / started.value.suggested_filename
    started.value.save_as(file)
    return {
        "invoice": newest.locator(".number").inner_text(),
        "total": newest.locator(".total").inner_text(),
        "file": file.name,
        "sha256": hashlib.sha256(file.read_bytes()).hexdigest(),
    }


def main() -> None:
    """Run the task in a browser of its own."""
    with sync_playwright() as playwright:
        print("Starting Chromium", flush=True)
        browser = playwright.chromium.launch(headless=True, timeout=TIMEOUT_MS)
        page = browser.new_page()
        page.set_default_timeout(TIMEOUT_MS)

        page.goto(os.environ["SHOP_URL"] + "/orders")
        if page.is_visible("#sign-in"):
            log_in(page)

        print("Downloading the newest invoice", flush=True)
        result = download_newest_invoice(page)
        page.screenshot(path=OUT / "screenshot.png")
        browser.close()

    result["kernel"] = platform.release()
    (OUT / "result.json").write_text(json.dumps(result, indent=2) + "\n")
    print(f"Saved {result['file']} ({result['total']})")


if __name__ == "__main__":
    main()
