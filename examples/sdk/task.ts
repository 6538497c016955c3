// One task with its artifacts: fork the demo shop's login, and save the newest invoice into out/.
// Run set_up_shop.py first, and use an agent's key.
// Install the SDK as docs/guides/typescript.md says, and then: npx tsx task.ts
import { writeFile } from "node:fs/promises";
import { Cubby } from "cubby-sdk";

async function main(): Promise<void> {
  const cubby = new Cubby();
  // It is logged in, can change nothing at the shop, and is destroyed however this function ends.
  await using sandbox = await cubby.sandboxes.create({ profile: "shop" });

  // The profile's start page, which lists the orders, is already open.
  const page = await sandbox.page();
  // Generous, because a guest may be running under CPU emulation.
  page.setDefaultTimeout(120_000);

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
