import { signIn } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { field } from "../lib/parts.js";

export function signInPage(signal, error, signedIn) {
  const problem = h("p.problem", { role: "alert" }, error && sentence(error.message));
  const key = h("input", { type: "password", name: "key", required: true, autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    signIn({ key: key.value }).then(
      () => signedIn(),
      (refusal) => patch(problem, sentence(refusal.message)),
    );
  };
  const page = h(
    "main.door",
    h(
      "form.card",
      { onsubmit },
      h("img", { src: "/console/assets/icon.svg", alt: "" }),
      h("h1", "Sign in to Cubby"),
      field("API key", key, "It is exchanged for a session, and not kept in this browser."),
      problem,
      h("button.primary", "Sign in"),
    ),
    h("p.muted", "On the server's machine, ", h("code", "cubby open"), " signs you in."),
  );
  document.body.prepend(page);
  key.focus();
  signal.addEventListener("abort", () => page.remove());
}
