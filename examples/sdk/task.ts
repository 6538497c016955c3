// One task with its artifacts: log in to the demo shop from a fresh sandbox, and save the newest invoice into out/.
// Install the SDK as docs/guides/typescript.md says, and then: npx tsx task.ts
import { writeFile } from "node:fs/promises";
import { Cubby } from "cubby-sdk";

function variable(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`Set ${name}; cubby-demoshop prints it.`);
  return value;
}

async function main(): Promise<void> {
  const shop = variable("SHOP_URL");
  const cubby = new Cubby();
  // It can reach only the shop, and is destroyed however this function ends.
  await using sandbox = await cubby.sandboxes.create({ network: { allow: [shop] } });

  const page = await sandbox.page();
  // Generous, because a guest may be running under CPU emulation.
  page.setDefaultTimeout(120_000);
  await page.goto(`${shop}/login`);
  await page.fill("#email", variable("SHOP_USER"));
  await page.fill("#password", variable("SHOP_PASSWORD"));
  await page.click("#sign-in");
  await page.waitForSelector("#orders, #error");
  if (await page.isVisible("#error")) throw new Error(`The shop refused the login: ${await page.innerText("#error")}`);

  const newest = page.locator("#orders .order").first();
  const [download] = await Promise.all([page.waitForEvent("download"), newest.locator(".download").click()]);
  // The file is in the sandbox, so Playwright's own saveAs would not find it.
  const bytes = await sandbox.downloads.save(download, "out/invoice.pdf");
  await writeFile("out/screenshot.png", await page.screenshot());
  await writeFile("out/orders.md", (await sandbox.browser.markdown()).text);

  const result = {
    invoice: await newest.locator(".number").innerText(),
    total: await newest.locator(".total").innerText(),
    sandbox: sandbox.id,
    kernel: (await sandbox.exec("uname -r", { check: true })).stdoutText.trim(),
  };
  await writeFile("out/result.json", `${JSON.stringify(result, null, 2)}\n`);
  console.log(`Saved ${result.invoice} (${result.total}, ${bytes} bytes)`);
}

main().catch((error: unknown) => {
  console.error(error);
  process.exitCode = 1;
});
