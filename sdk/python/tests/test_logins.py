"""A task that lost its login never succeeds. These tests answer for the server themselves."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from cubby import AsyncCubby, CommandFailedError, Cubby, LoggedOutError, LoginRequiredError, types

CREATE = "POST /v1/sandboxes"
EXEC = "POST /v1/sandboxes/sb1/exec"
CHECK = "POST /v1/sandboxes/sb1/check-login"
DESTROY = "DELETE /v1/sandboxes/sb1"

LOGGED_OUT = (200, {"logged_out": True, "login": "renewed"})
SITE_DOWN = (502, {"error": "the site is down", "code": "site_unavailable"})
EXIT = {"exit_code": 0, "duration_ms": 1, "timed_out": False, "truncated": False}
MET_LOGIN_PAGE = (200, {**EXIT, "stdout": "", "stderr": "", "logged_out": True})


def reply_of(kind, **fields):
    """Return a reply in which each required field that is not given is null."""
    names = kind.__dataclass_fields__
    blank = {"str": "", "int": 0, "bool": False, "datetime": "2030-01-01T00:00:00Z", "Network": {}}
    return 200, {**{name: blank.get(names[name].type) for name in names}, **fields}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        route = f"{self.command} {self.path}"
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.received[route] = body
        status, reply = self.server.replies[route]
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_DELETE = answer


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.url = f"http://127.0.0.1:{running.server_port}"
        running.received = {}
        running.replies = {
            CREATE: reply_of(types.SandboxInfo, id="sb1", profile="shop"),
            EXEC: (200, {**EXIT, "stdout": "", "stderr": ""}),
            CHECK: (200, {"logged_out": False, "login": "valid"}),
            DESTROY: (200, {}),
        }
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture(params=["sync", "async"])
def run_task(request, server):
    """Run a batch of one command with either client, and return its outcome."""

    def task(sandbox, _):
        return sandbox.exec("true", check=True)

    async def run_async(options):
        async with AsyncCubby(server.url, "key") as client:
            return await client.batch([1], task, **options)

    def run(**options):
        if request.param == "async":
            return asyncio.run(run_async(options))[0]
        with Cubby(server.url, "key") as client:
            return client.batch([1], task, **options)[0]

    return run


def test_the_login_is_checked_before_the_sandbox_is_destroyed(server, run_task):
    assert run_task(from_snapshot="s").ok
    assert list(server.received) == [CREATE, EXEC, CHECK, DESTROY]


def test_a_sandbox_with_no_profile_is_not_checked(server, run_task):
    server.replies[CREATE] = reply_of(types.SandboxInfo, id="sb1")
    assert run_task().ok
    assert CHECK not in server.received


@pytest.mark.parametrize(
    ("reply", "code", "words"),
    [
        (LOGGED_OUT, "logged_out", "run it again"),
        ((200, {"logged_out": False, "login": "required"}), "logged_out", "log the profile in"),
        (SITE_DOWN, "login_check_failed", "the site is down"),
    ],
)
def test_a_task_fails_unless_its_login_passes(server, run_task, reply, code, words):
    server.replies[CHECK] = reply
    outcome = run_task(profile="shop")
    assert isinstance(outcome.error, LoggedOutError)
    assert (outcome.error.code, outcome.destroy_error) == (code, None)
    assert words in str(outcome.error)
    assert DESTROY in server.received


def test_a_task_that_failed_keeps_its_own_error(server, run_task):
    server.replies[EXEC] = (200, {**EXIT, "stdout": "", "stderr": "", "exit_code": 3})
    server.replies[CHECK] = LOGGED_OUT
    assert isinstance(run_task(profile="shop").error, CommandFailedError)
    assert CHECK in server.received


def test_a_known_logout_is_not_checked_again(server, run_task):
    server.replies[EXEC] = MET_LOGIN_PAGE
    assert run_task(profile="shop").error.code == "logged_out"
    assert CHECK not in server.received


@pytest.mark.parametrize("reply", [LOGGED_OUT, SITE_DOWN])
def test_a_task_may_log_out_on_purpose(server, run_task, reply):
    server.replies.update({EXEC: MET_LOGIN_PAGE, CHECK: reply})
    assert run_task(profile="shop", logs_out=True).ok
    assert CHECK in server.received
    assert json.loads(server.received[CREATE]) == {"profile": "shop"}


def test_codes_passkeys_and_causes(server):
    request = {"url": "https://id.example", "expires_at": "2030-01-01T00:00:00Z"}
    profile = reply_of(types.Profile, code_request=request, passkeys=[{"site": "id.example"}])
    refusal = {"error": "no code came", "code": "login_required", "cause": "code_not_given"}
    server.replies["POST /v1/profiles/shop/code"] = profile
    server.replies["DELETE /v1/profiles/shop/passkeys"] = profile
    server.replies["POST /v1/profiles/shop/check"] = (409, refusal)
    with Cubby(server.url, "key") as client:
        assert client.profiles.give_code("shop", "007").code_request.url == "https://id.example"
        assert client.profiles.forget_passkeys("shop").passkeys[0].site == "id.example"
        with pytest.raises(LoginRequiredError) as caught:
            client.profiles.check("shop")
    assert caught.value.cause == "code_not_given"
    assert json.loads(server.received["POST /v1/profiles/shop/code"]) == {"code": "007"}
