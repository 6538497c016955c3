// Shows a profile's settings for its site: those that the user has set, or else those learned from its logins.
import { h } from "../lib/dom.js";
import { foreign } from "../lib/format.js";
import { facts } from "../lib/parts.js";

export function siteSection(profile) {
  const check = profile.check ?? {};
  const learnt = profile.learnt ?? {};
  const known = [
    ["Start page", profile.start_url ?? learnt.start_url],
    ["Check", check.none ? "None, so a task may run logged out" : (check.url ?? learnt.check_url)],
    ["Selector", check.selector],
    ["Login page", check.login_url ?? learnt.login_url],
    ["Login hosts", learnt.login_hosts?.join(", ")],
    ["Password goes to", learnt.password_host && learnt.password_host + (learnt.http_basic ? ", by HTTP Basic" : "")],
    ["Passkeys", profile.passkeys?.map(({ site }) => site).join(", ")],
  ].filter(([, text]) => text);
  const evidence = learnt.evidence ?? [];
  if (known.length + evidence.length === 0) return undefined;
  return h(
    "section.card.site",
    { "aria-label": "The site" },
    h("h2", "The site"),
    facts(known.map(([name, text]) => [name, foreign(text)])),
    evidence.length > 0 && h("div", h("h3", "How the check tells that it is logged in"), h("ul", evidence.map((text) => h("li", foreign(text))))),
  );
}
