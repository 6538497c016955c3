"""Makes browser calls through the Python SDK, in the sandbox whose id is the argument.

serve.ts describes the protocol.
"""

import base64
import json
import sys
import time

from cubby import Cubby, Sandbox


def act(sandbox: Sandbox, request: dict[str, str]) -> str | bytes:
    match request["action"]:
        case "navigate":
            return sandbox.browser.navigate(request["url"]).url
        case "click":
            return sandbox.browser.click(request["selector"]).url
        case "screenshot":
            return sandbox.browser.screenshot()
        case other:
            raise ValueError(f"there is no action {other}")


with Cubby() as cubby:
    sandbox = cubby.sandboxes.get(sys.argv[1])
    print("{}", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        start = time.perf_counter()
        value = act(sandbox, request)
        milliseconds = (time.perf_counter() - start) * 1000
        if isinstance(value, bytes):
            content = {"picture": base64.b64encode(value).decode()}
        else:
            content = {"text": value}
        print(json.dumps({"milliseconds": milliseconds, **content}), flush=True)
