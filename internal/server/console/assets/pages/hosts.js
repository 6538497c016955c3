import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, megabytes, sentence } from "../lib/format.js";
import { heading, poll } from "../lib/page.js";
import { badge, facts, isolationBadge, notice } from "../lib/parts.js";

const SERIES = { create: "Create", fork: "Fork", wake: "Wake, reset or recovery" };

const seriesOf = (start) => (start.occasion in SERIES ? start.occasion : "wake");

const legend = (parts) => h("ul.legend", parts.map(([kind, label]) => h("li", h(`i.${kind}`), label)));

/** Each part is a CSS class, a label and a size in MiB. */
function meter(title, parts) {
  const total = parts.reduce((sum, [, , size]) => sum + size, 0) || 1;
  const bar = h("div.meter", { "aria-hidden": true }, parts.map(([kind, , size]) => h(`i.${kind}`, { style: { width: `${(100 * size) / total}%` } })));
  return h("div.stack.tight", h("h3", title), bar, legend(parts.map(([kind, label, size]) => [kind, `${megabytes(size)} ${label}`])));
}

/** Returns a round step for a chart's axis, such that four steps reach `most`. */
function stepFor(most) {
  const unit = 10 ** Math.floor(Math.log10(most / 4));
  return unit * [1, 2, 5, 10].find((times) => unit * times * 4 >= most);
}

function plot(starts) {
  const step = stepFor(Math.max(10, ...starts.map((start) => start.ms)));
  const y = (ms) => `${94 - (88 * ms) / (4 * step)}%`;
  const x = (at) => `${(100 * (at + 0.5)) / starts.length}%`;
  const creates = starts.filter((start) => start.occasion === "create").map((start) => start.ms).sort((a, b) => a - b);
  const summary = creates.length === 0 ? "No creates yet." : `${count(creates.length, "create")}: median ${duration(creates[creates.length >> 1])}, slowest ${duration(creates.at(-1))}.`;
  const ticks = [0, 1, 2, 3, 4].map((times) => times * step);
  return h(
    "figure.plot",
    h("figcaption", h("h3", "Time to start"), h("p.muted", summary, " Oldest on the left.")),
    h(
      "svg",
      { role: "img", "aria-label": `A plot of the latest starts. ${summary}` },
      ticks.map((ms) => h("g", h("line", { x1: 0, x2: "100%", y1: y(ms), y2: y(ms) }), h("text", { x: -8, y: y(ms) }, duration(ms)))),
      starts.map((start, at) => h(`circle.${seriesOf(start)}`, { cx: x(at), cy: y(start.ms), r: starts.length > 100 ? 2.5 : 4 })),
    ),
    legend(Object.entries(SERIES)),
  );
}

function hostCard(host) {
  const { capacity, quota } = host;
  const of = (limit, show = String) => (limit > 0 ? ` of ${show(limit)}` : "");
  return h(
    "section.card.host",
    { key: host.name },
    h("div.row", h("h2", host.name), isolationBadge(host.isolation), host.status !== "up" && badge(host.status)),
    host.bucket?.trouble && h("p.banner.warn", "Uploads are failing. ", sentence(host.bucket.trouble)),
    host.isolation === "emulated" && h("p.banner.warn", "Emulation is no security boundary. ", sentence(host.isolation_note ?? "")),
    facts([
      ["Driver", host.driver],
      ["Version", host.version],
      ["Your sandboxes", `${host.awake}${of(quota.max_sandboxes)} awake, ${host.hibernated} asleep`],
      ["Their memory", megabytes(host.memory_used_mb)],
      ["All machines", capacity && `${capacity.machines}${capacity.queued > 0 ? `, and ${capacity.queued} waiting for room` : ""}`],
      ["Ready in the pool", capacity && `${capacity.pooled}`],
      ["Waiting to upload", host.bucket && String(host.bucket.uploads)],
    ]),
    capacity
      ? h(
          "div.meters",
          meter("Memory", [["used", "in use", capacity.memory_used_mb], ["promised", "kept for growth", capacity.memory_promised_mb], ["left", "left", capacity.memory_left_mb]]),
          meter("Disk", [["used", "written by machines", capacity.disk_used_mb], ["left", "left", capacity.disk_left_mb]]),
        )
      : h("p.muted", ["up", "draining"].includes(host.status) ? "The host's own capacity shows to admin keys." : "It does not answer. Once it is lost, other hosts have its lasting sandboxes."),
    host.starts.length > 0 ? plot(host.starts) : notice("box", "Nothing to plot yet", "The time of each create, fork and wake since the server started will show here."),
  );
}

export function hostsPage(root, signal) {
  const list = h("div.stack");
  root.append(heading("Hosts", "Where sandboxes run, how much room is left, and how fast they start."), list);
  poll(list, signal, () => get("/v1/hosts", signal), (hosts) => hosts.map(hostCard), { every: 5000 });
}
