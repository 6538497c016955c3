// Lists the hosts that a sandbox has tried to reach, and lets the user allow a blocked host.
import { call, get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, foreign, sentence, when } from "../lib/format.js";
import { poll, sieve } from "../lib/page.js";
import { ask, badge, button, notice, table, toast } from "../lib/parts.js";
import { isOwner } from "../lib/role.js";

/** Returns the policy rule that matches a host and a port. */
function ruleFor({ host, port }) {
  const name = host.includes(":") ? `[${host}]` : host;
  return [0, 80, 443].includes(port) ? name : `${name}:${port}`;
}

/**
 * Returns the hosts, newest first, each with its latest verdict. An allowed DNS lookup adds nothing to the connection
 * that follows it.
 */
function byHost(log) {
  const rows = new Map();
  for (const entry of log) {
    const [rule, earlier] = [ruleFor(entry), rows.get(ruleFor(entry))];
    rows.delete(rule);
    if (entry.port === 0 && entry.allowed) {
      if (earlier?.port) rows.set(rule, earlier);
      continue;
    }
    rows.set(rule, { ...entry, rule, traffic: (earlier?.traffic ?? 0) + entry.bytes_in + entry.bytes_out });
  }
  return [...rows.values()].reverse();
}

/** The server's remedy has a command for each policy that does not allow the host. */
const needsProfile = ({ remedy }) => remedy.includes("cubby profile set ");
const needsSandbox = ({ remedy }) => remedy.includes("cubby sandbox network ");

export function egressPane(root, signal, id) {
  const sandbox = path`/v1/sandboxes/${id}`;
  const policies = async () => {
    const box = await get(sandbox, signal);
    return { box, profile: box.profile ? await get(path`/v1/profiles/${box.profile}`, signal) : undefined };
  };
  const allow = async (row, profile) => {
    const change = { allow_also: [row.rule] };
    if (needsProfile(row)) {
      const text = h("p", "Profile ", h("strong", profile.name), " blocks ", h("code", row.rule), ". If it allows that, every fork of it can send its login there.");
      if (!(await ask("Allow it for the whole profile?", text, "Allow", () => call("PUT", path`/v1/profiles/${profile.name}/network`, change)))) return;
    }
    if (needsSandbox(row)) await call("PUT", `${sandbox}/network`, change);
    toast(`${row.rule} is allowed from now on.`);
  };
  const filter = sieve("Filter hosts", () => redraw());
  const view = ([log, { box, profile }]) => {
    const action = (row) => {
      if (row.allowed || !box || !/allow list/.test(row.reason) || row.reason.includes("tenant")) return undefined;
      if (!row.remedy) return h("span.muted", "Now allowed");
      return isOwner() && button("Allow", () => allow(row, profile), { about: row.rule });
    };
    const columns = [
      ["Host", (row) => h("span.id", foreign(row.rule))],
      ["Verdict", (row) => badge(row.allowed ? "allowed" : "blocked")],
      ["Why", (row) => h("span.muted", foreign(sentence(row.reason)))],
      ["Traffic", (row) => row.traffic > 0 && bytes(row.traffic)],
      ["Latest", (row) => when(row.time)],
      ["", action],
    ];
    const reach = box?.network.allow?.join(", ") || (box?.network.allow ? "nothing" : profile?.network.allow ? "what its profile allows" : "the public internet");
    const rows = byHost(log);
    return [
      box && h("p.muted", { key: "policy" }, "It may reach ", h("strong", reach), box.network.report_only ? ", and the rest is only reported." : "."),
      rows.length === 0 ? h("div.card", notice("globe", "It has reached for nothing", "Each host that it looks up or connects to will show here.")) : filter.show(rows, (row) => [row.rule], (shown) => table("Egress", columns, shown, (row) => row.rule)),
    ];
  };
  const load = () => Promise.all([get(`${sandbox}/egress`, signal), policies().catch((error) => (error.isOutage ? Promise.reject(error) : {}))]);
  const redraw = poll(root, signal, load, view);
}
