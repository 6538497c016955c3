import contextlib
import json
import sys

from playwright.sync_api import Error, sync_playwright
from resident import attach

recorder, shop = sys.argv[1:]
with sync_playwright() as playwright:
    _, page = attach(playwright)
    target = page.context.new_cdp_session(page).send("Target.getTargetInfo")["targetInfo"]
    draws = {"target id": target["targetId"], "Math.random": page.evaluate("`${Math.random()}`")}
    with contextlib.suppress(Error):  # it hangs up after the ClientHello
        page.goto(recorder)
    page = page.context.new_page()
    page.goto(shop + "/login")
    draws["randomUUID"] = page.evaluate("crypto.randomUUID()")
    draws["getRandomValues"] = page.evaluate("`${crypto.getRandomValues(new Uint32Array(4))}`")
print(json.dumps(draws))
