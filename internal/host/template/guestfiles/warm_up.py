"""Runs in a template just before it is baked, and leaves no page open."""

import os
import shutil
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import BrowserContext, sync_playwright

PAGE = """<!doctype html><meta charset="utf-8"><h1>Cubby</h1>
<p style="font-family: sans-serif">Text 漢字 مرحبا สวัสดี नमस्ते 🙂</p>
<form><input name="q"><button>Go</button></form>""".encode()
PATIENCE_MS = 240_000


class Site(BaseHTTPRequestHandler):
    """Serves one page, so that the browser's network code runs too."""

    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(PAGE)

    def log_message(self, format: str, *args: object) -> None:
        pass


def visit(context: BrowserContext, url: str) -> None:
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    page.goto(url)
    page.fill("input", "warm")
    page.screenshot()
    page.close()


def busy_ticks() -> int:
    with open("/proc/stat") as stat:
        user, nice, system = stat.readline().split()[1:4]
    return int(user) + int(nice) + int(system)


def await_quiet() -> None:
    """Lets the browser finish tidying up, which every copy would otherwise do again."""
    for _ in range(10):
        before = busy_ticks()
        time.sleep(2)
        if busy_ticks() - before <= 4:
            return


def main() -> None:
    site = ThreadingHTTPServer(("127.0.0.1", 0), Site)
    threading.Thread(target=site.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{site.server_port}/"
    node = subprocess.Popen(["node", "-e", "require('playwright'); require('puppeteer')"])
    with sync_playwright() as playwright:
        chromium = playwright.chromium
        resident = chromium.connect_over_cdp(os.environ["CUBBY_CDP_URL"], timeout=PATIENCE_MS)
        visit(resident.contexts[0], url)
        resident.close()
        own = chromium.launch(headless=True, timeout=PATIENCE_MS)
        visit(own.new_context(), url)
        own.close()
    if node.wait() != 0:
        raise SystemExit("Node could not load Playwright and Puppeteer")
    for entry in os.scandir("/tmp"):
        if entry.name.startswith("playwright"):
            shutil.rmtree(entry.path, ignore_errors=True)
    await_quiet()


main()
