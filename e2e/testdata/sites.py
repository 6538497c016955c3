"""Prints which sites get a process of their own, as a frame and as the next page of a tab."""

import json

from playwright.sync_api import sync_playwright
from resident import attach

PAGE = '<iframe src="https://framed.example/"></iframe><a href="https://next.example/">next</a>'

with sync_playwright() as playwright:
    browser, page = attach(playwright)
    tools = browser.new_browser_cdp_session()

    def renderers():
        processes = tools.send("SystemInfo.getProcessInfo")["processInfo"]
        return {process["id"] for process in processes if process["type"] == "renderer"}

    page.route("**", lambda route: route.fulfill(content_type="text/html", body="empty"))
    page.route(
        "https://first.example/", lambda route: route.fulfill(content_type="text/html", body=PAGE)
    )
    page.goto("https://first.example/")
    targets = tools.send("Target.getTargets")["targetInfos"]
    frames = [target["url"] for target in targets if target["type"] == "iframe"]
    before = renderers()
    page.click("a")
    page.wait_for_url("https://next.example/")
    print(json.dumps({"frames": frames, "new_processes": len(renderers() - before)}))
    page.close()
