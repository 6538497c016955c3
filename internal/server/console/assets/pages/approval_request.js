// Shows a held request as the gateway has it. The guest chose all of its text.
import { serverNow } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { exactURL, requestLine } from "../lib/exact.js";
import { fieldsView, filesView, valueView } from "../lib/fields.js";
import { bytes, sentence } from "../lib/format.js";
import { icon } from "../lib/icons.js";

/** Returns the host and port of a request's URL. It does not use the browser's parser, which rewrites some hosts. */
export const siteOf = (approval) => exactURL(approval.url.match(/^\w+:\/\/([^/?#]*)/)?.[1] ?? approval.url);

export const millisecondsLeft = (approval) => Math.max(0, new Date(approval.expires_at) - serverNow());

export function timeLeft(approval) {
  const seconds = Math.ceil(millisecondsLeft(approval) / 1000);
  const text = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")} left`;
  return h(`span.badge.time-left.${seconds <= 30 ? "bad" : "plain"}`, text);
}

const part = (title, content) => h("div.stack.tight", h("h2", title), content);

export function requestView(approval) {
  const warning = (text) => h("p.banner.warn.with-icon", icon("alert"), sentence(text));
  return h(
    "section.stack",
    { "aria-label": "The request" },
    requestLine(approval.method, approval.url),
    approval.warnings.map(warning),
    Object.keys(approval.fields).length > 0 && part("Fields", fieldsView(approval.fields)),
    approval.files.length > 0 && part("Files", filesView(approval.files)),
    approval.text && part("Text", valueView(approval.text)),
    h("p.muted", approval.body_bytes > 0 ? `The body is ${bytes(approval.body_bytes)}.` : "It has no body."),
  );
}
