import type { CreateRequest, ListSandboxesQuery } from "./generated/types.js";
import { CREATES, Sandbox } from "./sandbox.js";
import { unlessAborted } from "./time.js";
import type { CallOptions, Transport } from "./transport.js";

export type CreateOptions = CreateRequest & CallOptions;

export class Sandboxes {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /**
   * Creates a sandbox, and returns when it can run a command. With `await using`, leaving the block destroys the
   * sandbox. Aborting leaves no sandbox.
   */
  async create(options?: CreateOptions): Promise<Sandbox> {
    return new Sandbox(this.#transport, await this.#transport.call("createSandbox", [], options, CREATES), true);
  }

  /**
   * Creates a sandbox, runs `task`, and destroys the sandbox however the task ends. Aborting destroys it without
   * waiting for the task.
   */
  async use<T>(options: CreateOptions, task: (sandbox: Sandbox) => T | Promise<T>): Promise<T> {
    const sandbox = await this.create(options);
    const dispose = sandbox[Symbol.asyncDispose];
    let value: T;
    try {
      value = await unlessAborted((async () => task(sandbox))(), options.signal);
    } catch (error) {
      // The task's error matters more than a failed cleanup, and the TTL will end the sandbox.
      await dispose().catch(() => undefined);
      throw error;
    }
    await dispose();
    return value;
  }

  /** Returns an existing sandbox. Disposing of the result does not destroy the sandbox: only `destroy` does. */
  async get(id: string, options?: CallOptions): Promise<Sandbox> {
    return new Sandbox(this.#transport, await this.#transport.call("getSandbox", [id], options), false);
  }

  /** Lists the tenant's sandboxes. Disposal works as for `get`. */
  async list(options?: ListSandboxesQuery & CallOptions): Promise<Sandbox[]> {
    return (await this.#transport.call("listSandboxes", [], options)).map((info) => new Sandbox(this.#transport, info, false));
  }
}
