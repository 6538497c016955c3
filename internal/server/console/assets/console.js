// The console's shell: signing in, the menu, and routing from a path to a page.
import { connection, get, hasSession, signIn, signOut } from "./lib/api.js";
import { h, patch } from "./lib/dom.js";
import { icon } from "./lib/icons.js";
import { go, poll } from "./lib/page.js";
import { button, notice } from "./lib/parts.js";
import { currentKey, mayDecide, setCurrentKey } from "./lib/role.js";
import { approvalPage } from "./pages/approval.js";
import { approvalsCount, approvalsPage } from "./pages/approvals.js";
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
  approvals: { label: "Approvals", picture: "shield", list: approvalsPage, one: approvalPage },
  profiles: { label: "Profiles", picture: "person", list: profilesPage, one: profilePage },
  recordings: { label: "Recordings", picture: "film", list: recordingsPage, one: playerPage },
  snapshots: { label: "Snapshots", picture: "branch", list: snapshotsPage },
  persisted: { label: "Persisted", picture: "archive", list: persistedPage },
  hosts: { label: "Hosts", picture: "server", list: hostsPage },
  logins: { label: "Log in by hand", under: "profiles", one: loginPage },
};
const SECTIONS_OF_ROLE = { agent: ["sandboxes", "profiles"], approver: ["approvals"] };
const THEME = "cubby.theme";

const menu = h("nav", { "aria-label": "Sections" });
const tenant = h("span.tenant");
const outage = h("div.outage", { role: "alert" });
const main = h("main", { id: "main", tabindex: -1 });
// The first aborts when the person leaves a page, and the second when the session ends.
let leaving = new AbortController();
let session = new AbortController();
let waitingCount;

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

/** Returns the names of the sections that the session's key may see. The first is its home. */
const sectionNames = () => SECTIONS_OF_ROLE[currentKey().role] ?? Object.keys(SECTIONS);

function showMenu(current) {
  const link = (name) => {
    const { picture, label } = SECTIONS[name];
    const attributes = { key: name, href: `/console/${name}`, "aria-current": name === current ? "page" : undefined };
    return h("a", attributes, icon(picture), h("span", label), name === "approvals" && waitingCount);
  };
  patch(menu, sectionNames().filter((name) => SECTIONS[name].list).map(link));
}

function showPage(root) {
  const [home] = sectionNames();
  const [name = home, id] = location.pathname.split("/").slice(2).filter(Boolean);
  const section = Object.hasOwn(SECTIONS, name) ? SECTIONS[name] : {};
  showMenu(section.under ?? name);
  document.title = [id, section.label, "Cubby"].filter(Boolean).join(" · ");
  const page = id ? section.one : section.list;
  if (page && sectionNames().includes(name)) return page(root, leaving.signal, id);
  const title = page ? `An ${currentKey().role}'s key cannot see this page` : "There is no such page";
  const homeLink = h("a.button", { href: "/console/" }, `See your ${home}`);
  root.append(h("h1.unseen", "Not found"), notice("alert", title, "", homeLink));
}

/** Reads the session's key, and then shows the page. The key's role decides which routes the console may call. */
function loadKey(root) {
  const { signal } = leaving;
  const load = async () => {
    const key = await get("/v1/me", signal);
    signal.throwIfAborted();
    setCurrentKey(key);
    patch(tenant, key.tenant, key.role && ` · ${key.role}`);
    waitingCount = mayDecide() && approvalsCount(session.signal);
    show();
  };
  poll(root, signal, load, () => undefined);
}

function forgetKey() {
  session.abort();
  session = new AbortController();
  setCurrentKey(undefined);
  patch(menu);
  patch(tenant);
}

function show(problem) {
  leaving.abort();
  leaving = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  if (!hasSession()) {
    document.title = "Sign in · Cubby";
    forgetKey();
    frame.remove();
    return signInPage(leaving.signal, problem, show);
  }
  if (!frame.isConnected) document.body.prepend(frame);
  const root = h("div.page");
  main.replaceChildren(root);
  if (!currentKey()) return loadKey(root);
  const isFirstPage = !menu.hasChildNodes();
  showPage(root);
  if (!isFirstPage) main.focus({ preventScroll: true });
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
connection.addEventListener("replaced", () => {
  forgetKey();
  show();
});

applyTheme();
const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
if (ticket) {
  history.replaceState(null, "", location.pathname);
  signIn({ ticket }).then(() => show(), show);
} else {
  show();
}
