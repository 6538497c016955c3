// Small components that every page uses.
import { h, patch } from "./dom.js";
import { sentence, words } from "./format.js";
import { icon } from "./icons.js";

const TONES = {
  good: ["running", "ready", "valid", "renewed", "allowed", "done", "in_service", "allow"],
  warn: ["creating", "paused", "stopping", "unchecked", "emulated", "taken_over", "truncated", "draining", "unreachable", "code_required", "ask", "held"],
  bad: ["failed", "login_required", "required", "blocked", "recording", "logged_out", "lost", "deny", "refused"],
};

export function badge(name, label = words(name), title = undefined) {
  return h(`span.badge.${Object.keys(TONES).find((tone) => TONES[tone].includes(name)) ?? "plain"}`, { title }, label);
}

export const ISOLATION = { kvm: "KVM", gvisor: "gVisor", emulated: "Emulated" };

export const isolationBadge = (name) => badge(name, ISOLATION[name], name === "emulated" ? "Emulation is no security boundary" : "Its isolation");

/** Shows an empty state or an error, with what to do next. */
export const notice = (picture, title, text, ...next) =>
  h("div.notice", icon(picture), h("h2", title), text && h("p", text), next.length > 0 && h("div.row", next));

export const command = (text) => h("code.command", text);

export const loading = () => h("div.notice", { role: "status" }, h("span.spinner"), h("p", "Loading…"));

export const facts = (pairs) => h("dl.facts", pairs.filter(([, value]) => value).map(([name, value]) => h("div", h("dt", name), h("dd", value))));

/** A table that becomes a list of cards on a phone. Each column is a title and a function that renders a row's cell. */
export function table(label, columns, rows, keyOf) {
  const head = columns.map(([title]) => h("th", { scope: "col" }, title || h("span.unseen", "Actions")));
  const cells = (row) => columns.map(([title, cell]) => h(title ? "td" : "td.actions", { "data-title": title }, cell(row)));
  return h("div.card", h("table", { "aria-label": label }, h("thead", h("tr", head)), h("tbody", rows.map((row) => h("tr", { key: keyOf(row) }, cells(row))))));
}

const toasts = h("div.toasts", { role: "status" });

export function toast(text, tone = "plain") {
  const item = h(`div.toast.${tone}`, h("span", text), h("button.quiet.square", { "aria-label": "Dismiss", onclick: () => item.remove() }, icon("close")));
  if (!toasts.isConnected) document.body.append(toasts);
  toasts.append(item);
  setTimeout(() => item.remove(), tone === "bad" ? 20_000 : 5000);
}

/** Fires `acted` when the user has changed something, so that the page reloads its data. */
export const actions = new EventTarget();

/** Shows an element as busy while its work runs, and ignores further requests meanwhile. */
export async function busy(element, work) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  try {
    await work();
  } finally {
    element.ariaBusy = null;
    actions.dispatchEvent(new Event("acted"));
  }
}

/** A button whose work may take a while, or fail. With `bare` it shows only its icon. */
export function button(label, work, { kind = "", picture, bare = false, about = "" } = {}) {
  const onclick = (event) => busy(event.currentTarget, work).catch((error) => toast(sentence(error.message), "bad"));
  const name = about ? `${label} ${about}` : bare ? label : undefined;
  return h(`button.${kind}.${bare ? "square" : ""}`, { key: label, type: "button", "aria-label": name, title: bare && label, onclick }, picture && icon(picture), !bare && label);
}

/**
 * Opens a form in a dialog, which stays open and shows the error if `submit` fails. Resolves to whether the form was
 * submitted.
 */
export function ask(title, content, verb, submit = () => {}, kind = "primary") {
  const problem = h("p.problem", { role: "alert" });
  const accept = h(`button.${kind}`, verb);
  const onsubmit = (event) => {
    event.preventDefault();
    const work = async () => {
      await submit(Object.fromEntries(new FormData(event.target)));
      dialog.close("yes");
    };
    busy(accept, work).catch((error) => patch(problem, sentence(error.message)));
  };
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, verb ? "Cancel" : "Close");
  const dialog = h("dialog", { "aria-label": title }, h("form", { onsubmit }, h("h2", title), content, problem, h("div.row.end", cancel, verb && accept)));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

export const confirmThen = (title, text, verb, work) => ask(title, h("p", text), verb, work, "danger");

export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));

export const tick = (name, label) => h("label.tick", h("input", { type: "checkbox", name }), label);

export const select = (name, options) => h("select", { name }, options.map(([value, label]) => h("option", { value }, label)));

export const hostList = (text) => text.split(/[\s,]+/).filter(Boolean);
