// The parts that need Playwright, which is optional and is loaded on first use.
import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { resolve } from "node:path";
// eslint-disable-next-line @typescript-eslint/ban-ts-comment -- in this form it reaches the declarations
/** @ts-ignore A program that never asks for a page need not have Playwright. */
import type * as playwright from "playwright-core";
import { InvalidRequestError, ServerError } from "./errors.js";
import { mask, messageOf } from "./refusal.js";

export type Page = playwright.Page;
export type Locator = playwright.Locator;
export type Connection = playwright.Browser;

function loadPlaywright(): typeof playwright {
  // Prefer the program's own Playwright. When npm installs this SDK from a folder it links that folder, which has
  // another copy.
  for (const from of [resolve(process.argv[1] ?? "repl"), __filename]) {
    const load = createRequire(from);
    for (const name of ["playwright-core", "playwright"]) {
      try {
        load.resolve(name);
      } catch {
        continue;
      }
      return load(name) as typeof playwright;
    }
  }
  throw new InvalidRequestError("a page needs Playwright, though not its browsers; run: npm install playwright-core");
}

/** @internal */
export async function connect(cdpUrl: string, seconds: number): Promise<Connection> {
  const { chromium } = loadPlaywright();
  try {
    return await chromium.connectOverCDP(cdpUrl, { timeout: seconds * 1000 < 2 ** 31 ? seconds * 1000 : 0 });
  } catch (error) {
    // Playwright's error quotes the URL, token and all, so it is not kept as the cause.
    const advice = "check that its template has one, and for a private certificate authority set NODE_EXTRA_CA_CERTS";
    throw new ServerError(`Playwright could not connect to the sandbox's browser; ${advice}\n${mask(messageOf(error))}`, { code: "cdp_failed" });
  }
}

/**
 * The login is in the first context, and a profile leaves its start page open there.
 * @internal
 */
export async function firstPage(connection: Connection): Promise<Page> {
  const context = connection.contexts()[0] ?? (await connection.newContext());
  return context.pages()[0] ?? context.newPage();
}

/** Only a frame in its own process has a CDP session. Any other frame is reached through its parent's session. */
async function sessionOf(frame: playwright.Frame): Promise<playwright.CDPSession> {
  const parent = frame.parentFrame();
  const context = frame.page().context();
  return parent ? context.newCDPSession(frame).catch(() => sessionOf(parent)) : context.newCDPSession(frame.page());
}

/**
 * Gives a file input files that are in the sandbox. Playwright's own way sends them in a message, and stops at 50 MB.
 * @internal
 */
export async function setFiles(locator: Locator, files: string[]): Promise<void> {
  const element = await locator.elementHandle();
  // CDP cannot use Playwright's handles, so mark the input, and find it with a search that enters shadow roots and
  // frames.
  const mark = randomUUID();
  const input = await element.evaluateHandle((node) => (node instanceof HTMLLabelElement ? (node.control ?? node) : node));
  const fits = await input.evaluate((node, count) => node instanceof HTMLInputElement && node.type === "file" && (count < 2 || node.multiple), files.length);
  if (!fits) throw new InvalidRequestError(`the locator must match an <input type="file"${files.length > 1 ? " multiple" : ""}>, or its label`);
  const session = await sessionOf((await element.ownerFrame()) ?? locator.page().mainFrame());
  try {
    await input.evaluate((node, value) => node.setAttribute("data-cubby-upload", value), mark);
    await session.send("DOM.getDocument", { depth: 0 });
    const { searchId } = await session.send("DOM.performSearch", { query: mark });
    const [nodeId = 0] = (await session.send("DOM.getSearchResults", { searchId, fromIndex: 0, toIndex: 1 })).nodeIds;
    await input.evaluate((node) => node.removeAttribute("data-cubby-upload"));
    await session.send("DOM.setFileInputFiles", { nodeId, files });
  } finally {
    // The page may have navigated away as soon as it had the files.
    await Promise.allSettled([session.detach(), input.dispose(), element.dispose()]);
  }
}
