// The form that passes a code from an e-mail or SMS to a waiting login.
import { call, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { foreign, sentence, timeOfDay } from "../lib/format.js";
import { busy, field, toast } from "../lib/parts.js";

export function codeForm({ name, code_request: request }) {
  const onsubmit = (event) => {
    event.preventDefault();
    const form = event.currentTarget;
    const send = async () => {
      await call("POST", path`/v1/profiles/${name}/code`, { code: form.elements.code.value });
      toast("The login has the code.");
    };
    busy(form.querySelector("button"), send).catch((error) => toast(sentence(error.message), "bad"));
  };
  const input = h("input", { name: "code", required: true, maxlength: 64, autocomplete: "one-time-code", autocapitalize: "none", spellcheck: "false" });
  // The key preserves the typed text while the page refreshes, and clears the field for the next request.
  return h(
    "form.card.code-request",
    { key: request.expires_at, onsubmit, "aria-label": "Code request" },
    h("h2", "The login is waiting for a code"),
    h("p", "The page at ", foreign(request.url), " asks for it. The login gives up at ", timeOfDay(request.expires_at), "."),
    request.prompt && h("p.muted", "The page says: ", foreign(request.prompt)),
    h("div.row", field("Code", input), h("button.primary", "Send the code")),
  );
}
