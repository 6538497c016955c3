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

/** A client of one server. Making it sends nothing, and it needs no closing. */
export class Cubby {
  readonly sandboxes: Sandboxes;
  readonly snapshots: Snapshots;
  readonly volumes: Volumes;
  readonly templates: Templates;
  readonly profiles: Profiles;
  readonly interactiveLogins: InteractiveLogins;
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
    this.webhook = new Webhook(this.#transport);
    this.recordings = new Recordings(this.#transport);
    this.secrets = new Secrets(this.#transport);
    this.keys = new Keys(this.#transport);
    this.tenants = new Tenants(this.#transport);
  }

  /**
   * Runs `task` for each item, in a sandbox of its own, starting the next as one ends. It waits out a busy server, goes on
   * after a failure, and returns an outcome for each item, in order. Aborting destroys its sandboxes, and fails the items that are left.
   * A profile's login is checked when each task ends, and a task that lost it fails with `LoggedOutError`.
   */
  batch<Item, Value>(items: Iterable<Item>, task: BatchTask<Item, Value>, options: BatchOptions<Item, Value> = {}): Promise<BatchOutcome<Item, Value>[]> {
    return runBatch(this.#transport, items, task, options);
  }

  /** All that outlives a task. */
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

  /** Each host, with what the tenant has on it. */
  hosts(options?: CallOptions): Promise<api.HostLoad[]> {
    return this.#transport.call("listHosts", [], options);
  }

  /** Begins to move all off one of a fleet's hosts. `hosts` says what is left. */
  drainHost(name: string, options?: CallOptions): Promise<void> {
    return this.#transport.call("drainHost", [name], options);
  }

  /** Lets it take sandboxes again. */
  undrainHost(name: string, options?: CallOptions): Promise<void> {
    return this.#transport.delete("undrainHost", [name], options);
  }

  /** Forgets one that is lost, and all that it had not uploaded. */
  forgetHost(name: string, options?: CallOptions): Promise<void> {
    return this.#transport.delete("forgetHost", [name], options);
  }

  /** A link that signs one browser in to the console with this client's key. */
  consoleLink(options?: CallOptions): Promise<api.ConsoleLink> {
    return this.#transport.call("createConsoleLink", [], options);
  }

  /** In Prometheus's text format. It needs an admin key. */
  async metrics(options?: CallOptions): Promise<string> {
    return (await this.#transport.bytes("getMetrics", [], options)).toString();
  }

  /** Returns if the server is up, and throws if not. It tries once. */
  async health(options?: CallOptions): Promise<void> {
    await this.#transport.call("getHealth", [], options, { handles: () => true });
  }

  /** Whether the server has prepared its browser template. A create waits for that by itself. */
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
