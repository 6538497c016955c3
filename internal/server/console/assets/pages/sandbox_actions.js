// The actions on a sandbox, for its card and its page.
import { call, get, path } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { when } from "../lib/format.js";
import { go } from "../lib/page.js";
import { ask, badge, button, confirmThen, field, hostList, isolationBadge, select, tick, toast } from "../lib/parts.js";
import { isOwner } from "../lib/role.js";

const HOUR = 3600;

export const openSandbox = (id) => go(path`/console/sandboxes/${id}`);

export const sandboxLink = (id) => h("a.id", { href: path`/console/sandboxes/${id}` }, id);

export const sandboxBadges = (box) => [
  badge(box.status),
  isolationBadge(box.isolation),
  box.login === "required" && badge("login_required"),
  box.taken_over && badge("taken_over"),
  box.recording_id && badge("recording"),
];

/** Asks what to create the sandbox from, unless `source` says so, as in ["from_snapshot", id]. */
export async function createSandbox(source) {
  // An agent's key can start only from a profile.
  const templates = !source && isOwner() ? await get("/v1/templates") : [];
  const profiles = source ? [] : await get("/v1/profiles");
  if (!source && templates.length + profiles.length === 0) throw new Error("this key names no profile that exists");
  const sources = [
    ...templates.sort((a, b) => (b.name === "browser") - (a.name === "browser")).map(({ name }) => [`template ${name}`, `Template: ${name}`]),
    ...profiles.slice(0, 500).map(({ name }) => [`profile ${name}`, `Profile: ${name}`]),
  ];
  const form = [
    source ? h("p", "It starts from ", h("code", source[1]), ".") : field("Start from", select("source", sources)),
    field("Hosts that it may reach", h("input", { name: "allow", placeholder: "shop.example, *.cdn.example", autocapitalize: "none" }), "Left empty: those of its profile or snapshot, or else the public internet."),
    field("Destroy it when unused for", select("ttl", [[HOUR / 2, "30 minutes"], [300, "5 minutes"], [8 * HOUR, "8 hours"]])),
    tick("record", "Record it"),
  ];
  let made;
  const create = async ({ source: chosen, allow, ttl, record }) => {
    const [kind, name] = source ?? chosen.split(" ");
    const network = allow.trim() ? { allow: hostList(allow) } : undefined;
    made = await call("POST", "/v1/sandboxes", { [kind]: name, network, ttl_seconds: Number(ttl), record: Boolean(record) });
  };
  if (await ask("New sandbox", form, "Create", create)) openSandbox(made.id);
}

function hibernate(box) {
  const save = (body) => call("POST", path`/v1/sandboxes/${box.id}/hibernate`, body);
  return save({}).catch((error) => {
    if (error.code !== "reason_required") throw error;
    return ask("Why is it kept?", field("Reason", h("input", { name: "reason", required: true }), "This server keeps nothing without one."), "Hibernate", save);
  });
}

export function lifecycleButtons(box, { bare = false, afterDelete } = {}) {
  const look = (picture) => ({ picture, bare, kind: bare ? "quiet" : "", about: bare ? box.id : "" });
  const post = (verb) => call("POST", path`/v1/sandboxes/${box.id}/${verb}`, verb === "fork" ? {} : undefined);
  const fork = async () => toast(["Forked as ", sandboxLink((await post("fork")).sandbox.id)]);
  const remove = async () => {
    const destroy = () => call("DELETE", path`/v1/sandboxes/${box.id}`);
    if (await confirmThen("Delete this sandbox?", [h("code", box.id), " is destroyed, with its files. Its snapshots, volumes and recordings stay."], "Delete", destroy)) afterDelete?.();
  };
  return [
    ["running", "paused", "hibernated"].includes(box.status) && button("Fork", fork, look("branch")),
    box.status === "running" && button("Hibernate", () => hibernate(box), look("moon")),
    box.status === "hibernated" && button("Wake", () => post("wake"), look("sun")),
    box.status === "paused" && button("Resume", () => post("resume"), look("play")),
    button("Delete", remove, look("trash")),
  ];
}

export function recordButton(box) {
  if (!box.recording_id) return button("Record", () => call("POST", path`/v1/sandboxes/${box.id}/recordings`), { picture: "dot" });
  if (!isOwner()) return undefined;
  const stop = async () => {
    await call("POST", path`/v1/recordings/${box.recording_id}/stop`);
    toast(h("a", { href: path`/console/recordings/${box.recording_id}` }, "See the recording"));
  };
  return button("Stop recording", stop, { picture: "dot" });
}

async function share(box) {
  const form = [
    field("Its holder can", select("rights", [["view", "Only watch"], ["control", "Watch, and take over"]])),
    field("It works for", select("seconds", [[HOUR, "1 hour"], [600, "10 minutes"], [24 * HOUR, "1 day"], [168 * HOUR, "7 days"]])),
  ];
  let link;
  const make = async ({ rights, seconds }) => {
    link = await call("POST", path`/v1/sandboxes/${box.id}/live-links`, { view_only: rights === "view", expires_seconds: Number(seconds) });
  };
  if (!(await ask("Share the live view", form, "Make a link", make))) return;
  const text = h("input", { readonly: true, value: link.live_url, onfocus: () => text.select() });
  const said = h("span.muted", { role: "status" });
  // A page without TLS has no access to the clipboard.
  const copy = () => (navigator.clipboard?.writeText(link.live_url) ?? Promise.reject()).then(() => patch(said, "Copied."), () => text.focus());
  await ask("Your link", [field("It needs no sign-in", text, ["It expires ", when(link.expires_at), "."]), h("div.row", button("Copy", copy), said)]);
}

export const shareButton = (box) => button("Share", () => share(box), { picture: "link" });
