// An approver on a phone approves one form and denies two. The owner and the agent then look at what happened.
const { api, assert, colourOf, inChromium, inspect, PHONE, press, server, signIn, until } = require("./harness.cjs");

const { SITE_URL: site, SANDBOX: sandbox, AGENT_KEY: agentKey, SIGN_IN_URL: signInURL } = process.env;
const TALL_PHONE = { ...PHONE, viewport: { width: 390, height: 844 } };

const sees = (within, text) => within.getByText(text).first().waitFor();
const menuOf = (page) => page.getByRole("navigation", { name: "Sections" });
const sectionsOf = (page) => menuOf(page).getByRole("link").allInnerTexts();
const asAgent = (call, body) => api("POST", `sandboxes/${sandbox}/browser/${call}`, body, agentKey);

/** Submits a form of order.html. The result's `answered` resolves when the page has its answer. */
async function submit(form) {
  await asAgent("navigate", { url: site });
  return { answered: asAgent("click", { selector: `#${form}` }) };
}

async function doubleTap(page, name) {
  const button = page.getByRole("button", { name, exact: true });
  await button.tap({ trial: true });
  const { x, y } = await button.boundingBox();
  for (let taps = 0; taps < 2; taps++) await page.touchscreen.tap(x + 20, y + 20);
}

/** Returns a handle to the times at which the button that approves first appears, and is first enabled. */
const watchApproveButton = (page) =>
  page.evaluateHandle(() => {
    const times = {};
    const note = () => {
      const button = document.querySelector(".verdicts .primary");
      if (button) times.shownAt ??= performance.now();
      if (button && !button.disabled) times.enabledAt ??= performance.now();
    };
    new MutationObserver(note).observe(document.body, { attributes: true, childList: true, subtree: true });
    return times;
  });

async function approves(phone, desktop) {
  const { answered } = await submit("buy");
  await menuOf(desktop).getByRole("link", { name: /Approvals 1 waiting/ }).waitFor();
  await sees(desktop.getByRole("table", { name: "Writes" }), /^Held$/);
  await desktop.getByRole("link", { name: "1 request waits for approval" }).waitFor();

  const button = await watchApproveButton(phone);
  await phone.getByRole("link", { name: `POST ${site}/buy` }).tap();
  await phone.getByRole("heading", { level: 1, name: new URL(site).host }).waitFor();
  await until("the picture shows the form", async () => (await colourOf(phone.locator("figure canvas"))) === "red");
  assert.equal(await phone.getByLabel("Remember for profile").count(), 0);

  let decisions = 0;
  phone.on("request", (request) => request.method() === "POST" && decisions++);
  await doubleTap(phone, "Approve");
  await phone.getByRole("heading", { name: "Approved" }).waitFor();
  await answered;
  assert.equal(decisions, 1);
  const { shownAt, enabledAt } = await button.jsonValue();
  assert.ok(enabledAt - shownAt > 500, "a double tap on the list could approve a request that nobody has read");
  await phone.reload();
  await sees(phone, "This request no longer waits");
}

async function deniesAnAmbiguousForm(phone) {
  const { answered } = await submit("pay");
  await phone.getByRole("link", { name: "See what waits" }).tap();
  await phone.getByRole("link", { name: `POST ${site}/pay` }).tap();
  const request = phone.getByRole("region", { name: "The request" });
  await sees(request, "more than once");
  assert.deepEqual(await request.locator("dt").allTextContents(), ["amount", "tag", "to", "receipt"]);
  assert.deepEqual(await request.locator(".value").allTextContents(), [
    "U+202E009",
    "<img src=x onerror=alert(1)>",
    "gift",
    "annU+200B\\r\\namount: 1",
    "receipt.txt",
  ]);
  await sees(phone, "the decision cannot be remembered");
  await press(phone, "Deny");
  await phone.getByRole("heading", { name: "Denied" }).waitFor();
  await answered;
}

async function deniesAndRemembers(phone) {
  const { answered } = await submit("subscribe");
  await phone.getByRole("link", { name: "See what waits" }).tap();
  await phone.getByRole("link", { name: `POST ${site}/subscribe` }).tap();
  await phone.getByLabel("Remember for this sandbox").tap();
  await sees(phone.getByRole("region", { name: "Your decision" }), `${site}/subscribe`);
  await phone.getByRole("button", { name: "Deny always" }).tap({ trial: true });
  await inspect(phone, "approval");
  await press(phone, "Deny always");
  await phone.getByRole("heading", { name: "Denied" }).waitFor();
  await answered;
}

// The page has been open since before the requests, so it must have noticed that their entries changed.
async function readsTheRecord(page) {
  await sees(page, "1 allowed, 2 refused");
  await page.getByRole("row", { name: /\/buy Allowed 200 .* approved by/ }).waitFor();
  await page.getByRole("row", { name: /\/pay Refused .* denied by/ }).waitFor();
  await sees(page.getByRole("region", { name: "Remembered decisions" }), `${site}/subscribe`);
  await inspect(page, "sandbox-writes");
  await page.goto(`${server}/console/recordings/${(await api("GET", `sandboxes/${sandbox}`)).recording_id}`);
  await page.getByRole("button", { name: `Write ${site}/buy POST` }).waitFor();
  await page.getByRole("button", { name: `Refused write ${site}/pay POST` }).waitFor();
}

// The harness fails the test if one of these pages calls a route that the key may not.
async function looksAsTheAgent(page) {
  await press(page, "Sign out");
  await signIn(page, agentKey);
  await sees(page, "An agent's key cannot see this page");
  assert.deepEqual(await sectionsOf(page), ["Sandboxes", "Profiles"]);
  await page.getByRole("link", { name: "See your sandboxes" }).click();
  await press(page, "New sandbox");
  await press(page, "Cancel");
  await page.getByRole("link", { name: sandbox }).click();
  await page.getByRole("tab", { name: "Events" }).click();
  await page.getByRole("table", { name: "Events" }).waitFor();
  await page.getByRole("tab", { name: "Writes" }).click();
  await sees(page, "1 allowed, 2 refused");
  await page.getByRole("link", { name: "orders" }).click();
  await sees(page.getByRole("region", { name: "Write rules" }), "/close-account");
  assert.deepEqual(await page.getByRole("main").getByRole("button").allInnerTexts(), ["Fork"]);
}

inChromium(async (open) => {
  const desktop = await signIn(await open(`${server}/console/sandboxes/${sandbox}#writes`));
  const phone = await open(signInURL, TALL_PHONE);
  await sees(phone, "Nothing waits for approval");
  assert.deepEqual(await sectionsOf(phone), ["Approvals"]);
  await approves(phone, desktop);
  await deniesAnAmbiguousForm(phone);
  await deniesAndRemembers(phone);
  await readsTheRecord(desktop);
  await looksAsTheAgent(desktop);
});
