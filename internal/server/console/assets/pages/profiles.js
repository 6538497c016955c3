import { call, get, path, withProof } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, foreign, sentence, when, words } from "../lib/format.js";
import { crumb, failure, go, heading, poll, sieve } from "../lib/page.js";
import { ask, badge, button, confirmThen, facts, field, hostList, notice, table, toast } from "../lib/parts.js";
import { isOwner } from "../lib/role.js";
import { codeForm } from "./profile_code.js";
import { siteSection } from "./profile_site.js";
import { createSandbox } from "./sandbox_actions.js";
import { rulesSection } from "./write_rules.js";

const METHODS = { form: "By form", script: "By script", cookies: "By hand, or from cookies" };
const SOURCES = { login: "Logged in by itself", interactive: "Logged in by hand", import: "Imported", rebuild: "Rebuilt" };

const needsLoginByHand = (profile) => profile.status === "login_required" || (profile.status !== "ready" && profile.login_method === "cookies");
const needsPerson = (profile) => Boolean(profile.code_request) || needsLoginByHand(profile);

async function logInByHand(profile) {
  const begin = async (body) => go(path`/console/logins/${(await call("POST", path`/v1/profiles/${profile.name}/interactive-login`, body)).id}`);
  await begin({}).catch((error) => {
    if (error.code !== "invalid_request") throw error;
    return ask("Where do you log in?", field("Address", h("input", { name: "url", type: "url", required: true, placeholder: "https://shop.example/login" })), "Open it", begin);
  });
}

const byHandButton = (profile, about) => button("Log in by hand", () => logInByHand(profile), { kind: needsLoginByHand(profile) && !profile.code_request ? "primary" : "", about });

function reachOf({ allow, learnt }) {
  if (!allow) return "the public internet";
  return allow.join(", ") || (learnt ? "the hosts that its login will use" : "nothing");
}

async function createProfile() {
  const form = [
    field("Name", h("input", { name: "name", required: true, placeholder: "shop", autocapitalize: "none" })),
    field("A page that needs the login", h("input", { name: "url", type: "url", required: true, placeholder: "https://shop.example/orders" }), "Tasks start there, and the login is checked there."),
    field("Why it is kept", h("input", { name: "reason", required: true, placeholder: "Reads my orders" })),
    field("Hosts that it may reach", h("input", { name: "allow", autocapitalize: "none" }), "Left empty: those that the page uses."),
  ];
  let made;
  const create = async ({ name, url, reason, allow }) => {
    const route = path`/v1/profiles/${name.trim()}`;
    // Check the name first, because a PUT would replace an existing profile.
    const exists = await get(route).then(() => true, (error) => (error.code === "profile_not_found" ? false : Promise.reject(error)));
    if (exists) throw new Error("a profile has that name already; choose another");
    made = await call("PUT", route, { reason, start_url: url, network: allow.trim() ? { allow: hostList(allow) } : undefined });
  };
  if (await ask("New profile", form, "Create, and log in", create)) await logInByHand(made);
}

const codeBadge = (profile) => profile.code_request && badge("code_required", "Needs a code");

/** Returns the control in a profile's row for the action that a person must take, if any. */
function nextStep(profile) {
  if (!isOwner()) return undefined;
  if (profile.code_request) return h("a.button", { href: path`/console/profiles/${profile.name}`, "aria-label": `Give the code to ${profile.name}` }, "Give the code");
  return needsLoginByHand(profile) && byHandButton(profile, `to ${profile.name}`);
}

const newButton = (look) => isOwner() && button("New profile", createProfile, look);

export function profilesPage(root, signal) {
  const columns = [
    ["Profile", (profile) => [h("a.name", { href: path`/console/profiles/${profile.name}` }, profile.name), h("p.muted", foreign(profile.reason))]],
    ["Login", (profile) => h("div.row", badge(profile.status), codeBadge(profile), profile.status === "ready" && (profile.failure || profile.warning) && badge("unchecked", "Has a warning"))],
    ["Checked", (profile) => when(profile.checked_at, "not yet")],
    ["Next refresh", (profile) => when(profile.refresh_at, "none planned")],
    ["Last used", (profile) => when(profile.last_used_at)],
    ["", nextStep],
  ];
  const list = h("div.stack");
  const filter = sieve("Filter profiles", () => redraw());
  const view = (profiles) =>
    profiles.length === 0
      ? notice("person", "No profiles", "A profile is one login to a site. Log in once, and every task starts from it.", newButton())
      : filter.show(profiles.toSorted((a, b) => needsPerson(b) - needsPerson(a)), (profile) => [profile.name, profile.reason, profile.status], (shown) => table("Profiles", columns, shown, (profile) => profile.name));
  root.append(heading("Profiles", "Logins that tasks are forked from. Those that need you come first.", filter.input, newButton({ kind: "primary", picture: "plus" })), list);
  const redraw = poll(list, signal, () => get("/v1/profiles", signal), view, { every: 5000 });
}

function profileButtons(profile) {
  const route = path`/v1/profiles/${profile.name}`;
  const run = (verb) => async () => toast(`The login is ${(await call("POST", `${route}/${verb}`)).login}.`);
  const remove = async () => {
    const destroy = async () => {
      const { logout_error: left } = await call("DELETE", route);
      if (left) toast(`The site may still honour the session: ${left}`, "bad");
    };
    if (await confirmThen("Delete this profile?", "Its forks are destroyed, and all that holds its login is purged.", "Delete", destroy)) go("/console/profiles");
  };
  const fork = () => createSandbox(["profile", profile.name]);
  const forkButton = profile.status === "ready" && button("Fork", fork, { picture: "branch" });
  if (!isOwner()) return forkButton;
  return [
    byHandButton(profile),
    profile.login_method !== "cookies" && button("Log in now", run("login")),
    profile.generation > 0 && button("Check", run("check")),
    forkButton,
    button("Delete", remove, { picture: "trash" }),
  ];
}

export function profilePage(root, signal, name) {
  const back = crumb("Profiles", "/console/profiles");
  const view = (profile) => {
    const columns = [
      ["Generation", (generation) => `${generation.number}`],
      ["Source", (generation) => SOURCES[generation.source]],
      ["State", (generation) => badge(generation.dead ? "logged_out" : generation.number === profile.generation ? "in_service" : "kept")],
      ["Size", (generation) => bytes(generation.size_bytes)],
      ["Made", (generation) => when(generation.created_at)],
    ];
    return [
      back,
      heading(profile.name, h("span.row", badge(profile.status), foreign(profile.reason)), profileButtons(profile)),
      isOwner() && profile.code_request && codeForm(profile),
      profile.failure && h("p.banner.bad", { key: "failure" }, foreign(sentence(`It ${profile.failure}`))),
      profile.warning && h("p.banner.warn", { key: "warning" }, sentence(profile.warning)),
      facts([
        ["Logs in", METHODS[profile.login_method] + (profile.user ? `, as ${profile.user}` : "")],
        ["May reach", reachOf(profile.network)],
        ["Cookies", words(profile.cookies === "sealed" ? "sealed" : "in the sandbox") + (profile.exclusive ? ", one task at a time" : "")],
        ["Checked", when(profile.checked_at, "not yet")],
        ["Next refresh", when(profile.refresh_at, "none planned")],
        ["Tries again", profile.retry_at && when(profile.retry_at)],
      ]),
      siteSection(profile),
      rulesSection("Write rules", profile.writes),
      profile.generations.length > 0
        ? table("Generations", columns, profile.generations.toReversed(), (generation) => generation.number)
        : h("div.card", notice("person", "It has no login yet", profile.login_method === "cookies" ? "Log in by hand, or import cookies." : "Its first task logs in, or you can do that now.")),
      isOwner() && profile.screenshot && [h("h2", "Where it failed"), h("img.evidence", { key: profile.failure, src: withProof(profile.screenshot), alt: "The page at which the login failed" })],
    ];
  };
  poll(root, signal, () => get(path`/v1/profiles/${name}`, signal), view, { failed: (error) => [back, heading(name), failure(error)] });
}
