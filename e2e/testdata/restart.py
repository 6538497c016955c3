import contextlib
import json
import os
import subprocess
import sys
import time
import urllib.request

from playwright.sync_api import Error, sync_playwright
from resident import attach


def identity():
    with contextlib.suppress(OSError):
        answer = urllib.request.urlopen(os.environ["CUBBY_CDP_URL"] + "/json/version")
        return json.load(answer)["webSocketDebuggerUrl"]
    return None


shop, found = sys.argv[1], {}
with sync_playwright() as playwright:
    browser, page = attach(playwright)
    page.goto(shop + "/login")
    page.evaluate("localStorage.note = 'kept'")
    for how in ["close", "kill"]:
        old = identity()
        if how == "close":
            with contextlib.suppress(Error):  # it may go before it answers
                browser.new_browser_cdp_session().send("Browser.close")
        else:
            subprocess.run(["pkill", "-9", "chromium"], check=True)
        while identity() in (None, old):
            time.sleep(0.5)
        browser, page = attach(playwright)
        page.goto(shop + "/login")
        found["after " + how] = page.evaluate("localStorage.note")
print(json.dumps(found))
