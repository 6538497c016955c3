// Shows the write rules of a profile or a sandbox.
import { h } from "../lib/dom.js";
import { exact, requestLine } from "../lib/exact.js";
import { fieldsView } from "../lib/fields.js";
import { count, duration } from "../lib/format.js";
import { badge } from "../lib/parts.js";

// The lists are in the order in which they win.
const LISTS = ["deny", "ask", "allow"];
const DEFAULTS = { allow: "allowed and recorded", ask: "held for approval", deny: "refused" };

/** Shows one rule. A suggested or remembered rule holds a guest's text. */
export function ruleView({ method, url, fields, graphql, max }) {
  return h(
    "div.stack.tight.rule",
    requestLine(method ?? "Any write", url ?? "*"),
    graphql && h("p", "GraphQL: ", exact(graphql.join(", "))),
    fields && fieldsView(fields),
    max && h("p.muted", `At most ${count(max, "request")} in a sandbox.`),
  );
}

function defaultView(writes) {
  const verdict = writes.default ?? (writes.allow?.length > 0 ? "deny" : "allow");
  const limit = writes.ask_seconds && ` A request is held for up to ${duration(writes.ask_seconds * 1000)}.`;
  return h("p", "A write that no rule names is ", h("strong", DEFAULTS[verdict]), ".", limit);
}

/** Shows a set of rules, if there is one. Remembered decisions have no default. */
export function rulesSection(title, writes, { hasDefault = true } = {}) {
  if (!writes) return undefined;
  const rules = LISTS.flatMap((list) => (writes[list] ?? []).map((rule) => h("li", badge(list), ruleView(rule))));
  return h(
    "section.card.rules",
    { "aria-label": title },
    h("h2", title),
    hasDefault && defaultView(writes),
    rules.length > 0 && h("ul.stack", rules),
  );
}
