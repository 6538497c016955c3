import { Keys, Secrets, Tenants } from "./account.js";
import { type BatchOptions, type BatchOutcome, type BatchTask, runBatch } from "./batch.js";
import { ServerBusyError } from "./errors.js";
import type * as api from "./generated/types.js";
import { InteractiveLogins, Webhook } from "./people.js";
import { Profiles } from "./profiles.js";
import { Recordings } from "./recordings.js";
import { Sandboxes } from "./sandboxes.js";
import { type CubbyOptions, Settings } from "./settings.js";
import { Snapshots } from "./snapshots.js";
import { Templates } from "./templates.js";
import { type CallOptions, Transport } from "./transport.js";
import { Volumes } from "./volumes.js";
import { Approvals, WriteRecords } from "./writes.js";

/** A client of one server. Creating a client sends nothing, and a client does not need to be closed. */
export class Cubby {
  readonly sandboxes: Sandboxes;
  readonly snapshots: Snapshots;
  readonly volumes: Volumes;
  readonly templates: Templates;
  readonly profiles: Profiles;
  readonly interactiveLogins: InteractiveLogins;
  readonly writes: WriteRecords;
  readonly approvals: Approvals;
  readonly webhook: Webhook;
  readonly recordings: Recordings;
  readonly secrets: Secrets;
  readonly keys: Keys;
  readonly tenants: Tenants;
  readonly #transport: Transport;

  constructor(options: CubbyOptions = {}) {
    this.#transport = new Transport(new Settings(options));
    this.sandboxes = new Sandboxes(this.#transport);
    this.snapshots = new Snapshots(this.#transport);
    this.volumes = new Volumes(this.#transport);
    this.templates = new Templates(this.#transport);
    this.profiles = new Profiles(this.#transport);
    this.interactiveLogins = new InteractiveLogins(this.#transport);
    this.writes = new WriteRecords(this.#transport);
    this.approvals = new Approvals(this.#transport);
    this.webhook = new Webhook(this.#transport);
    this.recordings = new Recordings(this.#transport);
    this.secrets = new Secrets(this.#transport);
    this.keys = new Keys(this.#transport);
    this.tenants = new Tenants(this.#transport);
  }

  /**
   * Runs `task` for each item in its own sandbox, and returns the items' outcomes in order. It waits for a busy server,
   * and continues after a failure. Aborting destroys the batch's sandboxes, and fails the remaining items. A profile's
   * login is checked when each task ends, and a task that lost the login fails with `LoggedOutError`.
   */
  batch<Item, Value>(items: Iterable<Item>, task: BatchTask<Item, Value>, options: BatchOptions<Item, Value> = {}): Promise<BatchOutcome<Item, Value>[]> {
    return runBatch(this.#transport, items, task, options);
  }

  /** Lists everything of the tenant's that outlives a task. */
  persisted(options?: CallOptions): Promise<api.Persisted[]> {
    return this.#transport.call("listPersisted", [], options);
  }

  /** The record of the client's own key. */
  me(options?: CallOptions): Promise<api.Key> {
    return this.#transport.call("getMe", [], options);
  }

  /** Describes the server's machine, and its isolation. */
  host(options?: CallOptions): Promise<api.Host> {
    return this.#transport.call("getHost", [], options);
  }

  /** Lists each host, with the tenant's usage of it. */
  hosts(options?: CallOptions): Promise<api.HostLoad[]> {
    return this.#transport.call("listHosts", [], options);
  }

  /** Starts to move all sandboxes and volumes off a host of a fleet. `hosts` says what is left. */
  drainHost(name: string, options?: CallOptions): Promise<void> {
    return this.#transport.call("drainHost", [name], options);
  }

  /** Lets a drained host take sandboxes again. */
  undrainHost(name: string, options?: CallOptions): Promise<void> {
    return this.#transport.delete("undrainHost", [name], options);
  }

  /** Removes a lost host from the fleet, with everything that it had not uploaded. */
  forgetHost(name: string, options?: CallOptions): Promise<void> {
    return this.#transport.delete("forgetHost", [name], options);
  }

  /** A link that signs one browser in to the console with this client's key. */
  consoleLink(options?: CallOptions): Promise<api.ConsoleLink> {
    return this.#transport.call("createConsoleLink", [], options);
  }

  /** Returns the server's metrics in Prometheus's text format. It needs an admin key. */
  async metrics(options?: CallOptions): Promise<string> {
    return (await this.#transport.bytes("getMetrics", [], options)).toString();
  }

  /** Resolves if the server is up, and rejects if not. It does not retry. */
  async health(options?: CallOptions): Promise<void> {
    await this.#transport.call("getHealth", [], options, { handles: () => true });
  }

  /** Whether the server has prepared its browser template. A create waits for the template anyway. */
  async ready(options?: CallOptions): Promise<boolean> {
    try {
      await this.#transport.call("getReadiness", [], options, { handles: () => true });
      return true;
    } catch (error) {
      if (error instanceof ServerBusyError) return false;
      throw error;
    }
  }
}
