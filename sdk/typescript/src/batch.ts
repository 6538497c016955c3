// Runs many tasks, each in a sandbox of its own.
import { setMaxListeners } from "node:events";
import { CommandFailedError, CubbyError, InvalidRequestError, ServerBusyError } from "./errors.js";
import { loginProblem } from "./logins.js";
import { CREATES, Sandbox } from "./sandbox.js";
import type { CreateOptions } from "./sandboxes.js";
import { checkSeconds } from "./settings.js";
import { now, sleep, unlessAborted } from "./time.js";
import type { Transport } from "./transport.js";

export type BatchTask<Item, Value> = (sandbox: Sandbox, item: Item, index: number) => Value | Promise<Value>;

/** How one item ended. */
export type BatchOutcome<Item, Value> = {
  item: Item;
  index: number;
  /** Undefined if the item never got a sandbox. */
  sandboxId: string | undefined;
  /** Why the item's sandbox could not be destroyed. Its TTL will end it. */
  destroyError?: unknown;
} & ({ ok: true; value: Value } | { ok: false; error: unknown });

export interface BatchOptions<Item, Value> extends CreateOptions {
  /** The maximum number of sandboxes at one time. Default: 4. */
  concurrency?: number | undefined;
  /** How long to wait for room while none of the batch's own tasks is running. Default: 600. */
  busySeconds?: number | undefined;
  /** Set this if the tasks log out on purpose, so that a lost login does not fail them. */
  logsOut?: boolean | undefined;
  /** Called as each item ends. If it throws, the batch is aborted and rejects with the same error. */
  onOutcome?: ((outcome: BatchOutcome<Item, Value>) => unknown) | undefined;
}

function isBusy(error: unknown): boolean {
  return error instanceof ServerBusyError || (error instanceof CubbyError && error.code === "profile_busy");
}

class Batch<Item, Value> {
  #running = 0;
  #lastEnd = now();

  constructor(
    private readonly transport: Transport,
    private readonly task: BatchTask<Item, Value>,
    private readonly options: CreateOptions,
    private readonly busySeconds: number,
    private readonly logsOut: boolean,
  ) {}

  async run(item: Item, index: number): Promise<BatchOutcome<Item, Value>> {
    let sandbox: Sandbox;
    try {
      sandbox = await this.#create();
    } catch (error) {
      return { item, index, sandboxId: undefined, ok: false, error };
    }
    const dispose = sandbox[Symbol.asyncDispose];
    const about = { item, index, sandboxId: sandbox.id };
    this.#running++;
    const outcome: BatchOutcome<Item, Value> = await unlessAborted(this.#perform(sandbox, item, index), this.options.signal).then(
      (value) => ({ ...about, ok: true, value }),
      (error: unknown) => ({ ...about, ok: false, error }),
    );
    await dispose().catch((error: unknown) => (outcome.destroyError = error));
    this.#running--;
    this.#lastEnd = now();
    return outcome;
  }

  /**
   * Runs the task, and then checks its login. The check also runs after a failed task and with `logsOut`, where it does
   * not affect the outcome, so that the next task does not trust a login that has ended.
   */
  async #perform(sandbox: Sandbox, item: Item, index: number): Promise<Value> {
    const options = { signal: this.options.signal };
    let value: Value;
    try {
      value = await this.task(sandbox, item, index);
    } catch (error) {
      const alreadyKnown = error instanceof CommandFailedError && error.result.loggedOut;
      if (!alreadyKnown) await loginProblem(sandbox, options);
      throw error;
    }
    const problem = await loginProblem(sandbox, options);
    if (problem && !this.logsOut) throw problem;
    return value;
  }

  async #create(): Promise<Sandbox> {
    // A create that was refused as busy created nothing, so a retry cannot create a second sandbox.
    for (;;) {
      try {
        const info = await this.transport.call("createSandbox", [], this.options, { ...CREATES, handles: isBusy });
        return new Sandbox(this.transport, info, true, this.logsOut);
      } catch (error) {
        if (!isBusy(error) || (this.#running === 0 && now() - this.#lastEnd >= this.busySeconds)) throw error;
        const asked = error instanceof ServerBusyError ? error.retryAfterSeconds : undefined;
        await sleep((asked ?? 1) + Math.random() / 4, this.options.signal);
      }
    }
  }
}

/** @internal */
export async function runBatch<Item, Value>(
  transport: Transport,
  items: Iterable<Item>,
  task: BatchTask<Item, Value>,
  { concurrency = 4, busySeconds = 600, logsOut = false, onOutcome, ...options }: BatchOptions<Item, Value>,
): Promise<BatchOutcome<Item, Value>[]> {
  if (!Number.isInteger(concurrency) || concurrency < 1) throw new InvalidRequestError("concurrency must be a whole number, 1 or more");
  // A string is iterable too, and would get a sandbox for each letter.
  if (typeof items !== "object" || !(Symbol.iterator in Object(items)) || typeof task !== "function") {
    throw new InvalidRequestError("a batch takes a list of items, and then a function");
  }
  const stop = new AbortController();
  const signal = AbortSignal.any(options.signal ? [options.signal, stop.signal] : [stop.signal]);
  setMaxListeners(0, signal);
  const batch = new Batch(transport, task, { ...options, signal }, checkSeconds("busySeconds", busySeconds), logsOut);
  const all = [...items];
  const waiting = all.entries();
  const outcomes: BatchOutcome<Item, Value>[] = [];
  const work = async (): Promise<void> => {
    for (const [index, item] of waiting) {
      const outcome = (outcomes[index] = await batch.run(item, index));
      if (!stop.signal.aborted) await onOutcome?.(outcome);
    }
  };
  await Promise.all(Array.from({ length: Math.min(concurrency, all.length) }, () => work().catch((error: unknown) => stop.abort(error))));
  stop.signal.throwIfAborted();
  return outcomes;
}
