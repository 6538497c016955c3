// A person reads what a profile has learnt, and gives its login a code. The test answers for the profile's routes itself.
const { assert, inspect, press, until } = require("./harness.cjs");

const HOSTILE = "<img src=x onerror=alert(1)>";

const codeRequest = (minutes) => ({ url: "https://id.example/code", prompt: `We sent a code to a***@example.com ${HOSTILE}`, expires_at: new Date(Date.now() + minutes * 60_000).toISOString() });

const waitingProfile = () => ({
  name: "mail", reason: "Reads the mail", status: "new", login_method: "form", user: "ann", network: {}, generation: 0, generations: [],
  learnt: {
    start_url: "https://mail.example/inbox", check_url: "https://mail.example/settings", login_url: "https://id.example/login",
    evidence: ["A stranger is sent to id.example.", `Only the user is shown ${HOSTILE}`], login_hosts: ["id.example", "sso.example"], password_host: "id.example",
  },
  passkeys: [{ site: "keys.example" }],
  code_request: codeRequest(5),
});

async function givesACode(page) {
  const profile = waitingProfile();
  const given = [];
  let reads = 0;
  await page.route("**/v1/profiles", (route) => route.fulfill({ json: [profile] }));
  await page.route("**/v1/profiles/mail", (route) => {
    reads++;
    return route.fulfill({ json: profile });
  });
  await page.route("**/v1/profiles/mail/code", (route) => {
    given.push(route.request().postDataJSON().code);
    profile.code_request = given.length === 1 ? codeRequest(6) : undefined;
    return route.fulfill({ json: profile });
  });

  await page.getByRole("navigation", { name: "Sections" }).getByRole("link", { name: "Profiles" }).click();
  await page.getByText("Needs a code").waitFor();
  await inspect(page, "profiles-code");
  await page.getByRole("link", { name: "Give the code to mail" }).click();
  const site = await page.getByRole("region", { name: "The site" }).innerText();
  for (const text of ["mail.example/inbox", "mail.example/settings", "id.example, sso.example", "keys.example", HOSTILE]) assert.ok(site.includes(text), text);
  const form = page.getByRole("form", { name: "Code request" });
  assert.ok((await form.innerText()).includes(HOSTILE));
  await inspect(page, "profile-code");

  const input = form.getByLabel("Code");
  await input.fill("000000");
  const readsBefore = reads;
  await until("the page has refreshed", () => reads > readsBefore + 1);
  await press(form, "Send the code");
  await until("the next request has an empty field", async () => (await input.inputValue()) === "");
  await input.fill("123456");
  await input.press("Enter");
  await form.waitFor({ state: "detached" });
  assert.deepEqual(given, ["000000", "123456"]);
  await page.unrouteAll();
}

module.exports = { givesACode };
