// The console's shell: signing in, the menu, and routing from a path to a page.
import { connection, get, hasSession, signIn, signOut } from "./lib/api.js";
import { h, patch } from "./lib/dom.js";
import { icon } from "./lib/icons.js";
import { go } from "./lib/page.js";
import { button, notice } from "./lib/parts.js";
import { hostsPage } from "./pages/hosts.js";
import { loginPage } from "./pages/login.js";
import { persistedPage } from "./pages/persisted.js";
import { playerPage } from "./pages/player.js";
import { profilePage, profilesPage } from "./pages/profiles.js";
import { recordingsPage } from "./pages/recordings.js";
import { sandboxPage } from "./pages/sandbox.js";
import { sandboxesPage } from "./pages/sandboxes.js";
import { signInPage } from "./pages/signin.js";
import { snapshotsPage } from "./pages/snapshots.js";

const SECTIONS = {
  sandboxes: { label: "Sandboxes", picture: "box", list: sandboxesPage, one: sandboxPage },
  profiles: { label: "Profiles", picture: "person", list: profilesPage, one: profilePage },
  recordings: { label: "Recordings", picture: "film", list: recordingsPage, one: playerPage },
  snapshots: { label: "Snapshots", picture: "branch", list: snapshotsPage },
  persisted: { label: "Persisted", picture: "archive", list: persistedPage },
  hosts: { label: "Hosts", picture: "server", list: hostsPage },
  logins: { label: "Log in by hand", under: "profiles", one: loginPage },
};
const THEME = "cubby.theme";

const menu = h("nav", { "aria-label": "Sections" });
const tenant = h("span.tenant");
const outage = h("div.outage", { role: "alert" });
const main = h("main", { id: "main", tabindex: -1 });
let leaving = new AbortController();

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (localStorage.getItem(THEME) ?? system) === "dark" ? "light" : "dark";
  if (wanted === system) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, wanted);
  applyTheme();
}

const frame = h(
  "div.frame",
  h("a.skip", { href: "#main" }, "Skip to the page"),
  h(
    "header.side",
    h("a.brand", { href: "/console/" }, h("img", { src: "/console/assets/icon.svg", alt: "" }), "Cubby"),
    menu,
    h("div.account", tenant, button("Light or dark", switchTheme, { kind: "quiet", picture: "moon", bare: true }), button("Sign out", signOut, { kind: "quiet", picture: "leave", bare: true })),
  ),
  h("div.content", outage, main),
);

function show(problem) {
  leaving.abort();
  leaving = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  if (!hasSession()) {
    document.title = "Sign in · Cubby";
    frame.remove();
    return signInPage(leaving.signal, problem, show);
  }
  const arriving = !frame.isConnected;
  if (arriving) document.body.prepend(frame);
  if (arriving || !tenant.textContent) get("/v1/me").then((key) => patch(tenant, key.tenant), () => {}); // the page reports any failure itself
  const [name = "sandboxes", id] = location.pathname.split("/").slice(2).filter(Boolean);
  const section = Object.hasOwn(SECTIONS, name) ? SECTIONS[name] : {};
  const links = Object.entries(SECTIONS).filter(([, each]) => each.list);
  patch(menu, links.map(([key, each]) => h("a", { href: `/console/${key}`, "aria-current": key === (section.under ?? name) ? "page" : undefined }, icon(each.picture), h("span", each.label))));
  document.title = [id, section.label, "Cubby"].filter(Boolean).join(" · ");
  const root = h("div.page");
  main.replaceChildren(root);
  const page = id ? section.one : section.list;
  if (page) page(root, leaving.signal, id);
  else root.append(h("h1.unseen", "Not found"), notice("alert", "There is no such page", "", h("a.button", { href: "/console/" }, "See your sandboxes")));
  if (!arriving) main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

let shownPath = location.pathname;
addEventListener("popstate", () => {
  if (location.pathname !== shownPath) show();
  shownPath = location.pathname;
});
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/console/']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.href);
});
connection.addEventListener("offline", () => patch(outage, h("span.spinner"), "The connection to the server is lost. Trying again…"));
connection.addEventListener("online", () => patch(outage));
connection.addEventListener("signedout", () => frame.isConnected && show());

applyTheme();
const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
if (ticket) {
  history.replaceState(null, "", location.pathname);
  signIn({ ticket }).then(() => show(), show);
} else {
  show();
}
