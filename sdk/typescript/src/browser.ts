import type * as api from "./generated/types.js";
import { reportingHeld } from "./held.js";
import type { Scope } from "./scope.js";
import type { CallOptions, Manner } from "./transport.js";

/** The server's default timeout for a browser call. */
const PAGE_SECONDS = 60;
/** The server stops a call's clock while a write waits for a person, for at most this long. */
const APPROVAL_SECONDS = 3600;

/** A CSS selector, or the ref that an accessibility snapshot gave an element. */
export type Target = string | { ref: string };

type Options<Request, Given extends keyof Request = never> = Omit<Request, Given | "ref" | "selector"> & CallOptions;

function elementOf(target: Target): { selector: string } | { ref: string } {
  return typeof target === "string" ? { selector: target } : target;
}

/** Drives a sandbox's resident browser without Playwright. Text from a page is chosen by that page: do not trust it. */
export class Browser {
  readonly #scope: Scope;

  /** @internal */
  constructor(scope: Scope) {
    this.#scope = scope;
  }

  /** Loads a page, and returns when it has settled. An HTTP error status of the page is not an error. */
  navigate(url: string, options?: Options<api.NavigateRequest, "url">): Promise<api.PageState> {
    return this.#onPage(options, (manner) => this.#scope.transport.call("navigate", [this.#scope.id], { ...options, url }, manner));
  }

  click(target: Target, options?: Options<api.ClickRequest>): Promise<api.PageState> {
    return this.#onPage(options, (manner) => this.#scope.transport.call("click", [this.#scope.id], { ...options, ...elementOf(target) }, manner));
  }

  /** Replaces a field's text, or chooses the option of a select that has this label or value. */
  type(target: Target, text: string, options?: Options<api.TypeRequest, "text">): Promise<api.PageState> {
    return this.#onPage(options, (manner) => this.#scope.transport.call("type", [this.#scope.id], { ...options, ...elementOf(target), text }, manner));
  }

  /** Presses a key, such as Enter or Control+a, in the focused element. */
  press(key: string, options?: Options<api.PressRequest, "key">): Promise<api.PageState> {
    return this.#onPage(options, (manner) => this.#scope.transport.call("press", [this.#scope.id], { ...options, key }, manner));
  }

  /** Gives files that are in the sandbox to a file input. */
  chooseFiles(target: Target, paths: string[], options?: Options<api.ChooseFilesRequest, "paths">): Promise<api.PageState> {
    return this.#onPage(options, (manner) => this.#scope.transport.call("chooseFiles", [this.#scope.id], { ...options, ...elementOf(target), paths }, manner));
  }

  screenshot(options?: api.GetScreenshotQuery & CallOptions): Promise<Buffer> {
    return this.#onPage(options, (manner) => this.#scope.transport.bytes("getScreenshot", [this.#scope.id], options, manner));
  }

  pdf(options?: api.GetPDFQuery & CallOptions): Promise<Buffer> {
    return this.#onPage(options, (manner) => this.#scope.transport.bytes("getPDF", [this.#scope.id], options, manner));
  }

  /** The text that a tab shows. */
  markdown(options?: api.GetMarkdownQuery & CallOptions): Promise<api.PageText> {
    return this.#onPage(options, (manner) => this.#scope.transport.call("getMarkdown", [this.#scope.id], options, manner));
  }

  /** A tab's accessibility tree as indented text, with a ref for each element that can be acted on. */
  accessibility(options?: api.GetAccessibilityQuery & CallOptions): Promise<api.PageText> {
    return this.#onPage(options, (manner) => this.#scope.transport.call("getAccessibility", [this.#scope.id], options, manner));
  }

  tabs(options?: CallOptions): Promise<api.Tab[]> {
    return this.#scope.transport.call("listTabs", [this.#scope.id], options, this.#scope.using(PAGE_SECONDS));
  }

  closeTab(tab: string, options?: CallOptions): Promise<void> {
    return this.#scope.transport.delete("closeTab", [this.#scope.id, tab], options, this.#scope.using(PAGE_SECONDS));
  }

  /** Makes a call on a page. Even one that only reads can be queued behind a held write. */
  #onPage<T>(options: (CallOptions & { timeoutSeconds?: number | undefined }) | undefined, call: (manner: Manner) => Promise<T>): Promise<T> {
    const seconds = (options?.timeoutSeconds || PAGE_SECONDS) + APPROVAL_SECONDS;
    return reportingHeld(this.#scope, call(this.#scope.using(seconds)));
  }
}
