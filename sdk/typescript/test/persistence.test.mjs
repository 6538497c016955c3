// Lifecycle, snapshots, volumes, templates and accounts.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import { AuthenticationError, Cubby, NotFoundError, ServerError } from "cubby-sdk";
import { admin, BASE, failsWith, gather, newTenant, scratchFolder } from "./helpers.mjs";

const { cubby, name, ids, clear } = await newTenant();
after(clear);
const reason = "a test";
const names = (list) => list.map((item) => item.name);

test("a sandbox is saved, forked, put to sleep and reset", async () => {
  const sandbox = await cubby.sandboxes.create(BASE);
  const followed = gather(sandbox.followEvents());
  await sandbox.files.write("state", "saved");
  const { id } = await sandbox.snapshot({ reason });
  await cubby.snapshots.update(id, { name: "first" });
  await cubby.snapshots.verify("first");
  assert.equal((await cubby.snapshots.get("first")).id, id);
  assert.deepEqual(names(await cubby.snapshots.list({ sandboxId: sandbox.id })), ["first"]);

  await sandbox.files.write("state", "later");
  const fork = await sandbox.fork();
  const tree = await sandbox.forkTree(2);
  const earlier = await cubby.snapshots.forkTree("first", 1);
  const states = await Promise.all([fork, ...tree.sandboxes, ...earlier.sandboxes].map(({ files }) => files.readText("state")));
  assert.deepEqual(states, ["later", "later", "later", "saved"]);
  assert.deepEqual((await tree.sandboxes[0].promote()).deleted, [tree.sandboxes[1].id]);
  await Promise.all([fork, tree, earlier].map((held) => held[Symbol.asyncDispose]()));
  assert.deepEqual(await ids(), [sandbox.id]);

  assert.deepEqual([(await sandbox.hibernate()).status, (await sandbox.wake()).status], ["hibernated", "running"]);
  await sandbox.reset({ snapshot: "first" });
  assert.equal(await sandbox.files.readText("state"), "saved");
  await sandbox.setLifecycle({ ttlSeconds: 777 });
  assert.equal((await sandbox.lifecycle()).ttlSeconds, 777);
  await sandbox.destroy();
  assert.equal((await followed).at(-1).type, "deleted");
  assert.deepEqual(await sandbox.events(), await followed);
  await cubby.snapshots.delete("first");
  await failsWith(cubby.snapshots.get("first"), NotFoundError, /first/);
});

test("a volume outlives its sandbox", async (t) => {
  const { volumes } = cubby;
  await volumes.create("data", { sizeMb: 16, reason });
  await cubby.sandboxes.use({ ...BASE, volumes: [{ name: "data", mountPath: "/data" }] }, ({ files }) => files.write("/data/note", "kept on the volume"));
  await volumes.clone("data", "copy");
  await volumes.reset("data");
  await volumes.update("copy", { reason: "another" });
  assert.equal((await volumes.get("copy")).reason, "another");
  const archive = join(await scratchFolder(t), "copy.tar");
  await volumes.download("copy", archive);
  assert.ok((await readFile(archive)).includes("kept on the volume"));
  assert.ok(!Buffer.concat(await gather(await volumes.export("data"))).includes("kept on the volume"));
  assert.deepEqual(names((await cubby.persisted()).filter(({ kind }) => kind === "volume")).sort(), ["copy", "data"]);
  await Promise.all([volumes.delete("data"), volumes.delete("copy")]);
  assert.deepEqual(await volumes.list(), []);
});

test("a build gives its log, and one that fails is an error", async () => {
  const { templates } = cubby;
  const emptyTar = Buffer.alloc(1024);
  const { id } = await templates.build({ name: "broken", base: "base", run: ["echo said-$((6*7)); false"] }, { files: emptyTar });
  const lines = [];
  await failsWith(templates.waitForBuild(id, { onLine: (line) => lines.push(line) }), ServerError, /building the template broken failed/);
  assert.match(lines.join("\n"), /said-42/);
  assert.deepEqual(await templates.buildLog(id), lines);
  assert.deepEqual((await templates.builds()).find((build) => build.id === id), await templates.getBuild(id));
  await failsWith(templates.delete("broken"), NotFoundError, /broken/);
  assert.equal((await templates.waitForBuild((await templates.prepare("base")).id)).status, "done");
  assert.deepEqual((await templates.list()).find((template) => template.name === "base"), await templates.get("base"));
});

test("secrets, keys, tenants and the host", async () => {
  await cubby.secrets.set("TOKEN", "the value", { hosts: ["a.example"] });
  assert.deepEqual(await cubby.secrets.list(), [await cubby.secrets.get("TOKEN")]);
  assert.equal((await cubby.secrets.get("TOKEN")).anyHeader, false);
  assert.equal((await cubby.secrets.set("TOKEN", "the value", { anyHeader: true })).anyHeader, true);
  await cubby.secrets.delete("TOKEN");
  assert.deepEqual(await cubby.secrets.list(), []);

  const key = await admin.keys.create({ tenant: name });
  const holder = new Cubby({ apiKey: key.key });
  assert.deepEqual(await holder.me(), (await admin.keys.list()).find(({ id }) => id === key.id));
  await admin.keys.delete(key.id);
  await failsWith(holder.me(), AuthenticationError, /CUBBY_API_KEY/);

  await admin.tenants.setNetwork(name, { deny: ["b.example"] });
  assert.deepEqual((await admin.tenants.list()).find((tenant) => tenant.name === name).network.deny, ["b.example"]);
  await cubby.health();
  assert.equal(await cubby.ready(), true);
  assert.match((await cubby.host()).isolation, /^(kvm|gvisor|emulated)$/);
  assert.match(await admin.metrics(), /^cubby_/m);
});
