// Shows the decoded fields of a request or a rule.
import { h } from "./dom.js";
import { exact } from "./exact.js";
import { bytes } from "./format.js";

// Deeper values are shown as JSON, because a phone has no room to indent them.
const DEEPEST_INDENT = 6;

/** Shows one decoded value. Only text is in a box, so that no text can pass for a number, a note or another field. */
export function valueView(value, depth = 0) {
  if (value === "") return h("em.muted", "empty");
  if (typeof value === "string") return h("span.value", exact(value));
  if (value === null || typeof value !== "object") return h("code", String(value));
  const isList = Array.isArray(value);
  if (Object.keys(value).length === 0) return h("em.muted", isList ? "an empty list" : "an empty object");
  if (depth >= DEEPEST_INDENT) return [h("em.muted", "as JSON"), valueView(JSON.stringify(value))];
  if (isList) return h("ol.values", value.map((item) => h("li", valueView(item, depth + 1))));
  return fieldsView(value, depth + 1);
}

const nameView = (name) => (name === "" ? h("em", "no name") : exact(name));

/** Shows an object of decoded fields, with the objects and lists that are in it. */
export function fieldsView(fields, depth = 0) {
  const row = ([name, value]) => h("div", h("dt", nameView(name)), h("dd", valueView(value, depth)));
  return h("dl.fields", Object.entries(fields).map(row));
}

export function filesView(files) {
  const row = (file) => h("div", h("dt", nameView(file.field)), h("dd", valueView(file.name), bytes(file.bytes)));
  return h("dl.fields", files.map(row));
}
