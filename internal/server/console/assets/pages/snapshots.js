// Shows snapshots as a tree: each under its parent, with the sandboxes that were started from it.
import { call, get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, foreign, when } from "../lib/format.js";
import { heading, poll, sieve } from "../lib/page.js";
import { badge, button, command, confirmThen, notice } from "../lib/parts.js";
import { createSandbox, sandboxLink } from "./sandbox_actions.js";

const MAX_DEPTH = 12;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return groups;
}

function describe(snapshot, started = []) {
  const label = snapshot.name ?? snapshot.id;
  const remove = () => confirmThen("Delete this snapshot?", "Its forks and its descendants are not harmed.", "Delete", () => call("DELETE", path`/v1/snapshots/${snapshot.id}`));
  const reached = snapshot.hosts.length > 0 && ` · has reached ${snapshot.hosts.slice(0, 3).join(", ")}${snapshot.hosts.length > 3 ? ` and ${snapshot.hosts.length - 3} more` : ""}`;
  return h(
    "div.node",
    h(
      "div",
      h("div.row", h(snapshot.name ? "strong" : "span.id", label), badge(snapshot.kind), snapshot.reason && h("span.muted", foreign(snapshot.reason))),
      h("p.muted", when(snapshot.created_at), " · ", bytes(snapshot.size_bytes), " · of ", sandboxLink(snapshot.sandbox_id), reached),
      started.length > 0 && h("p.muted", `Started ${count(started.length, "sandbox", "sandboxes")}: `, started.slice(0, 3).map((box) => [sandboxLink(box.id), " "])),
    ),
    h("div.row", button("Fork", () => createSandbox(["from_snapshot", snapshot.id]), { picture: "branch", about: label }), button("Delete", remove, { kind: "quiet", picture: "trash", bare: true, about: label })),
  );
}

export function snapshotsPage(root, signal) {
  const list = h("div.stack");
  const filter = sieve("Filter snapshots", () => redraw());
  const view = ([snapshots, boxes]) => {
    if (snapshots.length === 0) return notice("branch", "No snapshots", "A snapshot is a sandbox's memory and disk at one instant. Fork or hibernate a sandbox, or run:", command("cubby snapshot create ID"));
    const known = new Set(snapshots.map((snapshot) => snapshot.id));
    const children = groupBy(snapshots, (snapshot) => (known.has(snapshot.parent_id) ? snapshot.parent_id : ""));
    const started = groupBy(boxes, (box) => box.from_snapshot);
    // A sandbox's later snapshots continue in one line, and the snapshots of its forks branch off.
    const line = (first, depth) => {
      const items = [];
      for (const queue = [first]; queue.length > 0; ) {
        const snapshot = queue.shift();
        const next = children.get(snapshot.id) ?? [];
        const onward = depth >= MAX_DEPTH ? next : next.filter((child) => child.sandbox_id === snapshot.sandbox_id).slice(-1);
        items.push(h("li", { key: snapshot.id }, describe(snapshot, started.get(snapshot.id)), next.filter((child) => !onward.includes(child)).map((child) => line(child, depth + 1))));
        queue.push(...onward);
      }
      return h("ol.lineage", { key: first.id }, items);
    };
    const wordsOf = (first) => {
      const family = [first];
      for (const member of family) family.push(...(children.get(member.id) ?? []));
      return family.flatMap((member) => [member.id, member.name, member.sandbox_id, member.template, member.reason]);
    };
    return filter.show(children.get("").toReversed(), wordsOf, (roots) => roots.map((first) => h("section.card.family", { key: first.id }, h("h2", `From template ${first.template}`), line(first, 0))));
  };
  root.append(heading("Snapshots", "Each stands under the one that it descends from.", filter.input), list);
  const redraw = poll(list, signal, () => Promise.all([get("/v1/snapshots", signal), get("/v1/sandboxes", signal)]), view, { every: 5000 });
}
