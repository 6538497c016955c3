import { LONG, type Manner, type Transport } from "./transport.js";

/**
 * The extra time for a call in a profile's sandbox, which may wait for a login: on waking, or after a page has reached
 * the login page.
 */
const LOGIN_SECONDS = 600;

/** What the parts of one sandbox share. */
export class Scope {
  constructor(
    readonly transport: Transport,
    readonly id: string,
    private readonly hasProfile: boolean,
    /** Set if the sandbox's task logs out on purpose, so that a logout does not fail a command. */
    readonly logsOut: boolean,
  ) {}

  /** Returns the call options for work in the guest that may take this many seconds. */
  using(seconds = 0): Manner {
    return Number.isFinite(seconds) ? { seconds: seconds + (this.hasProfile ? LOGIN_SECONDS : 0) } : LONG;
  }
}
