// A sandbox's pane of writes: the requests that wait, its record, and the rules that bind it.
import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { exact, requestLine } from "../lib/exact.js";
import { count, foreign, sentence, timeOfDay } from "../lib/format.js";
import { poll, sieve } from "../lib/page.js";
import { badge, notice, table } from "../lib/parts.js";
import { approvalsList } from "./approvals.js";
import { isHeld, WriteRecord } from "./write_record.js";
import { rulesSection } from "./write_rules.js";

function verdictOf(write) {
  if (write.allowed) return "allowed";
  return isHeld(write) ? "held" : "refused";
}

function requestCell(write) {
  if (write.omitted) return count(write.omitted, "more write");
  return requestLine(write.method, write.url);
}

function reasonCell(write) {
  const remedy = write.remedy && h(
    "details",
    h("summary", "How to allow it"),
    h("p.muted", "A page may have chosen this request, so read the command before you run it."),
    h("code.value", exact(write.remedy)),
  );
  const check = write.during_check && " Cubby was checking the login at the time.";
  return [h("p.muted", foreign(sentence(write.reason)), check), remedy];
}

const COLUMNS = [
  ["Request", requestCell],
  ["Verdict", (write) => badge(verdictOf(write))],
  ["Status", (write) => write.status > 0 && String(write.status)],
  ["Time", (write) => timeOfDay(write.time)],
  ["Why", reasonCell],
];

function summaryOf(writes) {
  const totals = { allowed: 0, refused: 0, held: 0 };
  for (const write of writes) totals[verdictOf(write)] += write.omitted ?? 1;
  const parts = Object.entries(totals).filter(([, total]) => total > 0);
  return parts.map(([verdict, total]) => `${total.toLocaleString("en")} ${verdict}`).join(", ");
}

function ruleSections({ box, profile }) {
  return [
    rulesSection(`Rules of profile ${box.profile}`, profile?.writes),
    ...(box.inherited_writes ?? []).map((writes) => rulesSection("Inherited rules", writes)),
    rulesSection("Its own rules", box.writes),
    rulesSection("Remembered decisions", box.remembered_writes, { hasDefault: false }),
  ].filter(Boolean);
}

/** Returns a sandbox with its profile and its waiting requests, or undefined if only its record is left. */
async function loadSandbox(id, signal) {
  try {
    const box = await get(path`/v1/sandboxes/${id}`, signal);
    const waiting = await get(path`/v1/sandboxes/${id}/approvals`, signal);
    const profile = box.profile ? await get(path`/v1/profiles/${box.profile}`, signal) : undefined;
    return { box, waiting, profile };
  } catch (error) {
    if (["not_found", "profile_not_found"].includes(error.code)) return undefined;
    throw error;
  }
}

function emptyRecord(hasNoRules) {
  if (hasNoRules) return notice("shield", "It has no write rules", "So its writes are neither judged nor recorded.");
  return notice("shield", "No writes are recorded", "With write rules, each allowed or refused write shows here.");
}

export function writesPane(root, signal, id) {
  const record = new WriteRecord(id, signal);
  const filter = sieve("Filter writes", () => redraw());
  const wordsOf = (write) => [write.method, write.url, verdictOf(write), write.status, write.reason];
  const tableOf = (writes) => h("div.writes", table("Writes", COLUMNS, writes, (write) => write.number));
  const view = ([writes, sandbox]) => {
    const rules = sandbox ? ruleSections(sandbox) : [];
    return [
      sandbox?.waiting.length > 0 && approvalsList(sandbox.waiting),
      writes.length === 0 && h("div.card", emptyRecord(sandbox && rules.length === 0)),
      writes.length > 0 && [
        h("div.row.apart", { key: "summary" }, h("h2", summaryOf(writes)), filter.input),
        filter.show(writes, wordsOf, tableOf),
      ],
      rules.length > 1 && h("p.muted", "All these rules apply, and the strictest verdict wins."),
      rules,
    ];
  };
  // The two loads do not overlap, so that a failure of one cannot leave the other running into the next poll.
  const load = async () => [await record.refresh(), await loadSandbox(id, signal)];
  const redraw = poll(root, signal, load, view);
}
