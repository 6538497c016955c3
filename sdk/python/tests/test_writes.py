"""Write rules, approvals and keys with roles."""

import asyncio
import os
import time

import pytest
from faults import answer, until

from cubby import AsyncCubby, AuthenticationError, Cubby, NotFoundError

# The shop has no POST at /echo, so its 405 shows that a request was sent.
FORM = """<form method=post action=/echo><input name=itemId value=7><input name=gift_note value=hi>
<button id=send>Send</button></form>"""
FIELDS = {"itemId": "7", "gift_note": "hi"}


@pytest.fixture(scope="module")
def owner(admin, new_key, shop):
    """A client with no role, whose tenant has the profile "shop"."""
    login = {"user": os.environ["SHOP_USER"], "password": os.environ["SHOP_PASSWORD"]}
    with Cubby(admin.url, new_key().key) as client:
        client.profiles.set(
            "shop",
            reason="a test",
            network={"allow": [shop]},
            start_url=f"{shop}/orders",
            login={"url": f"{shop}/login", **login},
            writes={"default": "deny", "ask": [{"method": "POST", "url": f"{shop}/echo"}]},
        )
        yield client
        client.profiles.delete("shop")


@pytest.fixture(scope="module")
def keys(admin, owner):
    tenant = owner.me().tenant
    roles = ("agent", "approver")
    return {r: admin.keys.create(tenant=tenant, role=r, profiles=["shop"]).key for r in roles}


@pytest.fixture(scope="module")
def task(admin, keys):
    with Cubby(admin.url, keys["agent"]) as agent, agent.sandboxes.create(profile="shop") as made:
        yield made


def posts(writes):
    """Leave out the WebSocket of the shop's start page."""
    return [(write.allowed, write.status) for write in writes if write.method == "POST"]


def test_a_click_waits_for_a_decision(admin, connect, keys, shop):
    seen = []

    def approve(held):
        with Cubby(admin.url, keys["approver"]) as approver:
            seen.append((held, approver.approvals.list(), approver.approvals.get(held.id)))
            approver.approvals.decide(held.id, "approve", remember={**held.rule, "max": 2})

    agent = connect(api_key=keys["agent"], on_held_write=approve)
    with agent.sandboxes.create(profile="shop") as sandbox:
        with sandbox.page() as page:
            page.goto(f"{shop}/reviews")
            page.evaluate("form => { document.body.innerHTML = form }", FORM)
        assert posts(sandbox.browser.click("#send").writes) == [(True, 405)]

        [(held, listed, got)] = seen
        assert listed == [held] == [got]
        assert held.fields == FIELDS
        assert held.rule["fields"] == {**FIELDS, "*": []}
        assert sandbox.refresh().remembered_writes["allow"] == [{**held.rule, "max": 2}]
        assert [rule["url"] for rule in sandbox.suggest_writes()["allow"]] == [f"{shop}/echo"]
    assert posts(agent.writes.list(sandbox.id)) == [(True, 405)]


def test_an_agent_sees_its_held_request_and_cannot_decide(connect, keys, task, shop):
    agent, approver = connect(api_key=keys["agent"]), connect(api_key=keys["approver"])
    sandbox = agent.sandboxes.get(task.id)
    command = sandbox.commands.start(f"curl -sS -F doc=@/etc/passwd {shop}/echo")
    [held] = until(sandbox.approvals)
    assert [(file.field, file.name) for file in held.files] == [("doc", "passwd")]
    with pytest.raises(AuthenticationError, match="agent's key"):
        agent.approvals.decide(held.id, "approve")

    assert approver.approvals.picture(held.id).startswith(b"\xff\xd8")
    assert approver.approvals.decide(held.id, "deny").decision == "deny"
    sandbox.commands.wait(command.id)
    assert posts(sandbox.writes())[-1] == (False, 0)
    with pytest.raises(NotFoundError):
        approver.approvals.get(held.id)


def test_a_listener_may_be_async_and_may_fail(admin, keys, task, shop, caplog):
    async def deny_and_fail(held):
        async with AsyncCubby(admin.url, keys["approver"]) as approver:
            await approver.approvals.decide(held.id, "deny")
        raise RuntimeError("a bug in the listener")

    async def click():
        async with AsyncCubby(admin.url, keys["agent"], on_held_write=deny_and_fail) as agent:
            sandbox = await agent.sandboxes.get(task.id)
            await sandbox.browser.click("#absent", timeout_seconds=2)

    task.commands.start(f"curl -d a=1 {shop}/echo")
    until(task.approvals)
    # The server's clock stands still until the listener has decided.
    with pytest.raises(NotFoundError):
        asyncio.run(click())
    assert "a bug in the listener" in caplog.text


def test_forks_and_batches_take_rules(admin, keys, task):
    # Without its empty list, this would allow every write.
    nothing, stored = {"allow": []}, {"default": "deny", "allow": []}
    with task.fork(writes=nothing) as fork, task.fork_tree(1, writes=nothing) as tree:
        assert [one.info.writes for one in (fork, *tree)] == [stored, stored]
    with Cubby(admin.url, keys["agent"]) as agent:
        [outcome] = agent.batch([1], lambda one, _: one.info.writes, profile="shop", writes=nothing)
    assert outcome.result() == stored


def test_the_clients_timeout_does_not_cut_a_held_call(connect, proxy, keys, task):
    def answer_late(handler):
        time.sleep(0.8)
        answer(200, b'{"tab": "t", "url": "u", "title": "late"}')(handler)

    proxy.on("/browser/click", answer_late)
    sandbox = connect(proxy.url, keys["agent"], timeout_seconds=0.5).sandboxes.get(task.id)
    assert sandbox.browser.click("#send", timeout_seconds=0.01).title == "late"
    assert len(proxy.keys_of("/browser/click")) == 1
