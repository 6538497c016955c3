// The ways to read a reply.
import type { IncomingMessage } from "node:http";
import { Readable } from "node:stream";
import { collect } from "./content.js";
import { type CubbyError, StreamCutError } from "./errors.js";
import type { Exchange } from "./exchange.js";
import { fromWire } from "./names.js";
import { errorIn, foreignError } from "./refusal.js";
import type { Endpoint } from "./settings.js";
import { parseEvents } from "./sse.js";

/** The server sends a heartbeat every 15 s. */
const STREAM_SILENCE_SECONDS = 60;
export const MOST_ERROR_BYTES = 1 << 20;

export interface StreamEvent {
  name: string;
  data: unknown;
}

export class Reply {
  readonly status: number;

  constructor(
    private readonly exchange: Exchange,
    private readonly head: IncomingMessage,
    private readonly endpoint: Endpoint,
    private readonly route: string,
    private readonly silenceSeconds: number,
  ) {
    this.status = head.statusCode ?? 0;
  }

  /** Whether this is a replay of an earlier reply to the same call, which no retry can change. */
  get replayed(): boolean {
    return this.head.headers["idempotent-replayed"] === "true";
  }

  bytes(): Promise<Buffer> {
    return collect(this.exchange.body(this.silenceSeconds));
  }

  /** The JSON as it was sent, or undefined if there is no content. */
  async json(): Promise<unknown> {
    const bytes = await this.bytes();
    return this.status === 204 ? undefined : this.#parse(bytes.toString());
  }

  readable(): Readable {
    return Readable.from(this.exchange.body(this.silenceSeconds), { objectMode: false }).once("close", () => this.exchange.close());
  }

  /**
   * Yields a stream's events. Every stream ends with a final event, at which the caller stops, so running out of input
   * is an error.
   */
  async *events(): AsyncGenerator<StreamEvent, never> {
    for await (const { name, data } of parseEvents(this.exchange.body(STREAM_SILENCE_SECONDS))) {
      if (name === "error") throw this.#errorIn(this.#parse(data), 0);
      yield { name, data: fromWire(this.#parse(data)) };
    }
    throw new StreamCutError(`a stream from ${this.endpoint.url} ended early; check the server, and try again`);
  }

  async refusal(): Promise<CubbyError> {
    const body = await collect(this.exchange.body(this.silenceSeconds), MOST_ERROR_BYTES)
      .then((bytes) => this.#parse(bytes.toString()))
      .catch((error: unknown) => {
        if (error instanceof StreamCutError) throw error;
      });
    return this.#errorIn(body, this.status);
  }

  #parse(text: string): unknown {
    try {
      return JSON.parse(text);
    } catch {
      throw foreignError(this.endpoint.url, this.status);
    }
  }

  #errorIn(body: unknown, status: number): CubbyError {
    const wait = this.head.headers["retry-after"] ?? "";
    const retryAfterSeconds = /^\d+$/.test(wait) ? Number(wait) : undefined;
    return errorIn(body, this.endpoint, { status, retryAfterSeconds, route: this.route });
  }
}
