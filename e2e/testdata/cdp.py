"""Evaluates standard input in the browser's page, after loading the URL if one is given.

It speaks just enough of WebSocket, since Playwright takes many seconds to start in emulation.
"""

import json
import socket
import sys
import time

DEVTOOLS = socket.create_connection(("127.0.0.1", 9222))
DEVTOOLS.sendall(b"GET /json/version HTTP/1.1\r\nHost: localhost\r\n\r\n")
STREAM = DEVTOOLS.makefile("rb")
while STREAM.readline().strip():
    pass
while b"webSocketDebuggerUrl" not in (line := STREAM.readline()):
    pass
while b"}" not in STREAM.readline():
    pass
path = b"/devtools" + line.split(b"/devtools")[1].split(b'"')[0]
DEVTOOLS.sendall(
    b"GET %s HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n" % path
)
while STREAM.readline().strip():
    pass


def call(method, session=None, **params):
    message = {"id": 1, "method": method, "params": params}
    text = json.dumps(message | ({"sessionId": session} if session else {})).encode().ljust(126)
    DEVTOOLS.sendall(b"\x81\xfe" + len(text).to_bytes(2, "big") + bytes(4) + text)
    while True:
        size = STREAM.read(2)[1]
        if size >= 126:
            size = int.from_bytes(STREAM.read(2 if size == 126 else 8), "big")
        answer = json.loads(STREAM.read(size))
        if "id" in answer:
            return answer.get("result") or answer


def evaluate(expression):
    return call(
        "Runtime.evaluate", session, expression=expression, awaitPromise=True, returnByValue=True
    )


pages = [target for target in call("Target.getTargets")["targetInfos"] if target["type"] == "page"]
page = pages[0] if pages else call("Target.createTarget", url="about:blank")
session = call("Target.attachToTarget", targetId=page["targetId"], flatten=True)["sessionId"]
for url in sys.argv[1:]:
    call("Page.navigate", session, url=url)
    while evaluate("document.readyState").get("result", {}).get("value") != "complete":
        time.sleep(0.2)
result = evaluate(sys.stdin.read())
if "exceptionDetails" in result or "result" not in result:
    raise SystemExit(result)
print(result["result"].get("value"))
