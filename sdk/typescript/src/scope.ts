import { LONG, type Manner, type Transport } from "./transport.js";

/** Any use of a profile's sandbox may wait for a login: on waking, or after a page has met the login page. */
const LOGIN_SECONDS = 600;

/** What the parts of one sandbox share. */
export class Scope {
  constructor(
    readonly transport: Transport,
    readonly id: string,
    private readonly hasProfile: boolean,
    /** The sandbox's task logs out on purpose, so a logout fails no command. */
    readonly logsOut: boolean,
  ) {}

  /** The manner of a call that uses the guest, and has that long for its own work. */
  using(seconds = 0): Manner {
    return Number.isFinite(seconds) ? { seconds: seconds + (this.hasProfile ? LOGIN_SECONDS : 0) } : LONG;
  }
}
