// Records a page with Playwright, and then with Puppeteer.
const { chromium } = require("playwright");
const puppeteer = require("puppeteer");

const url = process.argv[2];
// A small video is quick to encode.
const viewport = { width: 320, height: 240 };

async function withPlaywright() {
  const browser = await chromium.launch();
  const page = await browser.newPage({ viewport, recordVideo: { dir: "videos" } });
  await page.goto(url);
  await page.evaluate("paint()");
  await page.close();
  await page.video().saveAs("playwright.webm");
  await browser.close();
}

async function withPuppeteer() {
  const browser = await puppeteer.launch({ defaultViewport: viewport });
  const page = await browser.newPage();
  await page.goto(url);
  const recorder = await page.screencast({ path: "puppeteer.webm" });
  await page.evaluate("paint()");
  await recorder.stop();
  await browser.close();
}

withPlaywright().then(withPuppeteer);
