// A person goes through every page of the console. A proxy stands between, which can cut the connection.
const { readFileSync } = require("node:fs");
const net = require("node:net");
const { api, assert, colourOf, inChromium, inspect, press, server, signIn, spot, until } = require("./harness.cjs");
const { givesACode } = require("./profile_code.cjs");

const { SITE_URL: site, STRANGER_KEY: strangerKey, SIGN_IN_URL: signInURL } = process.env;
const hostile = (number) => `<img src=x onerror=alert(${number})>`;

const go = (page, name) => page.getByRole("navigation", { name: "Sections" }).getByRole("link", { name }).click();
const pane = (page, name) => page.getByRole("tab", { name }).click();
const sees = (page, text) => page.getByText(text).first().waitFor();
const confirm = (page, verb) => press(page.getByRole("dialog"), verb);

async function cuttableProxy() {
  const state = { up: true, sockets: new Set() };
  const proxy = net.createServer((near) => {
    if (!state.up) return near.destroy();
    const far = net.connect(new URL(server).port, "127.0.0.1");
    for (const [from, to] of [[near, far], [far, near]]) state.sockets.add(from.on("error", () => {}).on("close", () => to.destroy()).pipe(to));
  });
  await new Promise((resolve) => proxy.listen(0, "127.0.0.1", resolve).unref());
  const set = (up) => {
    state.up = up;
    for (const socket of state.sockets) socket.destroy();
  };
  return { url: `http://127.0.0.1:${proxy.address().port}`, set };
}

async function signsIn(open, origin) {
  const page = await open(origin);
  await page.getByLabel("API key").fill("wrong");
  await page.keyboard.press("Enter");
  await sees(page, "not one of this server's API keys");
  await inspect(page, "sign-in");
  await signIn(page);
  assert.equal(await page.evaluate(() => document.cookie + JSON.stringify(localStorage)).then((held) => /cubby-session/.test(held) || held.includes(process.env.CUBBY_API_KEY)), false);
  await sees(page, "No sandboxes");
  await inspect(page, "sandboxes-empty");
  return page;
}

async function createsOne(page) {
  await press(page, "New sandbox");
  await page.getByLabel("Hosts that it may reach").fill("*.com");
  await confirm(page, "Create");
  await page.getByRole("dialog").getByRole("alert").getByText("*.com").waitFor();
  await page.getByLabel("Hosts that it may reach").fill(site);
  await page.getByLabel("Record it").check();
  await inspect(page, "new-sandbox");
  await confirm(page, "Create");
  await sees(page, "No page is open");
  const id = page.url().match(/sb-\w+/)[0];
  await api("POST", `sandboxes/${id}/browser/navigate`, { url: `${site}/hostile.html` });
  await api("POST", `sandboxes/${id}/browser/click`, { selector: "a" });
  await page.getByRole("button", { name: `${hostile(1)}</title>` }).waitFor();
  await spot(page, 0, 0);
  await inspect(page, "sandbox-browser");
  return id;
}

async function comesBack(page, proxy, id) {
  await press(page, "Take over");
  await page.getByRole("button", { name: "Hand back" }).waitFor();
  proxy.set(false);
  await sees(page, "The connection to the server is lost");
  await sees(page, "The connection is lost");
  await inspect(page, "lost");
  proxy.set(true);
  await page.getByText("The connection to the server is lost").waitFor({ state: "detached" });
  await press(page, "Hand back");
  const types = async () => (await api("GET", `sandboxes/${id}/events`)).map(({ type }) => type).join(" ");
  await until("it was one takeover", async () => (await types()) === "created taken_over handed_back");
}

async function usesTheTerminal(page) {
  await pane(page, "Terminal");
  await press(page, "Open a terminal");
  await page.keyboard.type(`printf '\\e[31m%s\\e[0m\\e]0;title\\a\\n' '${hostile(4)}' | tee '${hostile(5)}.html'; echo $((6 * 7)) $(stty size)\n`);
  const red = page.locator(".terminal span").getByText(hostile(4), { exact: true });
  // A line that has just been drawn anew has no style.
  assert.equal(await until("the line is there", () => red.evaluate((element) => getComputedStyle(element).color)), "rgb(242, 119, 122)");
  await page.getByText(/^42 \d\d 1\d\d/).waitFor();
  await page.keyboard.type("PS1='prompt-$((2 + 3)) '; top\n");
  await sees(page, "load average");
  await inspect(page, "sandbox-terminal");
  await page.getByLabel("Terminal. Press").press("Control+c");
  // As it ends, top throws away what has been typed.
  await sees(page, "prompt-5");
  await page.keyboard.type("exit 3\n");
  await sees(page, "The shell has exited with 3");
}

async function usesFiles(page, id) {
  await pane(page, "Files");
  const name = `${hostile(5)}.html`;
  await page.getByLabel("Upload").setInputFiles({ name: "é #1?.html", mimeType: "text/html", buffer: Buffer.from("<script>alert(6)</script>") });
  const link = page.getByRole("link", { name: "é #1?.html" });
  await link.waitFor();
  await inspect(page, "sandbox-files");
  const [download] = await Promise.all([page.waitForEvent("download"), link.click()]);
  assert.equal(readFileSync(await download.path(), "utf8"), "<script>alert(6)</script>");
  // Even when it is opened as a page.
  const direct = await page.context().newPage();
  await Promise.all([direct.waitForEvent("download"), direct.goto(await link.evaluate((element) => element.href)).catch(() => {})]);
  await direct.close();
  await press(page, `Delete ${name}`);
  await confirm(page, "Delete");
  await page.getByRole("link", { name }).waitFor({ state: "detached" });
  assert.deepEqual((await api("GET", `sandboxes/${id}/fs/dir?path=.`)).entries.map((entry) => entry.name), ["é #1?.html"]);
}

async function allowsAHost(page, id) {
  await pane(page, "Egress");
  await page.getByRole("button", { name: "Allow tracker.example" }).waitFor();
  await inspect(page, "sandbox-egress");
  await press(page, "Allow tracker.example");
  await sees(page, "Now allowed");
  assert.deepEqual((await api("GET", `sandboxes/${id}`)).network.allow, [site, "tracker.example"]);
  await pane(page, "Events");
  await sees(page, "Network changed");
  await inspect(page, "sandbox-events");
}

async function managesFromTheList(page, id) {
  await api("POST", `sandboxes/${id}/browser/navigate`, { url: `${site}/busy.html` });
  await go(page, "Sandboxes");
  await until("its thumbnail shows the page", async () => ["red", "other"].includes(await colourOf(page.locator(".thumbnail canvas"))));
  await api("POST", `sandboxes/${id}/browser/navigate`, { url: `${site}/input.html` });
  await until("its thumbnail has moved on", async () => (await colourOf(page.locator(".thumbnail canvas"))) === "white");
  await press(page, `Fork ${id}`);
  const fork = (await page.locator(".toast a").innerText()).trim();
  await api("POST", `sandboxes/${fork}/snapshots`, { name: "of-the-fork", reason: hostile(7) });
  await api("POST", `sandboxes/${id}/snapshots`, { name: "later" });

  // A sandbox hibernates and stays hibernated, although the open list asks for its thumbnail.
  const card = page.locator("li.sandbox", { hasText: fork });
  await api("PATCH", `sandboxes/${fork}/lifecycle`, { hibernate_after_seconds: 6 });
  await card.getByText("Asleep").waitFor();
  await inspect(page, "sandboxes");
  await api("PATCH", `sandboxes/${fork}/lifecycle`, { hibernate_after_seconds: 0 });
  assert.equal((await api("GET", `sandboxes/${fork}/events`)).at(-1).type, "hibernated");
  await press(page, `Wake ${fork}`);
  await press(page, `Hibernate ${fork}`);
  await card.getByText("Hibernated").waitFor();
  return fork;
}

async function readsTheRest(page, fork) {
  await go(page, "Snapshots");
  await page.locator(".lineage .lineage").getByText("of-the-fork").waitFor();
  await sees(page, hostile(7));
  await inspect(page, "snapshots");
  await go(page, "Persisted");
  await page.getByRole("link", { name: fork }).waitFor();
  await inspect(page, "persisted");
  await press(page, "Delete later");
  await confirm(page, "Delete");
  await page.getByRole("button", { name: "Delete later" }).waitFor({ state: "detached" });
  await go(page, "Hosts");
  await page.getByRole("img", { name: /1 create: median/ }).waitFor();
  await inspect(page, "hosts");
}

async function aStrangerSeesNothing(open, origin, id) {
  const page = await signIn(await open(`${origin}/console/sandboxes/${id}`), strangerKey);
  await sees(page, "There is no such sandbox");
  const empty = { Sandboxes: "No sandboxes", Profiles: "No profiles", Recordings: "No recordings", Snapshots: "No snapshots", Persisted: "Nothing outlives a task", Hosts: "Nothing to plot yet" };
  for (const [section, text] of Object.entries(empty)) {
    await go(page, section);
    await sees(page, text);
  }
  await page.goto(`${origin}/console/recordings/${(await api("GET", "recordings"))[0].id}`);
  await sees(page, "There is no recording");
  await inspect(page, "error");
  await press(page, "Sign out");
  await page.getByLabel("API key").waitFor();
}

async function scrubsTheRecording(page, id) {
  await go(page, "Sandboxes");
  await press(page, `Delete ${id}`);
  await confirm(page, "Delete");
  await page.locator("li.sandbox", { hasText: id }).waitFor({ state: "detached" });
  await go(page, "Recordings");
  await page.getByRole("link", { name: /^rec-/ }).waitFor();
  await inspect(page, "recordings");
  await page.getByRole("link", { name: /^rec-/ }).click();
  const moment = (text) => page.getByRole("region", { name: "Timeline" }).getByRole("button", { name: text });
  await moment("tracker.example").first().waitFor();
  await moment("img src=x onerror=alert(2)").waitFor();
  await moment("Taken over").click();
  await sees(page, "A person had the browser");
  await moment("busy.html").click();
  await page.getByLabel("Time", { exact: true }).focus();
  await until("the arrow key reaches that page's frame", async () => {
    await page.keyboard.press("ArrowRight");
    await page.locator(".still img").evaluate((picture) => picture.decode());
    return (await colourOf(page.locator(".still img"))) !== "white";
  });
  await moment(hostile(3)).click();
  await inspect(page, "recording");
  await press(page, "Play");
  await moment("Taken over").and(page.locator("[aria-current=true]")).waitFor();
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Export" }).click()]);
  assert.equal(readFileSync(await download.path(), "latin1").slice(0, 2), "PK");
}

async function linksAndNames(open) {
  const page = await open(signInURL);
  await page.getByRole("button", { name: "Sign out" }).waitFor();
  assert.equal(new URL(page.url()).hash, "");
  await sees(await open(signInURL), "This link has been used");
  const rebound = await open(server.replace("127.0.0.1", "rebound.example"));
  await rebound.getByLabel("API key").fill(process.env.CUBBY_API_KEY);
  await press(rebound, "Sign in");
  await sees(rebound, "--console-host");
}

inChromium(async (open) => {
  await linksAndNames(open);
  const proxy = await cuttableProxy();
  const page = await signsIn(open, proxy.url);
  const id = await createsOne(page);
  await comesBack(page, proxy, id);
  await usesTheTerminal(page);
  await usesFiles(page, id);
  await allowsAHost(page, id);
  const fork = await managesFromTheList(page, id);
  await readsTheRest(page, fork);
  await aStrangerSeesNothing(open, proxy.url, id);
  await scrubsTheRecording(page, id);
  await givesACode(page);
  await api("DELETE", `sandboxes/${fork}`);
});
