import { cookieFile, type CookieOptions, type CookieSource, type StorageState } from "./cookies.js";
import type * as api from "./generated/types.js";
import { type CallOptions, LONG, type Transport } from "./transport.js";

/** Logins that sandboxes are forked from. */
export class Profiles {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Makes a profile, or replaces its settings, `login` included. To change some, use `update`. */
  set(name: string, settings: api.ProfileRequest & CallOptions): Promise<api.Profile> {
    return this.#transport.call("putProfile", [name], settings, LONG);
  }

  /** Changes the given settings, and keeps the others: the password and the policy too. */
  update(name: string, settings: api.ProfilePatch & CallOptions): Promise<api.Profile> {
    return this.#transport.call("updateProfile", [name], settings, LONG);
  }

  /** Replaces its policy at once, and leaves its other settings alone. */
  setNetwork(name: string, network: api.Network & CallOptions): Promise<api.Profile> {
    return this.#transport.call("setProfileNetwork", [name], network);
  }

  list(options?: CallOptions): Promise<api.Profile[]> {
    return this.#transport.call("listProfiles", [], options);
  }

  get(name: string, options?: CallOptions): Promise<api.Profile> {
    return this.#transport.call("getProfile", [name], options);
  }

  /** Returns when it has logged in. */
  login(name: string, options?: api.LoginProfileQuery & CallOptions): Promise<api.ProfileOutcome> {
    return this.#transport.call("loginProfile", [name], options, LONG);
  }

  /** Checks its login at the site, and renews that if it is dead. */
  check(name: string, options?: CallOptions): Promise<api.ProfileOutcome> {
    return this.#transport.call("checkProfile", [name], options, LONG);
  }

  /** Gives a code from an e-mail or SMS to the login that waits for one: see `codeRequest`. */
  giveCode(name: string, code: string, options?: CallOptions): Promise<api.Profile> {
    return this.#transport.call("giveCode", [name], { ...options, code });
  }

  /** Deletes the profile's passkeys. The site goes on listing them. */
  forgetPasskeys(name: string, options?: CallOptions): Promise<api.Profile> {
    return this.#transport.call("forgetPasskeys", [name], options);
  }

  /** Forgets every generation of its login. Its next use logs in. */
  reset(name: string, options?: CallOptions): Promise<api.ProfileOutcome> {
    return this.#transport.call("resetProfile", [name], options, LONG);
  }

  /** Puts an earlier generation back into service. */
  rollback(name: string, options?: api.RollbackRequest & CallOptions): Promise<api.ProfileOutcome> {
    return this.#transport.call("rollbackProfile", [name], options, LONG);
  }

  /** Logs out, destroys its forks and purges their snapshots. A logout that fails is no error: look at `logoutError`. */
  revoke(name: string, options?: CallOptions): Promise<api.ProfileOutcome> {
    return this.#transport.call("revokeProfile", [name], options, LONG);
  }

  /** Does what `revoke` does, and then removes it. */
  delete(name: string, options?: CallOptions): Promise<api.ProfileOutcome> {
    return this.#transport.call("deleteProfile", [name], options, LONG);
  }

  /** A PNG of the page at which its login last failed. */
  screenshot(name: string, options?: CallOptions): Promise<Buffer> {
    return this.#transport.bytes("getProfileScreenshot", [name], options);
  }

  /** Makes cookies its login. */
  async importCookies(name: string, source: CookieSource, options?: CookieOptions): Promise<api.CookieImport> {
    return this.#transport.call("importProfileCookies", [name], options, { ...LONG, upload: cookieFile(source) });
  }

  /** Sealed cookies are left out. */
  exportCookies(name: string, options: CallOptions = {}): Promise<StorageState> {
    return this.#transport.send("exportProfileCookies", [name], options, LONG, (reply) => reply.json() as Promise<StorageState>);
  }
}
