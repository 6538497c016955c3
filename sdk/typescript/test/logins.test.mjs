// A task that lost its login never succeeds. These tests answer for the server themselves.
import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { CommandFailedError, Cubby, LoggedOutError, LoginRequiredError } from "cubby-sdk";
import { failsWith } from "./helpers.mjs";
import { serve } from "./proxy.mjs";

const CREATE = "POST /v1/sandboxes";
const EXEC = "POST /v1/sandboxes/sb1/exec";
const CHECK = "POST /v1/sandboxes/sb1/check-login";
const DESTROY = "DELETE /v1/sandboxes/sb1";

const EXIT = { exit_code: 0, stdout: "", stderr: "" };
const LOGGED_OUT = [200, { logged_out: true, login: "renewed" }];
const SITE_DOWN = [502, { error: "the site is down", code: "site_unavailable" }];
const MET_LOGIN_PAGE = [200, { ...EXIT, logged_out: true }];

/** Returns a client of a server that gives these replies, and the bodies that the server has received, by route. */
async function answering(t, special) {
  const replies = {
    [CREATE]: [200, { id: "sb1", profile: "shop" }],
    [EXEC]: [200, EXIT],
    [CHECK]: [200, { logged_out: false, login: "valid" }],
    [DESTROY]: [204],
    ...special,
  };
  const received = new Map();
  const url = await serve(t, async (request, response) => {
    const route = `${request.method} ${request.url}`;
    received.set(route, await text(request));
    const [status, body] = replies[route];
    response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
  });
  return { cubby: new Cubby({ url, apiKey: "key" }), received };
}

async function runTask(t, replies, options = {}) {
  const { cubby, received } = await answering(t, replies);
  const [outcome] = await cubby.batch([1], (sandbox) => sandbox.exec("true", { check: true }), { fromSnapshot: "s", ...options });
  return { ...outcome, received };
}

test("a batch checks a profile's login before it destroys the sandbox", async (t) => {
  const checked = await runTask(t, {});
  assert.deepEqual([checked.ok, ...checked.received.keys()], [true, CREATE, EXEC, CHECK, DESTROY]);
  const plain = await runTask(t, { [CREATE]: [200, { id: "sb1" }] });
  assert.deepEqual([plain.ok, plain.received.has(CHECK)], [true, false]);
});

test("a task fails unless its login passes the check", async (t) => {
  for (const [reply, code, words] of [
    [LOGGED_OUT, "logged_out", /run it again/],
    [[200, { logged_out: false, login: "required" }], "logged_out", /log the profile in/],
    [SITE_DOWN, "login_check_failed", /could not be checked.*the site is down/],
  ]) {
    const { ok, error, received } = await runTask(t, { [CHECK]: reply });
    assert.deepEqual([ok, error.constructor, error.code, received.has(DESTROY)], [false, LoggedOutError, code, true]);
    assert.match(error.message, words);
  }
});

test("a task that failed keeps its own error, and a known logout is not checked again", async (t) => {
  const failed = await runTask(t, { [EXEC]: [200, { ...EXIT, exit_code: 3 }], [CHECK]: LOGGED_OUT });
  assert.deepEqual([failed.error.constructor, failed.received.has(CHECK)], [CommandFailedError, true]);
  const known = await runTask(t, { [EXEC]: MET_LOGIN_PAGE });
  assert.deepEqual([known.error.constructor, known.received.has(CHECK)], [CommandFailedError, false]);
});

test("a task may log out on purpose", async (t) => {
  for (const reply of [LOGGED_OUT, SITE_DOWN]) {
    const { ok, received } = await runTask(t, { [EXEC]: MET_LOGIN_PAGE, [CHECK]: reply }, { logsOut: true });
    assert.deepEqual([ok, received.has(CHECK), received.get(CREATE)], [true, true, '{"from_snapshot":"s"}']);
  }
});

test("codes, passkeys and causes", async (t) => {
  const profile = [200, { code_request: { url: "https://id.example" }, passkeys: [] }];
  const { cubby, received } = await answering(t, {
    "POST /v1/profiles/shop/code": profile,
    "DELETE /v1/profiles/shop/passkeys": profile,
    "POST /v1/profiles/shop/check": [409, { error: "no code came", code: "login_required", cause: "code_not_given" }],
  });
  assert.equal((await cubby.profiles.giveCode("shop", "007")).codeRequest.url, "https://id.example");
  assert.equal(received.get("POST /v1/profiles/shop/code"), '{"code":"007"}');
  assert.deepEqual((await cubby.profiles.forgetPasskeys("shop")).passkeys, []);
  const error = await failsWith(cubby.profiles.check("shop"), LoginRequiredError, /no code came/);
  assert.equal(error.cause, "code_not_given");
});
