import { cookieFile, type CookieOptions, type CookieSource, type StorageState } from "./cookies.js";
import type * as api from "./generated/types.js";
import { type CallOptions, LONG, type Transport } from "./transport.js";

/** Profiles: saved logins that sandboxes are forked from. */
export class Profiles {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Creates a profile, or replaces all its settings, including `login`. To change only some, use `update`. */
  set(name: string, settings: api.ProfileRequest & CallOptions): Promise<api.Profile> {
    return this.#transport.call("putProfile", [name], settings, LONG);
  }

  /** Changes the given settings, and keeps all others, including the password and the network policy. */
  update(name: string, settings: api.ProfilePatch & CallOptions): Promise<api.Profile> {
    return this.#transport.call("updateProfile", [name], settings, LONG);
  }

  /** Replaces a profile's network policy at once, and leaves its other settings alone. */
  setNetwork(name: string, network: api.Network & CallOptions): Promise<api.Profile> {
    return this.#transport.call("setProfileNetwork", [name], network);
  }

  list(options?: CallOptions): Promise<api.Profile[]> {
    return this.#transport.call("listProfiles", [], options);
  }

  get(name: string, options?: CallOptions): Promise<api.Profile> {
    return this.#transport.call("getProfile", [name], options);
  }

  /** Logs a profile in, and returns when that is done. */
  login(name: string, options?: api.LoginProfileQuery & CallOptions): Promise<api.ProfileOutcome> {
    return this.#transport.call("loginProfile", [name], options, LONG);
  }

  /** Checks a profile's login at the site, and logs in again if it has been logged out. */
  check(name: string, options?: CallOptions): Promise<api.ProfileOutcome> {
    return this.#transport.call("checkProfile", [name], options, LONG);
  }

  /** Passes a code from an e-mail or SMS to the login that is waiting for it. See `codeRequest`. */
  giveCode(name: string, code: string, options?: CallOptions): Promise<api.Profile> {
    return this.#transport.call("giveCode", [name], { ...options, code });
  }

  /** Deletes a profile's passkeys. The site still lists them. */
  forgetPasskeys(name: string, options?: CallOptions): Promise<api.Profile> {
    return this.#transport.call("forgetPasskeys", [name], options);
  }

  /** Deletes every generation of a profile's login. Its next use logs in. */
  reset(name: string, options?: CallOptions): Promise<api.ProfileOutcome> {
    return this.#transport.call("resetProfile", [name], options, LONG);
  }

  /** Puts an earlier generation back into service. */
  rollback(name: string, options?: api.RollbackRequest & CallOptions): Promise<api.ProfileOutcome> {
    return this.#transport.call("rollbackProfile", [name], options, LONG);
  }

  /**
   * Logs out, destroys the profile's forks and purges their snapshots. A failed logout is not an error: check
   * `logoutError`.
   */
  revoke(name: string, options?: CallOptions): Promise<api.ProfileOutcome> {
    return this.#transport.call("revokeProfile", [name], options, LONG);
  }

  /** Does what `revoke` does, and then removes the profile. */
  delete(name: string, options?: CallOptions): Promise<api.ProfileOutcome> {
    return this.#transport.call("deleteProfile", [name], options, LONG);
  }

  /** Returns a PNG of the page at which a profile's login last failed. */
  screenshot(name: string, options?: CallOptions): Promise<Buffer> {
    return this.#transport.bytes("getProfileScreenshot", [name], options);
  }

  /** Sets a profile's login from cookies. */
  async importCookies(name: string, source: CookieSource, options?: CookieOptions): Promise<api.CookieImport> {
    return this.#transport.call("importProfileCookies", [name], options, { ...LONG, upload: cookieFile(source) });
  }

  /** Returns a profile's login as Playwright's `storageState`. Sealed cookies are left out. */
  exportCookies(name: string, options: CallOptions = {}): Promise<StorageState> {
    return this.#transport.send("exportProfileCookies", [name], options, LONG, (reply) => reply.json() as Promise<StorageState>);
  }
}
