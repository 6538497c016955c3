// The panels that a live view shows over the remote page, or in its place.
import { h } from "../lib/dom.js";
import { foreign, sentence } from "../lib/format.js";
import { button, notice } from "../lib/parts.js";

const waiting = (text) => h("div.notice", h("span.spinner"), h("p", text));

/** Returns the panel to show, or nothing if the remote page should be visible. */
export function cover({ state, ended, lost, tab, drawn, takeOver }) {
  if (state?.login?.status === "done") return notice("check", "You are logged in", `Profile ${state.profile} is ready, and does not hold your password. You can close this page.`);
  if (state?.login?.status === "failed") return notice("alert", "The login has ended", sentence(state.login.message));
  if (ended) return notice(ended.code === "unauthorized" ? "link" : "box", ended.code === "unauthorized" ? "This link does not work" : "There is no more to see", sentence(ended.error));
  if (lost) return waiting("The connection is lost. Trying again…");
  if (!state) return waiting("Connecting…");
  if (state.status === "hibernated") return notice("moon", "It is asleep", "Watching does not wake it.", !state.view_only && button("Wake it and take over", takeOver));
  if (state.status === "paused") return notice("pause", "It is paused", "The page comes back when the sandbox is resumed.");
  if (state.status !== "running") return waiting(state.status === "stopping" ? "It is stopping…" : "It is starting…");
  if (!tab) return notice("globe", "No page is open", state.control === "you" ? "Enter an address above." : "The task's pages will show here as it opens them.");
  if (tab.crashed) return notice("alert", "The page has crashed", "It may have run out of memory. Load it again.");
  return drawn || tab.dialog ? undefined : waiting("Waiting for the page…");
}

const hostOf = (address) => (URL.canParse(address) && new URL(address).host) || "The page";

export function dialogPanel(tab, inControl, send) {
  const { type, message, default: text } = tab.dialog;
  const answer = (accept, form) => send({ type: "dialog", accept, text: form?.elements.answer?.value ?? "" });
  const onsubmit = (event) => {
    event.preventDefault();
    answer(true, event.target);
  };
  return h(
    "form.panel",
    { key: `dialog ${message}`, role: "alertdialog", "aria-label": "The page's dialog", onsubmit },
    h("p.muted", hostOf(tab.url), " says"),
    h("p.message", type === "beforeunload" ? "Leave this page? Changes may not be saved." : foreign(message)),
    inControl && type === "prompt" && h("input", { name: "answer", value: text, autocomplete: "off", "aria-label": "Your answer" }),
    inControl && h("div.row.end", type !== "alert" && h("button", { type: "button", onclick: () => answer(false) }, "Cancel"), h("button.primary", "OK")),
  );
}

export function choicesPanel({ options, selected }, send) {
  const choose = (index) => send({ type: "choose", index });
  const option = ({ label, disabled }, index) => h("button.quiet", { disabled, "aria-current": index === selected, onclick: () => choose(index) }, foreign(label || " "));
  return h(
    "div.panel.choices",
    { key: "choices", role: "dialog", "aria-label": "Choose an option", onkeydown: (event) => event.key === "Escape" && choose(-1) },
    h("div.options", options.map(option)),
    h("div.row.end", h("button", { onclick: () => choose(-1) }, "Cancel")),
  );
}
