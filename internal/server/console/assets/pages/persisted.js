import { call, get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, foreign, sentence, when, words } from "../lib/format.js";
import { heading, poll, sieve } from "../lib/page.js";
import { badge, button, command, confirmThen, notice, table } from "../lib/parts.js";

const ROUTES = { sandbox: "sandboxes", profile: "profiles", recording: "recordings", snapshot: "snapshots", volume: "volumes", template: "templates", secret: "secrets" };
const WITH_PAGE = new Set(["sandbox", "profile", "recording"]);
const RESETS = {
  sandbox: "It drops its memory and its disk, and goes back to what it was created from.",
  profile: "It forgets its login, and has to log in again.",
  volume: "All of its files go for good.",
};

function clearButton(item) {
  const [, , verb, name] = item.reset.split(" ");
  const route = path`/v1/${ROUTES[item.kind]}/${name}`;
  const clear = () => (verb === "reset" ? call("POST", `${route}/reset`) : call("DELETE", route));
  const text = [verb === "reset" ? RESETS[item.kind] : "It goes for good.", " This is the same as: ", command(item.reset)];
  return button(words(verb), () => confirmThen(`${words(verb)} this ${item.kind}?`, text, words(verb), clear), { about: item.name });
}

const COLUMNS = [
  ["Kind", (item) => badge(item.kind)],
  ["Name", (item) => (WITH_PAGE.has(item.kind) ? h("a.id", { href: path`/console/${ROUTES[item.kind]}/${item.name}` }, item.name) : h("span.id", item.name))],
  ["Why it is kept", (item) => (item.reason ? foreign(sentence(item.reason)) : h("span.muted", "No reason was given."))],
  ["Size", (item) => item.size_bytes > 0 && bytes(item.size_bytes)],
  ["Last used", (item) => when(item.last_used_at)],
  ["", clearButton],
];

export function persistedPage(root, signal) {
  const list = h("div.stack");
  const filter = sieve("Filter what persists", () => redraw());
  const view = (items) =>
    items.length === 0
      ? notice("archive", "Nothing outlives a task", "Profiles, sleeping sandboxes, snapshots, volumes, templates, secrets and recordings will show here.")
      : filter.show(items, (item) => [item.kind, item.name, item.reason], (shown) => table("What persists", COLUMNS, shown, (item) => item.reset));
  root.append(heading("Persisted", "All that outlives a task, with why it is kept and how to clear it.", filter.input), list);
  const redraw = poll(list, signal, () => get("/v1/persisted", signal), view, { every: 5000 });
}
