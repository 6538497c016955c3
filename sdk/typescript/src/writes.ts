// The record of a sandbox's writes, and the writes that wait for a person.
import type * as api from "./generated/types.js";
import type { CallOptions, Transport } from "./transport.js";

/** These calls take a sandbox's id, because the record outlives the sandbox. */
export class WriteRecords {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Lists a sandbox's writes, sent and refused, oldest first. */
  list(sandboxId: string, options?: api.ListWritesQuery & CallOptions): Promise<api.Write[]> {
    return this.#transport.call("listWrites", [sandboxId], options);
  }

  /** Returns the rules that allow just the writes that a sandbox has made. */
  suggest(sandboxId: string, options?: CallOptions): Promise<api.Writes> {
    return this.#transport.call("suggestWrites", [sandboxId], options);
  }
}

/** The requests that wait for a person. These calls need an approver's key, or a key with no role. */
export class Approvals {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Lists the requests that wait, oldest first. */
  list(options?: CallOptions): Promise<api.Approval[]> {
    return this.#transport.call("listApprovals", [], options);
  }

  get(id: string, options?: CallOptions): Promise<api.Approval> {
    return this.#transport.call("getApproval", [id], options);
  }

  /**
   * Releases a held request once, or refuses it. To give later requests the same answer, pass a rule as `remember`,
   * such as the approval's own `rule`.
   */
  decide(id: string, decision: api.Decision["decision"], options?: Omit<api.Decision, "decision"> & CallOptions): Promise<api.DecidedApproval> {
    return this.#transport.call("decideApproval", [id], { ...options, decision });
  }

  /** Returns a small JPEG of the page, if there is one. The guest chooses what it shows. */
  async picture(id: string, options?: CallOptions): Promise<Buffer | undefined> {
    const picture = await this.#transport.bytes("getApprovalPicture", [id], options);
    return picture.length > 0 ? picture : undefined;
  }
}
