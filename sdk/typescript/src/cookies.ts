import { type Content, uploadOf } from "./content.js";
import type { CookieImport, ImportCookiesQuery } from "./generated/types.js";
import type { Scope } from "./scope.js";
import type { CallOptions } from "./transport.js";

/** A login in Playwright's `storageState` form, exactly as the server wrote it. */
export interface StorageState {
  cookies: {
    name: string;
    value: string;
    domain: string;
    path: string;
    expires: number;
    httpOnly: boolean;
    secure: boolean;
    sameSite: "Strict" | "Lax" | "None";
  }[];
  origins: { origin: string; localStorage: { name: string; value: string }[] }[];
}

/** The content of a cookie file in any known format, a `storageState`, or a list of cookies. */
export type CookieSource = Content | StorageState | readonly object[];

export type CookieOptions = ImportCookiesQuery & CallOptions;

/** @internal */
export function cookieFile(source: CookieSource): ReturnType<typeof uploadOf> {
  return uploadOf(Array.isArray(source) || "cookies" in Object(source) ? JSON.stringify(source) : (source as Content));
}

/** The login state of one sandbox's browser. */
export class Cookies {
  readonly #scope: Scope;

  /** @internal */
  constructor(scope: Scope) {
    this.#scope = scope;
  }

  /** Loads cookies into the browser. Only cookies that name no site, as in a bare Cookie header, need `url`. */
  async load(source: CookieSource, options?: CookieOptions): Promise<CookieImport> {
    return this.#scope.transport.call("importCookies", [this.#scope.id], options, { ...this.#scope.using(), upload: cookieFile(source) });
  }

  export(options: CallOptions = {}): Promise<StorageState> {
    return this.#scope.transport.send("exportCookies", [this.#scope.id], options, this.#scope.using(), (reply) => reply.json() as Promise<StorageState>);
  }
}
