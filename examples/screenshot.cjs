// Save a picture of the page at a URL as out/screenshot.png, and print its title.
const puppeteer = require("puppeteer");

// Generous, because a guest may be running under CPU emulation.
const timeout = 120_000;

async function main(url) {
  const browser = await puppeteer.launch({ timeout });
  try {
    const page = await browser.newPage();
    await page.setViewport({ width: 1280, height: 720 });
    await page.goto(url, { timeout });
    await page.screenshot({ path: "out/screenshot.png" });
    console.log(await page.title());
  } finally {
    await browser.close();
  }
}

if (process.argv.length !== 3) {
  console.error("Usage: screenshot.cjs URL");
  process.exit(2);
}
main(process.argv[2]).catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
