"""Writes a video, a HAR, a trace, a PDF and a download, in a new browser and the resident one."""

import os
import sys

from playwright.sync_api import sync_playwright


def write_artifacts(browser, folder):
    context = browser.new_context(
        viewport={"width": 320, "height": 240},
        record_video_dir=folder,
        record_har_path=f"{folder}/page.har",
    )
    context.tracing.start(screenshots=True, snapshots=True, sources=True)
    page = context.new_page()
    page.goto(sys.argv[1])
    with page.expect_download() as download:
        page.click("a")
    download.value.save_as(f"{folder}/download.txt")
    page.pdf(path=f"{folder}/page.pdf")
    page.evaluate("paint()")
    context.tracing.stop(path=f"{folder}/trace.zip")
    context.close()
    page.video.save_as(f"{folder}/video.webm")


with sync_playwright() as playwright:
    write_artifacts(playwright.chromium.launch(), "python-launched")
    resident = playwright.chromium.connect_over_cdp(os.environ["CUBBY_CDP_URL"])
    write_artifacts(resident, "python-resident")
