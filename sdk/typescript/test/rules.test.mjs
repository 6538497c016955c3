// The parts of write rules and approvals that need no sandbox.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { Cubby, InvalidRequestError } from "cubby-sdk";
import { BASE, failsWith, newTenant } from "./helpers.mjs";
import { serve } from "./proxy.mjs";

const FIELDS = { itemId: "7", gift_note: "hi" };
const { cubby: owner } = await newTenant();

test("a profile keeps its rules exactly", async () => {
  const rule = { url: "/cart", fields: { ...FIELDS, coupon: null }, graphql: "addToCart" };
  await owner.profiles.set("rules", { reason: "a test", writes: { default: "ask", askSeconds: 9, allow: [rule] } });
  assert.deepEqual((await owner.profiles.get("rules")).writes.allow, [{ ...rule, graphql: ["addToCart"] }]);
  assert.deepEqual((await owner.profiles.update("rules", { writes: { allow: [] } })).writes, { default: "ask", askSeconds: 9, allow: [] });
});

test("a mistake in the rules is refused", async () => {
  const allowing = (part) => ({ allow: [{ url: "/cart", ...part }] });
  for (const [writes, words] of [
    [{}, /writes is empty/],
    [{ allow: undefined }, /writes\.allow is not/],
    [allowing({ max: 0 }), /allow\[0\]\.max/],
    [allowing({ max: null }), /allow\[0\]\.max is not/],
    [allowing({ fields: { qty: undefined } }), /fields\.qty is not/],
    [allowing({ fields: { qty: [NaN] } }), /fields\.qty\[0\] is not/],
    [allowing({ fields: new URLSearchParams(FIELDS) }), /fields is not/],
    [allowing({ graphql: [] }), /graphql is empty/],
  ]) {
    await failsWith(owner.sandboxes.create({ ...BASE, writes }), InvalidRequestError, words);
  }
  await failsWith(owner.approvals.decide("any", "approve", { remember: { url: undefined } }), InvalidRequestError, /remember\.url is not/);
});

test("no timer cuts or repeats a call that is held for an hour", async (t) => {
  const arrivals = new EventTarget();
  const waiting = [];
  const url = await serve(t, (request, response) => {
    if (request.url === "/v1/sandboxes/sb1") return response.end('{"id": "sb1"}');
    waiting.push(response);
    arrivals.dispatchEvent(new Event("call"));
  });
  const { browser } = await new Cubby({ url, apiKey: "key" }).sandboxes.get("sb1");
  t.mock.timers.enable({ apis: ["setTimeout"] });
  for (const call of [() => browser.click("#send"), () => browser.markdown()]) {
    const reply = call();
    await once(arrivals, "call");
    t.mock.timers.tick(3660 * 1000);
    waiting.at(-1).end('{"title": "late"}');
    assert.equal((await reply).title, "late");
  }
  assert.equal(waiting.length, 2);
});
