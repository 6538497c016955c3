"""Schemathesis's hooks: they aim each generated request at real objects, and record its status."""

import functools
import json
import os
from collections import Counter

import schemathesis
import world
from confine import confine
from world import SITE

# How many requests of an operation reach its object in each phase. The rest keep their path.
DEPTH = int(os.environ.get("SCHEMA_DEPTH", "1"))
REACH, COSTLY_REACH = 25 * DEPTH, DEPTH
COSTLY = {
    *("createSnapshot", "verifySnapshot", "fork", "forkTree", "forkSnapshot", "reset"),
    *("exportVolume", "resetVolume", "cloneVolume"),
    *(
        "exportCookies",
        "exportProfileCookies",
        "click",
        "type",
        "chooseFiles",
        "getScreenshot",
        "getPDF",
    ),
    *("navigate", "press", "getMarkdown", "getAccessibility", "getThumbnail"),
}
# These start browsers, so only the first phase reaches them.
LOGINS = {
    "loginProfile",
    "checkProfile",
    "rollbackProfile",
    "importProfileCookies",
    "beginInteractiveLogin",
}

# An operation that would spoil a lasting object gets one of its own.
OWN = {
    **dict.fromkeys(
        ("deleteSandbox", "changeLifecycle", "pause", "hibernate", "wake", "reset"),
        ("id", world.new_sandbox),
    ),
    "deleteFile": ("id", world.new_sandbox),
    "setProxy": ("id", world.new_sandbox),
    "resume": ("id", world.paused_sandbox),
    "promote": ("id", world.fork_in_a_tree),
    **dict.fromkeys(
        ("getCommand", "killCommand", "readOutput"), ("command", world.finished_command)
    ),
    **dict.fromkeys(("changeSnapshot", "deleteSnapshot"), ("snapshot", world.new_snapshot)),
    **dict.fromkeys(("changeVolume", "deleteVolume"), ("volume", lambda: world.new_volume("own"))),
    **dict.fromkeys(
        (
            "putProfile",
            "updateProfile",
            "setProfileNetwork",
            "resetProfile",
            "revokeProfile",
            "deleteProfile",
        ),
        ("profile", world.new_profile),
    ),
    **dict.fromkeys(("setQuota", "setTenantNetwork"), ("name", lambda: "other")),
    "deleteSecret": ("secret", lambda: world.new_secret("OWN")),
    "deleteTemplate": ("name", world.new_template),
    "deleteKey": ("key", world.new_key),
    "deleteRecording": ("recording", world.new_recording),
    "closeTab": ("tab", world.new_tab),
    **dict.fromkeys(
        ("listWrites", "suggestWrites", "listSandboxApprovals"),
        ("id", world.sandbox_with_held_write),
    ),
    **dict.fromkeys(
        ("getApproval", "getApprovalPicture", "decideApproval"),
        ("approval", world.new_approval),
    ),
}

# Chance seldom makes these succeed, so each one's first request is this query and body.
FIRST = {
    "createSandbox": ({}, {"template": "base"}),
    "forkTree": ({}, {"count": 1}),
    "forkSnapshot": ({}, {"count": 1}),
    "createVolume": ({}, {"name": "made", "size_mb": 16}),
    "cloneVolume": ({}, {"name": "made"}),
    "changeVolume": ({}, {"size_mb": 32}),
    "putSecret": ({}, {"value": "another value", "hosts": [SITE]}),
    "putProfile": ({}, {"reason": "a test", "start_url": SITE}),
    "updateProfile": ({}, {"reason": "another"}),
    "buildTemplate": ({}, {"spec": {"name": "made", "base": "base"}}),
    "decideApproval": ({}, {"decision": "deny", "remember": {"url": SITE + "/held"}}),
    "setProxy": ({}, "none"),
    "putWebhook": ({}, {"url": SITE + "/hook"}),
    "importCookies": ({"url": SITE}, b"theme=dark"),
    "importProfileCookies": ({}, json.dumps(world.call("GET", "profiles/shop/cookies")).encode()),
    **dict.fromkeys(("exec", "execStream", "startCommand"), ({}, {"cmd": "echo a; echo b >&2"})),
    **dict.fromkeys(("readFile", "statFile"), ({"path": "file"}, None)),
    "writeFile": ({"path": "written"}, b"text"),
    "deleteFile": ({"path": "/etc/hostname"}, None),
    "listDir": ({"path": "/"}, None),
    "makeDir": ({"path": "folder"}, None),
    "navigate": ({}, {"url": SITE + "/form"}),
    "click": ({}, {"selector": "body"}),
    "type": ({}, {"selector": "#text", "text": "a"}),
    "press": ({}, {"key": "a"}),
    "chooseFiles": ({}, {"selector": "#file", "paths": ["/etc/passwd"]}),
}


class Turn:
    """The requests of one operation in one phase."""

    def __init__(self, operation):
        self.operation = operation
        self.definition = operation.definition.raw
        self.name = self.definition["operationId"]
        self.sent = self.reached = self.followed = 0
        self.aimed = False

    @functools.cached_property
    def objects(self):
        found = dict(world.LASTING)
        if any(
            part in self.operation.path for part in ("/browser/", "/cookies", "/cdp", "/thumbnail")
        ):
            found["id"] = world.BROWSER
        if self.name in OWN:
            parameter, make = OWN[self.name]
            found[parameter] = make()
        return found

    def aim(self, case):
        limit = COSTLY_REACH if self.name in COSTLY else REACH
        if self.name in LOGINS:
            limit = DEPTH if turns[self.name] == 1 else 0
        self.aimed = self.reached < limit and self.sent % 4 != 0
        for parameter, generated in (case.path_parameters or {}).items():
            if self.aimed and parameter in self.objects:
                case.path_parameters[parameter] = self.objects[parameter]
            elif generated in world.LASTING.values():
                case.path_parameters[parameter] = "absent"

    def end_stream(self, case):
        """These two follow until the sandbox ends."""
        if (
            self.name in ("listEvents", "readLogs")
            and str(case.query.get("follow", "False")).lower() != "false"
        ):
            self.followed += 1
            if self.name == "readLogs" and self.followed == 1:
                brief = case.path_parameters["id"] = world.new_sandbox()
                world.call("POST", f"sandboxes/{brief}/exec", {"cmd": "echo out"})
                world.call("PATCH", f"sandboxes/{brief}/lifecycle", {"ttl_seconds": 1})
            else:
                case.path_parameters["id"] = world.ended_sandbox()


turn = None
turns = Counter()


@schemathesis.hook
def before_call(context, case, kwargs):
    global turn
    if turn is None or turn.operation.label != case.operation.label:
        if turn and (turn.operation.method.upper() != "GET" or turn.name in OWN):
            world.tidy()
        turn = Turn(case.operation)
        turns[turn.name] += 1
    admin = "admin key" in turn.definition.get("description", "") or turn.name == "getHost"
    case.headers["Authorization"] = "Bearer " + (world.ADMIN_KEY if admin else world.TENANT_KEY)
    case.query = confine(dict(case.query or {}))
    case.body = confine(case.body, "proxy" if turn.name == "setProxy" else None)
    if "/browser/" in case.path and isinstance(case.body, dict):
        case.body["timeout_seconds"] = case.body.get("timeout_seconds") or 1
    if turn.name == "deleteFile" and isinstance(case.query.get("path"), str):
        case.query["path"] = "/tmp/" + case.query["path"].replace("..", ".")
    if is_its_own(case):
        turn.sent += 1
        if (turns[turn.name], turn.sent) == (1, 1) and turn.name in FIRST:
            case.query, body = FIRST[turn.name]
            if body is not None:
                case.body, case.media_type = (
                    body,
                    next(iter(turn.definition["requestBody"]["content"])),
                )
    turn.aim(case)
    turn.end_stream(case)


def is_its_own(case):
    """Schemathesis also tries the methods that a path does not have."""
    return case.method.upper() == case.operation.method.upper()


@schemathesis.hook
def after_call(context, case, response):
    if is_its_own(case):
        turn.reached += turn.aimed and response.status_code != 400
        with open("statuses", "a") as record:
            print(turn.name, response.status_code, f"{response.elapsed:.3f}", file=record)
