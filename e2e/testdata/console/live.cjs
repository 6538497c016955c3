// A person watches a sandbox by its live link, takes over, and hands back. With BRIEFLY, only as far as the first keys.
const { api, assert, colourOf, inChromium, inspect, press, spot, until } = require("./harness.cjs");

const { SANDBOX: id, SITE_URL: site, BRIEFLY: briefly } = process.env;
const ROWS = ["text", "confirm", "prompt", "popup", "select", "redden"];

const tab = (page, title) => page.locator(".tab.shown").getByRole("button", { name: title, exact: true }).waitFor();
const click = async (page, row, options) => page.mouse.click(...(await spot(page, 100, 50 * ROWS.indexOf(row) + 25)), options);

async function typesInAnyScript(page) {
  await page.keyboard.type("Ωmega é");
  const ime = await page.context().newCDPSession(page);
  await ime.send("Input.imeSetComposition", { text: "にほ", selectionStart: 2, selectionEnd: 2 });
  await tab(page, "typed Hi! Ωmega éにほ");
  await ime.send("Input.insertText", { text: "日本" });
  await tab(page, "typed Hi! Ωmega é日本");
  await page.keyboard.press("Control+a");
  await page.evaluate(() => navigator.clipboard.writeText("שלום 🍵x"));
  await page.keyboard.press("Control+v");
  await page.keyboard.press("Backspace");
  await tab(page, "typed שלום 🍵");
  // With one time for both, since a busy host may send them far apart.
  const escape = { key: "Escape", code: "Escape", windowsVirtualKeyCode: 27, timestamp: Date.now() / 1000 };
  for (const type of ["rawKeyDown", "keyUp", "rawKeyDown", "keyUp"]) await ime.send("Input.dispatchKeyEvent", { ...escape, type });
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "Hand back");
}

async function answersDialogs(page) {
  await click(page, "confirm");
  await page.getByText("Really <b>sure</b>?").waitFor();
  await inspect(page, "live-dialog");
  await press(page, "OK");
  await tab(page, "confirmed true");
  await click(page, "prompt");
  await page.getByLabel("Your answer").fill("Ada");
  await page.keyboard.press("Enter");
  await tab(page, "answered Ada");
  await click(page, "select");
  assert.ok(await page.getByRole("button", { name: "milk" }).isDisabled());
  await press(page, "coffee");
  await tab(page, "chose coffee");
}

async function movesAbout(page) {
  await click(page, "popup");
  await tab(page, "at ?popup");
  await page.getByRole("button", { name: "chose coffee", exact: true }).click();
  await tab(page, "chose coffee");
  await click(page, "redden", { clickCount: 2 });
  await tab(page, "clicked twice");
  await until("the page is red", async () => (await colourOf(page.locator("canvas"))) === "red");
  await press(page, "Close at ?popup");
  await until("one tab is left", async () => (await page.locator(".tab").count()) === 1);

  // The view is drawn anew in the middle of an address.
  await page.getByLabel("Address").fill("file:///etc");
  await page.mouse.move(...(await spot(page, 600, 300)));
  await page.mouse.wheel(0, 200);
  await tab(page, "scrolled");
  await page.keyboard.type("/passwd");
  assert.equal(await page.getByLabel("Address").inputValue(), "file:///etc/passwd");
  await page.keyboard.press("Enter");
  await page.getByText("must be http or https").waitFor();

  const enter = async (address) => {
    await page.getByLabel("Address").fill(address);
    await page.keyboard.press("Enter");
  };
  await enter(`${site}/input.html?second`);
  await tab(page, "at ?second");
  await press(page, "New tab");
  await until("there are two tabs", async () => (await page.locator(".tab").count()) === 2);
  await tab(page, "about:blank");
  await enter(`${site}/input.html?third`);
  await tab(page, "at ?third");
  await enter(`${site}/input.html?fourth`);
  await tab(page, "at ?fourth");
  await press(page, "Back");
  await tab(page, "at ?third");
}

inChromium(async (open) => {
  const page = await open((await api("GET", `sandboxes/${id}`)).live_url);
  await tab(page, "untouched");
  await press(page, "Take over");
  await page.getByRole("button", { name: "Hand back" }).waitFor();
  await click(page, "text");
  await page.keyboard.type("Hi! ");
  await tab(page, "typed Hi!");
  if (briefly) {
    await click(page, "popup");
    await tab(page, "at ?popup");
    await page.getByRole("button", { name: "typed Hi!", exact: true }).click();
    await tab(page, "typed Hi!");
    await click(page, "redden");
    return until("the page is red", async () => (await colourOf(page.locator("canvas"))) === "red");
  }
  const viewer = await open((await api("POST", `sandboxes/${id}/live-links`, { view_only: true })).live_url);
  await viewer.getByText("Someone has taken over").waitFor();
  await tab(viewer, "typed Hi!");
  assert.equal(await viewer.getByRole("button", { name: "Take over" }).count(), 0);
  await inspect(viewer, "live-view-only");
  await click(viewer, "text");
  await viewer.keyboard.type("never");

  await typesInAnyScript(page);
  await answersDialogs(page);
  await movesAbout(page);

  let answered = false;
  const call = api("GET", `sandboxes/${id}/browser/tabs`).finally(() => (answered = true));
  await inspect(page, "live");
  assert.equal(answered, false, "a browser call went ahead during a takeover");
  await press(page, "Hand back");
  assert.equal((await call).length, 2);

  await api("POST", `sandboxes/${id}/hibernate`);
  await viewer.getByText("It is asleep").waitFor();
  assert.equal(await viewer.getByRole("button", { name: "Wake" }).count(), 0);
  await press(page, "Wake it and take over");
  await page.getByRole("button", { name: "Hand back" }).waitFor();
  await spot(viewer, 0, 0);

  await api("POST", `sandboxes/${id}/revoke-tokens`);
  await page.getByText("This link has been revoked").waitFor();
  await inspect(page, "live-revoked");
  await until("the browser is free", async () => !(await api("GET", `sandboxes/${id}`)).taken_over);
});
