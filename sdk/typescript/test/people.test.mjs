// What a person sees or is asked for: live links, recordings, logins by hand and the webhook.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { inspect } from "node:util";
import { LoginRequiredError, NotFoundError } from "cubby-sdk";
import { failsWith, newTenant, scratchFolder } from "./helpers.mjs";

const { SHOP_URL: shop } = process.env;
const { cubby } = await newTenant();
const { interactiveLogins, profiles, recordings, webhook } = cubby;

test("a recording outlives its sandbox", async (t) => {
  const { id, sandboxId } = await cubby.sandboxes.use({ network: { allow: [shop] } }, async (sandbox) => {
    const recording = await sandbox.record();
    await sandbox.browser.navigate(`${shop}/login?secret=1`);
    assert.equal((await sandbox.thumbnail()).readUInt16BE(0), 0xffd8);
    const link = await sandbox.liveLink({ viewOnly: true, expiresSeconds: 60 });
    assert.equal(link.liveUrl.split("#")[0], sandbox.liveUrl.split("#")[0]);
    assert.doesNotMatch(inspect(link), /#/);
    assert.equal((await cubby.hosts())[0].awake, 1);
    return recordings.stop(recording.id);
  });
  const moments = await recordings.timeline(id);
  assert.ok(moments.some(({ url }) => url === `${shop}/login`));
  const archive = join(await scratchFolder(t), "all.zip");
  await recordings.download(id, archive);
  assert.ok((await readFile(archive)).includes(await recordings.frame(id, moments.find(({ frame }) => frame).frame)));
  assert.deepEqual((await recordings.list({ sandboxId })).map((each) => each.id), [id]);
  await recordings.delete(id);
  await failsWith(recordings.get(id), NotFoundError, /no recording/);
});

test("a login by hand that is cancelled says so", async () => {
  await profiles.set("by-hand", { reason: "a test", startUrl: shop });
  await profiles.setNetwork("by-hand", { allow: [shop] });
  const updated = await profiles.update("by-hand", { reason: "another" });
  assert.deepEqual([updated.reason, updated.network.allow], ["another", [shop]]);
  const { id } = await interactiveLogins.begin("by-hand", { timeoutSeconds: 60 });
  assert.equal((await interactiveLogins.get(id)).status, "waiting");
  await interactiveLogins.cancel(id);
  await failsWith(interactiveLogins.wait(id), LoginRequiredError, /cancelled/);
  await profiles.delete("by-hand");
});

test("the webhook's secret is given once, and a link leads to the console", async () => {
  const made = await webhook.set(`${shop}/no-such-page`);
  assert.match(made.secret, /^whsec_/);
  assert.doesNotMatch(inspect(made), /whsec_/);
  assert.equal((await webhook.get()).secret, undefined);
  assert.match((await webhook.test()).failure, /404/);
  await webhook.delete();
  await failsWith(webhook.get(), NotFoundError, /no webhook/);
  assert.match((await cubby.consoleLink()).signInUrl, /\/console\//);
});
