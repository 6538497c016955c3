// Drives one page with Playwright: in a browser that it launches, or in a sandbox's browser over CDP.
import { type Browser, chromium, type Page } from "playwright-core";
import { serve } from "./serve.js";

const { LOCAL_CHROMIUM, SAVED_COOKIES } = process.env;

// Generous, because a guest may be running under CPU emulation.
const timeout = 300_000;

let browser: Browser;
let page: Page;
let extraTab: Page;

void serve({
  async launch() {
    browser = await chromium.launch({ executablePath: LOCAL_CHROMIUM });
    const context = await browser.newContext({ storageState: SAVED_COOKIES });
    page = await context.newPage();
  },
  async connect({ url }) {
    browser = await chromium.connectOverCDP(url, { timeout });
    const context = browser.contexts()[0]!;
    context.setDefaultTimeout(timeout);
    page = context.pages()[0] ?? (await context.newPage());
  },
  async navigate({ url }) {
    await page.goto(url);
    return page.url();
  },
  click: ({ selector }) => page.click(selector),
  screenshot: () => page.screenshot(),
  read: ({ selector }) => page.innerText(selector),
  async openTab() {
    extraTab = await page.context().newPage();
    return extraTab.url();
  },
  closeTab: () => extraTab.close(),
  close: () => browser.close(),
});
