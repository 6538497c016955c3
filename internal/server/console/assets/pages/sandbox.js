// The page of one sandbox: its details, and its tabbed panes.
import { get, path } from "../lib/api.js";
import { h, keep } from "../lib/dom.js";
import { count, duration, foreign, megabytes, sentence, timeOfDay, when, words } from "../lib/format.js";
import { crumb, failure, go, heading, poll } from "../lib/page.js";
import { facts, notice, table } from "../lib/parts.js";
import { isOwner, mayDecide } from "../lib/role.js";
import { createViewer } from "../viewer/viewer.js";
import { recordingsTable } from "./recordings.js";
import { lifecycleButtons, recordButton, sandboxBadges, shareButton } from "./sandbox_actions.js";
import { egressPane } from "./sandbox_egress.js";
import { filesPane } from "./sandbox_files.js";
import { terminalPane } from "./sandbox_terminal.js";
import { writesPane } from "./sandbox_writes.js";

function browserPane(root, signal, id) {
  root.append(createViewer({ link: async () => (await get(path`/v1/sandboxes/${id}`, signal)).live_url, renews: true, signal }));
}

function eventsPane(root, signal, id) {
  const columns = [["Time", (event) => timeOfDay(event.time)], ["Event", (event) => h("strong", words(event.type))], ["Why", (event) => foreign(sentence(event.reason))]];
  const loadRecordings = () => (isOwner() ? get(path`/v1/recordings?sandbox_id=${id}`, signal) : []);
  const load = () => Promise.all([get(path`/v1/sandboxes/${id}/events`, signal), loadRecordings()]);
  const view = ([events, recordings]) => [table("Events", columns, events.toReversed(), (event) => event.time + event.type), recordings.length > 0 && [h("h2", "Recordings"), recordingsTable(recordings.toReversed())]];
  poll(root, signal, load, view);
}

const PANES = {
  browser: browserPane,
  terminal: terminalPane,
  files: filesPane,
  egress: egressPane,
  writes: writesPane,
  events: eventsPane,
};
// These panes need no machine.
const LOG_PANES = ["events", "egress", "writes"];
// These panes stay alive while another pane is shown, so that a takeover or a shell does not end.
const LASTING = new Set(["browser", "terminal"]);

function tabbedPanes(signal, id, names) {
  const opened = new Map();
  const choose = (name) => {
    history.replaceState(null, "", `#${name}`);
    for (const [other, pane] of opened) {
      pane.root.hidden = other !== name;
      if (other === name || LASTING.has(other)) continue;
      pane.leaving.abort();
      pane.root.remove();
      opened.delete(other);
    }
    for (const tab of tabs) Object.assign(tab, { ariaSelected: tab.dataset.key === name, tabIndex: tab.dataset.key === name ? 0 : -1 });
    if (opened.has(name)) return;
    const pane = { root: h("div.stack", { role: "tabpanel", "aria-label": words(name) }), leaving: new AbortController() };
    opened.set(name, pane);
    root.append(pane.root);
    PANES[name](pane.root, AbortSignal.any([signal, pane.leaving.signal]), id);
  };
  const onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const next = step && tabs.at((tabs.indexOf(event.target) + step) % tabs.length);
    if (next) next.focus();
  };
  const tabs = names.map((name) => h("button", { key: name, role: "tab", onclick: () => choose(name), onkeydown }, words(name)));
  const root = keep(h("div.stack", h("div.switch", { role: "tablist", "aria-label": "Sides of the sandbox" }, tabs)));
  choose(names.find((name) => `#${name}` === location.hash) ?? names[0]);
  return root;
}

const factsOf = (box) =>
  facts([
    ["Template", box.template],
    ["Profile", box.profile && [h("a", { href: path`/console/profiles/${box.profile}` }, box.profile), box.login && ` · ${box.login}`]],
    ["Memory", `${box.memory_used_mb > 0 ? megabytes(box.memory_used_mb) : "none"} of ${megabytes(box.memory_mb)}`],
    ["Started in", duration(box.boot_ms)],
    ["Created", when(box.created_at)],
    ["Ends", box.persistent ? "when deleted" : `after ${duration(box.ttl_seconds * 1000)} unused`],
    ["Kept because", box.reason && foreign(box.reason)],
  ]);

/** Says how many of a sandbox's requests wait for approval, and links to the oldest. */
function waitingBadge(waiting) {
  if (waiting.length === 0) return undefined;
  const label = `${count(waiting.length, "request waits", "requests wait")} for approval`;
  if (!mayDecide()) return h("span.badge.warn", label);
  return h("a.badge.warn", { href: path`/console/approvals/${waiting[0].id}` }, label);
}

/** Returns a sandbox and its waiting requests. A `not_found` error says whether its record of writes is left. */
async function loadSandbox(id, signal) {
  const route = path`/v1/sandboxes/${id}`;
  try {
    return [await get(route, signal), await get(`${route}/approvals`, signal)];
  } catch (error) {
    if (error.code !== "not_found") throw error;
    const first = await get(`${route}/writes?limit=1`, signal).catch(() => []); // the first error is the one to show
    throw Object.assign(error, { hasWrites: first.length > 0 });
  }
}

export function sandboxPage(root, signal, id) {
  const back = crumb("Sandboxes", "/console/sandboxes");
  let shown;
  const panes = (names) => {
    if (shown?.names !== names.join()) {
      shown?.leaving.abort();
      const leaving = new AbortController();
      shown = { names: names.join(), leaving, root: tabbedPanes(AbortSignal.any([signal, leaving.signal]), id, names) };
    }
    return shown.root;
  };
  const view = ([box, waiting]) => {
    const failed = box.status === "failed";
    return [
      back,
      heading(h("span.id", id), h("span.row", sandboxBadges(box), waitingBadge(waiting)), !failed && [shareButton(box), recordButton(box)], lifecycleButtons(box, { afterDelete: () => go("/console/sandboxes") })),
      failed ? h("p.banner.bad", foreign(sentence(box.failure))) : factsOf(box),
      panes(failed ? LOG_PANES : Object.keys(PANES)),
    ];
  };
  const failed = (error) => {
    const ended = error.code === "not_found" && error.message.includes("has ended");
    if (ended || error.hasWrites) {
      const text = "It has ended. Its events and its egress log are kept for a day, and its writes for 30 days.";
      return [back, heading(h("span.id", id)), h("p.banner", text), panes(ended ? LOG_PANES : ["writes"])];
    }
    return [back, heading(h("span.id", id)), error.code === "not_found" ? notice("box", "There is no such sandbox", "It may have ended over a day ago, or be another tenant's.") : failure(error)];
  };
  poll(root, signal, () => loadSandbox(id, signal), view, { failed });
}
