// Log in to the demo shop and download the newest invoice into out/.
// This uses the sandbox's resident browser, which is warm, instead of launching one.
import { createHash } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { release } from "node:os";
import { chromium } from "playwright";

// Generous, because a guest may be running under CPU emulation.
const timeout = 120_000;
const { CUBBY_CDP_URL, SHOP_URL, SHOP_USER, SHOP_PASSWORD } = process.env;

console.log("Connecting to the resident browser");
const browser = await chromium.connectOverCDP(CUBBY_CDP_URL, { timeout });
// A profile's login is in the first context; a new one would start logged out.
const page = await browser.contexts()[0].newPage();
page.setDefaultTimeout(timeout);

await page.goto(`${SHOP_URL}/orders`);
if (await page.isVisible("#login")) {
  console.log("Logging in");
  await page.fill("#email", SHOP_USER);
  await page.fill("#password", SHOP_PASSWORD);
  await page.click("#sign-in");
  await page.waitForSelector("#orders, #error");
  if (await page.isVisible("#error")) {
    throw new Error(`The shop refused the login: ${await page.innerText("#error")}`);
  }
}

console.log("Downloading the newest invoice");
const newest = page.locator("#orders .order").first();
const [download] = await Promise.all([page.waitForEvent("download"), newest.locator(".download").click()]);
const file = download.suggestedFilename();
await download.saveAs(`out/${file}`);
await page.screenshot({ path: "out/screenshot.png" });

const result = {
  invoice: await newest.locator(".number").innerText(),
  total: await newest.locator(".total").innerText(),
  file,
  sha256: createHash("sha256").update(await readFile(`out/${file}`)).digest("hex"),
  kernel: release(),
};
await writeFile("out/result.json", `${JSON.stringify(result, null, 2)}\n`);
console.log(`Saved ${file} (${result.total})`);

// This only disconnects: the resident browser goes on running.
await browser.close();
