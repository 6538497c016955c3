// Lists the requests that wait for a person. The list has no buttons that decide: its rows move as requests come and
// go, so a tap could land on a request that the person has not read.
import { get, path } from "../lib/api.js";
import { h, keep } from "../lib/dom.js";
import { requestLine } from "../lib/exact.js";
import { heading, poll } from "../lib/page.js";
import { badge, notice } from "../lib/parts.js";
import { isOwner, mayDecide } from "../lib/role.js";
import { siteOf, timeLeft } from "./approval_request.js";
import { sandboxLink } from "./sandbox_actions.js";

// A row has room for only the start of a URL.
const URL_START = 200;

/** Says which profile and sandbox made a request. */
export function sourceOf({ profile, sandbox_id: id }, { linked = false } = {}) {
  const sandbox = linked && isOwner() ? sandboxLink(id) : h("span.id", id);
  return h("span.muted", profile && `Profile ${profile} · `, sandbox);
}

function row(approval) {
  const address = approval.url.length > URL_START ? `${approval.url.slice(0, URL_START)}…` : approval.url;
  const content = [
    h("div.row.apart", h("h2", siteOf(approval)), timeLeft(approval)),
    requestLine(approval.method, address),
    h("div.row", sourceOf(approval), approval.warnings.length > 0 && badge("unchecked", "Has a warning")),
  ];
  const href = path`/console/approvals/${approval.id}`;
  return h("li", { key: approval.id }, mayDecide() ? h("a.card.held", { href }, content) : h("div.card.held", content));
}

export const approvalsList = (approvals) => h("ul.stack.tight", { "aria-label": "Waiting" }, approvals.map(row));

export function approvalsPage(root, signal) {
  const list = h("div.stack");
  const empty = () => notice("shield", "Nothing waits for approval", "Each held request will show here.");
  const view = (approvals) => (approvals.length === 0 ? empty() : approvalsList(approvals));
  root.append(heading("Approvals", "Requests that are held until a person decides, oldest first."), list);
  poll(list, signal, () => get("/v1/approvals", signal), view, { every: 1000 });
}

/** Returns an element for the menu that keeps showing how many requests wait. */
export function approvalsCount(signal) {
  const root = keep(h("span.count"));
  const view = ({ length }) => length > 0 && [String(length), h("span.unseen", " waiting")];
  const nothing = () => undefined;
  poll(root, signal, () => get("/v1/approvals", signal), view, { every: 3000, pending: nothing, failed: nothing });
  return root;
}
