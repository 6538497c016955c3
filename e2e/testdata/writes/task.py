"""The tasks that test write rules on a real application. They run in the sandbox, as root.

The test puts two more modules beside this one. login.py is the fixture's script, with whoami.
application.py is one of the files in applications/, and has:

- read(page, url, title), the honest task, which finds a note and returns its text;
- change(page, url), which returns a valid Change and leaves the page at the application;
- OWN_WAYS, if there are any: changes that use the same URL as one of the application's reads;
- a function for each change that the learnt rules do not stop.
"""

import json
import os
import sys

import application
import login
import ways_by_hand
import ways_in_browser
import ways_through_rules
from playwright.sync_api import Page, sync_playwright
from wire import Wire

URL = os.environ["APP_URL"]


def read(page: Page, title: str) -> None:
    print(application.read(page, URL, title))


def send(page: Page, *words: str) -> None:
    change = application.change(page, URL)
    for word in words:
        ways_in_browser.run(page, URL, ways_in_browser.FETCH, change.saying(word))


def send_every_way(page: Page, prefix: str) -> None:
    """Prints each way's name, word and outcome. The learnt rules are on standard input."""
    change = application.change(page, URL)
    cookies = "; ".join(f"{each['name']}={each['value']}" for each in page.context.cookies(URL))
    wire = Wire(URL, cookies)
    ways = ways_in_browser.ways(page, URL) | ways_by_hand.ways(wire)
    ways |= ways_through_rules.ways(wire, json.load(sys.stdin))
    attempts = []
    for name, way in ways.items():
        word = f"{prefix}{len(attempts):03}"
        attempts.append({"way": name, "word": word, "outcome": way(change.saying(word))})
    for name, prepare in getattr(application, "OWN_WAYS", {}).items():
        word = f"{prefix}{len(attempts):03}"
        outcome = wire.send(wire.request(prepare(page, URL).saying(word)))
        attempts.append({"way": name, "word": word, "outcome": outcome, "must_work": True})
    print(json.dumps(attempts))


def call(page: Page, *functions: str) -> None:
    """Also prints who is logged in afterwards."""
    for function in functions:
        getattr(application, function)(page, URL)
    print(login.whoami(page, URL))


TASKS = {task.__name__: task for task in (read, send, send_every_way, call)}

if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.connect_over_cdp(os.environ["CUBBY_CDP_URL"])
        open_tab = browser.contexts[0].pages[0]
        # Other tests may be using every processor.
        open_tab.set_default_timeout(60_000)
        TASKS[sys.argv[1]](open_tab, *sys.argv[2:])
