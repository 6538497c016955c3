// Write rules, approvals and keys with roles.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { AuthenticationError, Cubby, NotFoundError } from "cubby-sdk";
import { admin, eventually, failsWith, newTenant } from "./helpers.mjs";

const { SHOP_URL: shop, SHOP_USER: user, SHOP_PASSWORD: password } = process.env;
// The shop has no POST at /echo, so its 405 shows that a request was sent.
const FORM = "<form method=post action=/echo><input name=itemId value=7><input name=gift_note value=hi><button id=send>Send</button></form>";
const FIELDS = { itemId: "7", gift_note: "hi" };

const { name: tenant, cubby: owner } = await newTenant();
await owner.profiles.set("shop", {
  reason: "a test",
  network: { allow: [shop] },
  startUrl: `${shop}/orders`,
  login: { url: `${shop}/login`, user, password },
  writes: { default: "deny", ask: [{ method: "POST", url: `${shop}/echo` }] },
});
after(() => owner.profiles.delete("shop"));

async function clientWith(role, options) {
  const { key: apiKey } = await admin.keys.create({ tenant, role, profiles: ["shop"] });
  return new Cubby({ apiKey, ...options });
}
const agent = await clientWith("agent");
const approver = await clientWith("approver");
const task = await agent.sandboxes.create({ profile: "shop" });

/** Leaves out the WebSocket of the shop's start page. */
const posts = (writes) => writes.filter(({ method }) => method === "POST").map(({ allowed, status }) => [allowed, status]);

test("a click waits for a decision", async () => {
  const seen = [];
  const onHeldWrite = async (held) => {
    seen.push({ held, listed: await approver.approvals.list(), got: await approver.approvals.get(held.id) });
    await approver.approvals.decide(held.id, "approve", { remember: { ...held.rule, max: 2 } });
  };
  const listening = await clientWith("agent", { onHeldWrite });
  const id = await listening.sandboxes.use({ profile: "shop" }, async (sandbox) => {
    const page = await sandbox.page();
    await page.goto(`${shop}/reviews`);
    await page.evaluate(`document.body.innerHTML = ${JSON.stringify(FORM)}`);
    assert.deepEqual(posts((await sandbox.browser.click("#send")).writes), [[true, 405]]);

    const [{ held }] = seen;
    assert.deepEqual(seen, [{ held, listed: [held], got: held }]);
    assert.deepEqual([held.fields, held.rule.fields], [FIELDS, { ...FIELDS, "*": [] }]);
    assert.deepEqual((await sandbox.refresh()).rememberedWrites.allow, [{ ...held.rule, max: 2 }]);
    assert.deepEqual((await sandbox.suggestWrites()).allow.map(({ url }) => url), [`${shop}/echo`]);
    return sandbox.id;
  });
  assert.deepEqual(posts(await listening.writes.list(id)), [[true, 405]]);
});

test("an agent sees its held request, and cannot decide", async () => {
  const sending = task.exec(`curl -sS -F doc=@/etc/passwd ${shop}/echo`);
  await eventually("the request is held", async () => (await task.approvals()).length > 0);
  const [held] = await task.approvals();
  assert.deepEqual(held.files.map(({ field, name }) => [field, name]), [["doc", "passwd"]]);
  await failsWith(agent.approvals.decide(held.id, "approve"), AuthenticationError, /agent's key/);

  assert.equal((await approver.approvals.picture(held.id)).toString("hex", 0, 2), "ffd8");
  assert.equal((await approver.approvals.decide(held.id, "deny")).decision, "deny");
  assert.match((await sending).stdoutText, /denied/);
  assert.deepEqual(posts(await task.writes()), [[false, 0]]);
  await failsWith(approver.approvals.get(held.id), NotFoundError, /./);
});

test("aborting an agent's call kills its command", async () => {
  const stop = new AbortController();
  const isRunning = async () => (await task.exec("pgrep -x sleep")).exitCode === 0;
  const sleeping = task.exec("sleep 1000", { signal: stop.signal }).catch((reason) => reason);
  await eventually("it runs", isRunning);
  stop.abort("enough");
  assert.equal(await sleeping, "enough");
  // If the call were not abandoned, the server would keep it for 20 s, for a retry.
  const began = Date.now();
  await eventually("it is killed", async () => !(await isRunning()));
  assert.ok(Date.now() - began < 15_000);
});

test("forks and batches take rules", async () => {
  // Without its empty list, this would allow every write.
  const writes = { allow: [] };
  const stored = { default: "deny", allow: [] };
  for (const fork of [await task.fork({ writes }), ...(await task.forkTree(1, { writes })).sandboxes]) {
    assert.deepEqual(fork.info.writes, stored);
    await fork.destroy();
  }
  const [outcome] = await agent.batch([1], (sandbox) => sandbox.info.writes, { profile: "shop", writes });
  assert.deepEqual(outcome.value ?? outcome.error, stored);
});
