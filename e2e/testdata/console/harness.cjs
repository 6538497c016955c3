// What the console's tests share: a real Chromium that can reach only loopback, the API, and the checks that every page must pass.
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { chromium } = require("playwright-core");

const { CUBBY_API: server, CUBBY_API_KEY: ownKey, CUBBY_SCREENSHOTS: pictures } = process.env;
const PATIENCE = Number(process.env.CUBBY_PATIENCE_MS || 120_000);
const DESKTOP = { viewport: { width: 1360, height: 900 } };
const PHONE = { viewport: { width: 390, height: 760 }, deviceScaleFactor: 2, isMobile: true, hasTouch: true };
const axe = readFileSync(require.resolve("axe-core/axe.min.js"), "utf8");

async function api(method, path, body, key = ownKey) {
  const response = await fetch(`${server}/v1/${path}`, { method, body: typeof body === "string" ? body : JSON.stringify(body), headers: { Authorization: `Bearer ${key}` } });
  assert.ok(response.ok, `${method} ${path}: ${response.ok || (await response.text())}`);
  return response.status === 204 ? undefined : response.json();
}

async function until(what, condition) {
  for (const deadline = Date.now() + PATIENCE; ; await sleep(100)) {
    const found = await condition();
    if (found) return found;
    assert.ok(Date.now() < deadline, `gave up waiting until ${what}`);
  }
}

/**
 * Runs a test, and fails it if any page has opened a dialog, thrown, broken its content policy, asked another
 * origin for anything, or called a route that its key may not.
 */
function inChromium(test) {
  const run = async () => {
    const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
    const browser = await chromium.launch({ executablePath, args: ["--host-resolver-rules=MAP rebound.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--disable-quic"] });
    const faults = [];
    const open = async (address, device = DESKTOP) => {
      const context = await browser.newContext({ ...device, permissions: ["clipboard-read", "clipboard-write"] });
      context.setDefaultTimeout(PATIENCE);
      context.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
      context.on("weberror", (thrown) => faults.push(thrown.error().stack));
      context.on("console", (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));
      context.on("request", (request) => request.isNavigationRequest() || new URL(request.url()).origin === new URL(request.frame().url()).origin || faults.push(request.url()));
      context.on("response", (response) => {
        if (response.status() === 403 && response.url().includes("/v1/")) faults.push(`forbidden: ${response.url()}`);
      });
      const page = await context.newPage();
      await page.goto(address);
      return page;
    };
    try {
      await test(open);
    } catch (error) {
      for (const page of browser.contexts().flatMap((context) => context.pages())) console.error(page.url().split("#")[0], await page.locator("body").innerText());
      if (pictures) await browser.contexts().at(-1)?.pages()[0]?.screenshot({ path: `${pictures}/failure.png` });
      throw error;
    } finally {
      await browser.close();
      if (faults.length > 0) console.error(faults);
    }
    assert.deepEqual(faults, []);
    console.log("passed");
  };
  run().catch((error) => {
    console.error(error);
    process.exit(1);
  });
}

const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

async function signIn(page, key = ownKey) {
  await page.getByLabel("API key").fill(key);
  await press(page, "Sign in");
  await page.getByRole("button", { name: "Sign out" }).waitFor();
  return page;
}

/** Has axe look at a page, light and dark, and then as narrow as a phone. With CUBBY_SCREENSHOTS, it saves pictures in that folder. */
async function inspect(page, name) {
  const size = page.viewportSize();
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe);
  const looks = [["light", size], ["dark", size], ...(size.width > PHONE.viewport.width ? [["light", PHONE.viewport]] : [])];
  for (const [colorScheme, viewport] of looks) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(viewport);
    const look = `${name}-${colorScheme}-${viewport.width}`;
    const { violations } = await page.evaluate(() => window.axe.run({ preload: false, resultTypes: ["violations"] }));
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    assert.deepEqual(serious.map(({ id, nodes }) => `${look}: ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`), []);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${look} is wider than the screen`);
    if (pictures) await page.screenshot({ path: `${pictures}/${look}.png` });
  }
  await page.emulateMedia({ colorScheme: "light" });
  await page.setViewportSize(size);
}

/** Waits until a live view shows its page, and returns where a point of that is on the screen. */
async function spot(page, x, y) {
  await page.locator(".cover:empty").waitFor({ state: "attached" });
  const canvas = page.locator(".stage canvas");
  await canvas.scrollIntoViewIfNeeded();
  const [box, width] = [await canvas.boundingBox(), await canvas.evaluate((element) => element.width)];
  return [box.x + (x * box.width) / width, box.y + (y * box.width) / width];
}

/** The colour of a canvas or a picture, near its lower right corner. */
const colourOf = (locator) =>
  locator.evaluate((source) => {
    const [width, height] = [source.naturalWidth ?? source.width, source.naturalHeight ?? source.height];
    if (!width) return "none";
    const context = new OffscreenCanvas(1, 1).getContext("2d");
    context.drawImage(source, 20 - width, 20 - height);
    return { "100": "red", "001": "blue", 111: "white" }[[...context.getImageData(0, 0, 1, 1).data.slice(0, 3)].map((part) => Number(part > 128)).join("")] ?? "other";
  });

module.exports = { api, assert, colourOf, inChromium, inspect, PHONE, press, server, signIn, sleep, spot, until };
