// Makes calls, with their timeouts, retries and cancellation.
import type { Readable } from "node:stream";
import type { Upload } from "./content.js";
import { NotFoundError, OutcomeUnknownError, ServerBusyError, ServerUnreachableError, StreamCutError } from "./errors.js";
import { Exchange, type Outgoing } from "./exchange.js";
import { type Operations, ROUTES } from "./generated/operations.js";
import { onInterrupt, stallIfExiting } from "./interrupt.js";
import { fromWire } from "./names.js";
import { Reply, type StreamEvent } from "./reply.js";
import { KEY_HEADER, layOut } from "./request.js";
import type { Settings } from "./settings.js";
import { Backoff } from "./time.js";

const TIDY_SECONDS = 10;

/** The options that every call takes. */
export interface CallOptions {
  /** Stops the call, which then rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
}

/** @internal */
export interface Manner {
  /** How long the work itself may take. The client's timeout is added. */
  seconds?: number;
  upload?: Upload;
  /** Set if the call creates sandboxes, which nobody else could destroy if the process ended during the call. */
  creates?: boolean;
  /** Reports whether the caller retries a failure itself. */
  handles?: (error: unknown) => boolean;
}

/**
 * The options for work of unknown length, such as a create that waits for its template.
 * @internal
 */
export const LONG: Manner = { seconds: Infinity };

type Operation = keyof Operations;
type Input<K extends Operation> = Operations[K]["input"] & CallOptions;

/** @internal */
export function mayPass(error: unknown): boolean {
  return error instanceof ServerUnreachableError || error instanceof StreamCutError || error instanceof ServerBusyError;
}

/** @internal */
export class Transport {
  /**
   * Whether the server has ever answered. Until then, a failure to connect is reported at once. Afterwards it is
   * retried, because the server may be restarting.
   */
  #reached = false;

  constructor(readonly settings: Settings) {}

  async call<K extends Operation>(operation: K, names: string[], input: Input<K> = {}, manner?: Manner): Promise<Operations[K]["reply"]> {
    return fromWire(await this.send(operation, names, input, manner, (reply) => reply.json())) as Operations[K]["reply"];
  }

  bytes<K extends Operation>(operation: K, names: string[], input: Input<K> = {}, manner?: Manner): Promise<Buffer> {
    return this.send(operation, names, input, manner, (reply) => reply.bytes());
  }

  readable<K extends Operation>(operation: K, names: string[], input: Input<K> = {}, manner?: Manner): Promise<Readable> {
    return this.send(operation, names, input, manner, (reply) => reply.readable());
  }

  async *events<K extends Operation>(operation: K, names: string[], input: Input<K>, manner?: Manner): AsyncGenerator<StreamEvent, never> {
    return yield* await this.send(operation, names, input, manner, (reply) => reply.events());
  }

  /**
   * Makes one brief attempt to stop work that a caller has abandoned. If that fails, a TTL or a timeout ends the work.
   */
  async tidy(operation: "abandonCall" | "killCommand", names: string[]): Promise<void> {
    await this.call(operation, names, { signal: AbortSignal.timeout(TIDY_SECONDS * 1000) }, { handles: () => true }).catch(() => undefined);
  }

  async send<T>(operation: Operation, names: string[], input: CallOptions, manner: Manner = {}, read: (reply: Reply) => T | Promise<T>): Promise<T> {
    const { signal, ...fields } = input;
    const waitSeconds = (manner.seconds ?? 0) + this.settings.timeoutSeconds;
    const outgoing = { ...layOut(operation, names, fields, manner.upload), waitSeconds, signal };
    const key = outgoing.headers[KEY_HEADER];
    const call = { operation, outgoing, manner, unanswered: false };
    const abandon = (): Promise<void> => (key ? this.tidy("abandonCall", [key]) : Promise.resolve());
    if (manner.creates) await stallIfExiting();
    const release = manner.creates ? onInterrupt(abandon) : undefined;
    try {
      return await this.#persist(call, read);
    } catch (error) {
      if (call.unanswered) await abandon();
      if (call.unanswered && key && error instanceof ServerUnreachableError) error.message += "; the call may have taken effect";
      throw error;
    } finally {
      if (manner.creates) await stallIfExiting();
      release?.();
    }
  }

  /**
   * All attempts of a POST have the same idempotency key, so the server runs it once. The other methods are safe to
   * repeat.
   */
  async #persist<T>(call: Call, read: (reply: Reply) => T | Promise<T>): Promise<T> {
    const { outgoing, manner } = call;
    const backoff = new Backoff(this.settings.retrySeconds);
    for (;;) {
      let reply: Reply | undefined;
      try {
        outgoing.signal?.throwIfAborted();
        const repeated = call.unanswered;
        reply = await this.#attempt(call);
        if (reply.status >= 200 && reply.status < 300) return await read(reply);
        const refusal = await reply.refusal();
        // A busy reply says nothing about an earlier attempt, and a proxy's reply says nothing about this attempt.
        if (refusal instanceof ServerBusyError) call.unanswered = repeated;
        else call.unanswered = refusal instanceof ServerUnreachableError || refusal instanceof OutcomeUnknownError;
        if (repeated && outgoing.method === "DELETE" && refusal instanceof NotFoundError) throw new AlreadyDeleted(refusal.message, refusal);
        throw refusal;
      } catch (error) {
        outgoing.signal?.throwIfAborted();
        const final = (reply?.replayed && !(error instanceof StreamCutError)) || manner.upload?.repeatable() === false || manner.handles?.(error);
        const atLeast = error instanceof ServerBusyError ? error.retryAfterSeconds : 0;
        if (final || !this.#reached || !mayPass(error) || !(await backoff.wait(outgoing.signal, atLeast))) throw error;
      }
    }
  }

  async #attempt(call: Call): Promise<Reply> {
    const endpoint = this.settings.locate();
    const exchange = new Exchange(endpoint, call.outgoing);
    try {
      return new Reply(exchange, await exchange.response(), endpoint, ROUTES[call.operation].path, this.settings.timeoutSeconds);
    } finally {
      this.#reached ||= exchange.sent;
      call.unanswered ||= exchange.sent;
    }
  }

  /** A DELETE that finds nothing, after an attempt whose reply was lost, counts as a success. */
  async delete<K extends Operation>(operation: K, names: string[], input: Input<K> = {}, manner?: Manner): Promise<void> {
    await this.call(operation, names, input, manner).catch((error: unknown) => {
      if (!(error instanceof AlreadyDeleted)) throw error;
    });
  }
}

class AlreadyDeleted extends NotFoundError {}

interface Call {
  operation: Operation;
  outgoing: Outgoing;
  manner: Manner;
  /** Set if the server may have begun the call, and has not said how it ended. */
  unanswered: boolean;
}
