import json
import sys

from playwright.sync_api import sync_playwright
from resident import attach

with sync_playwright() as playwright:
    _, page = attach(playwright)
    page.goto(sys.argv[1] + "/login")
    print(json.dumps(page.locator("html[data-mark]").get_attribute("data-mark")))
