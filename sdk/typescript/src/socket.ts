// A WebSocket of the API, as a stream of bytes.
import type { IncomingMessage } from "node:http";
import { Duplex } from "node:stream";
import type { WebSocket } from "ws";
import { collect } from "./content.js";
import { ROUTES } from "./generated/operations.js";
import { cut, errorIn, unreachable } from "./refusal.js";
import { MOST_ERROR_BYTES } from "./reply.js";
import { layOut } from "./request.js";
import type { Scope } from "./scope.js";
import { after, unlessAborted } from "./time.js";
import type { CallOptions } from "./transport.js";

const NORMAL_CLOSURE = 1000;
/** The largest message that a terminal accepts. */
const MESSAGE_BYTES = 32 << 10;

export class SocketStream extends Duplex {
  #socket: WebSocket | undefined;
  #url = "";
  /** @internal */
  protected errorIn: (body: unknown, status: number) => Error = () => new Error("it is not open");

  /** @internal */
  constructor() {
    super({ allowHalfOpen: false });
  }

  /**
   * Opens the WebSocket with no retry, because a terminal's command must not run twice. The signal applies only to
   * opening.
   * @internal
   */
  async open(scope: Scope, operation: "openTerminal" | "openTunnel", names: string[], { signal, ...input }: CallOptions): Promise<this> {
    const { WebSocket } = await import("ws");
    signal?.throwIfAborted();
    const { settings } = scope.transport;
    const endpoint = settings.locate();
    const { url, key, agent } = endpoint;
    const socket = new WebSocket(url + layOut(operation, names, input).path, { agent, headers: { authorization: `Bearer ${key}` } });
    this.#socket = socket;
    this.#url = url;
    this.errorIn = (body, status) => errorIn(body, endpoint, { status, route: ROUTES[operation].path });
    const seconds = (scope.using().seconds ?? 0) + settings.timeoutSeconds;
    let cancelTimer = (): void => undefined;
    const opened = new Promise<void>((resolve, reject) => {
      cancelTimer = after(seconds, () => reject(unreachable(url, new Error(`it was silent for ${seconds} s`))));
      socket.on("error", (error) => reject(unreachable(url, error)));
      socket.once("unexpected-response", (_, reply) => void this.#refusal(reply).then(reject));
      socket.once("open", () => resolve(this.#listen(socket)));
    });
    try {
      await unlessAborted(opened, signal).finally(cancelTimer);
    } catch (error) {
      this.destroy();
      throw error;
    }
    return this;
  }

  async #refusal(reply: IncomingMessage): Promise<Error> {
    const body = await collect(reply, MOST_ERROR_BYTES).then((bytes) => JSON.parse(bytes.toString()) as unknown).catch(() => undefined);
    return this.errorIn(body, reply.statusCode ?? 0);
  }

  #listen(socket: WebSocket): void {
    // Pause until the caller reads, so that an error listener is in place before any failure.
    socket.pause();
    socket.on("message", (data: Buffer, isBinary) => {
      if (!isBinary) this.onText(data.toString());
      else if (!this.push(data)) socket.pause();
    });
    socket.once("close", (code, reason) => {
      if (this.isWhole(code)) this.push(null);
      else this.destroy(cut(this.#url, reason.toString() || `the WebSocket closed with code ${code}`));
    });
  }

  /** @internal */
  protected onText(text: string): void {
    void text;
  }

  /** @internal */
  protected isWhole(closeCode: number): boolean {
    return closeCode === NORMAL_CLOSURE;
  }

  /** @internal */
  protected sendText(text: string): void {
    this.#socket?.send(text);
  }

  override _read(): void {
    this.#socket?.resume();
  }

  override _write(bytes: Buffer, encoding: BufferEncoding, done: () => void): void {
    // A failure to send is reported when the socket closes, after what it has received.
    this.#socket?.send(bytes.subarray(0, MESSAGE_BYTES), (error) => {
      if (error || bytes.length <= MESSAGE_BYTES) done();
      else this._write(bytes.subarray(MESSAGE_BYTES), encoding, done);
    });
  }

  override _final(done: () => void): void {
    this.#socket?.close(NORMAL_CLOSURE);
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#socket?.terminate();
    done(error);
  }
}
