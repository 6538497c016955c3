import type * as api from "./generated/types.js";
import { CREATES, type Forks, forksOf } from "./sandbox.js";
import { type CallOptions, LONG, type Transport } from "./transport.js";

/** Snapshots of sandboxes. Each call takes an id or a name. `sandbox.snapshot` creates a snapshot. */
export class Snapshots {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Lists snapshots and save points, oldest first. */
  list(options?: api.ListSnapshotsQuery & CallOptions): Promise<api.Snapshot[]> {
    return this.#transport.call("listSnapshots", [], options);
  }

  get(snapshot: string, options?: CallOptions): Promise<api.Snapshot> {
    return this.#transport.call("getSnapshot", [snapshot], options);
  }

  /** Changes the given fields. The snapshot becomes a manual snapshot, which is kept. */
  update(snapshot: string, change: api.SnapshotChange & CallOptions): Promise<api.Snapshot> {
    return this.#transport.call("changeSnapshot", [snapshot], change);
  }

  /** Reads all of a snapshot. Damage is an error with the code `snapshot_damaged`. */
  async verify(snapshot: string, options?: CallOptions): Promise<void> {
    await this.#transport.call("verifySnapshot", [snapshot], options, LONG);
  }

  async forkTree(snapshot: string, count: number, options?: api.ForkRequest & CallOptions): Promise<Forks> {
    return forksOf(this.#transport, await this.#transport.call("forkSnapshot", [snapshot], { ...options, count }, CREATES));
  }

  /** Deletes a snapshot. Its forks are not affected. */
  delete(snapshot: string, options?: CallOptions): Promise<void> {
    return this.#transport.delete("deleteSnapshot", [snapshot], options);
  }
}
