"""The real objects that generated requests are aimed at."""

import functools
import os
import re
import time

import requests

API = os.environ["CUBBY_API"]
if not re.fullmatch(r"http://127\.0\.0\.1:\d+", API):
    raise SystemExit("CUBBY_API must be a loopback URL")
ADMIN_KEY = os.environ["CUBBY_API_KEY"]
# This key can neither lift its tenant's policy nor have a built-in image downloaded afresh.
TENANT_KEY = os.environ["TENANT_KEY"]
SITE = os.environ["SITE_URL"]
# A sandbox of the profile "shop", which is logged in to the site.
BROWSER = os.environ["BROWSER_SANDBOX"]
PORT = 8000

session = requests.Session()


def call(method, path, body=None, key=TENANT_KEY):
    reply = session.request(
        method, f"{API}/v1/{path}", json=body, headers={"Authorization": f"Bearer {key}"}
    )
    # What is being deleted may have expired by itself.
    assert reply.ok or (method, reply.status_code) == ("DELETE", 404), f"{path}: {reply.text}"
    return reply.json() if reply.content else None


def new_sandbox(**fields):
    return call("POST", "sandboxes", {"template": "base", "ttl_seconds": 3600} | fields)["id"]


def new_volume(name):
    return call("POST", "volumes", {"name": name, "size_mb": 16})["name"]


def new_secret(name):
    return call("PUT", f"secrets/{name}", {"value": "a value", "hosts": [SITE]})["name"]


def new_snapshot():
    return call("POST", f"sandboxes/{PLAIN}/snapshots")["id"]


def new_profile():
    # A PUT would keep the policy and the login that generated requests have given the last one.
    call("DELETE", "profiles/spare")
    return call("PUT", "profiles/spare", {"reason": "a test", "start_url": SITE})["name"]


def new_key():
    return call("POST", "keys", {"tenant": "other"}, ADMIN_KEY)["id"]


def new_template():
    form = {"spec": (None, '{"name": "spare", "base": "base"}')}
    headers = {"Authorization": f"Bearer {TENANT_KEY}"}
    return session.post(f"{API}/v1/templates/build", files=form, headers=headers).json()["name"]


def new_recording():
    return call("POST", f"sandboxes/{new_sandbox()}/recordings")["id"]


def filmed():
    """Return a recording that has ended, and one of its frames."""
    recording = call("POST", f"sandboxes/{BROWSER}/recordings")["id"]
    while not (
        frames := [m for m in call("GET", f"recordings/{recording}/timeline") if "frame" in m]
    ):
        time.sleep(0.1)
    call("POST", f"recordings/{recording}/stop")
    return {"recording": recording, "frame": frames[0]["frame"]}


def ended_login():
    login = call("POST", f"profiles/{new_profile()}/interactive-login")["id"]
    call("DELETE", f"interactive-logins/{login}")
    return login


def new_tab():
    return call("POST", f"sandboxes/{BROWSER}/browser/navigate", {"url": SITE, "new_tab": True})[
        "tab"
    ]


def paused_sandbox():
    sandbox = new_sandbox()
    call("POST", f"sandboxes/{sandbox}/pause")
    return sandbox


def fork_in_a_tree():
    return call("POST", f"sandboxes/{PLAIN}/fork-tree", {"count": 1})["children"][0]["id"]


def sandbox_with_held_write():
    """Return a sandbox in which one write has been sent, and another waits for a person."""
    rules = {"default": "ask", "allow": [{"url": SITE + "/sent"}], "ask_seconds": 3600}
    sandbox = new_sandbox(writes=rules)
    cmd = f"curl -d a=1 {SITE}/sent; curl -F a=1 -F file=@/etc/passwd {SITE}/held"
    call("POST", f"sandboxes/{sandbox}/commands", {"cmd": cmd})
    deadline = time.monotonic() + 120
    while not call("GET", f"sandboxes/{sandbox}/approvals"):
        assert time.monotonic() < deadline, "the write was never held"
        time.sleep(0.05)
    return sandbox


def new_approval():
    return call("GET", f"sandboxes/{sandbox_with_held_write()}/approvals")[0]["id"]


@functools.cache
def ended_sandbox():
    sandbox = new_sandbox()
    call("DELETE", f"sandboxes/{sandbox}")
    return sandbox


PLAIN = new_sandbox()
call("POST", f"sandboxes/{PLAIN}/exec", {"cmd": "echo out | tee file; echo err >&2"})
# By the name of the path's parameter.
LASTING = {
    "id": PLAIN,
    "snapshot": new_snapshot(),
    "volume": new_volume("lasting"),
    "secret": new_secret("LASTING"),
    "profile": "shop",
    "name": "base",
    "build": call("POST", "templates/base/prepare")["id"],
    "port": PORT,
    "download": "report.txt",
    "login": ended_login(),
    **filmed(),
}


call("PUT", "webhook", {"url": SITE + "/hook"})


def finished_command():
    call("POST", f"sandboxes/{PLAIN}/exec", {"cmd": "echo out; echo err >&2"})
    return call("GET", f"sandboxes/{PLAIN}/commands")[-1]["id"]


def tidy():
    """Deletes all that is not lasting, which frees the quota for the next operation."""
    call("PUT", "webhook", {"url": SITE + "/hook"})
    kept = {BROWSER, *LASTING.values()}
    for kind in "sandboxes", "snapshots", "volumes", "templates":
        for item in call("GET", kind):
            name = item.get("id") or item["name"]
            if (
                name not in kept
                and not item.get("is_global")
                and item.get("kind", "manual") == "manual"
            ):
                call("DELETE", f"{kind}/{name}")
