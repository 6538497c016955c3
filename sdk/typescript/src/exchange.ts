// One HTTP request and its reply. It uses node:http, since fetch gives up after 300 s and holds uploads in memory.
import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import type { Upload } from "./content.js";
import { RequestTimeoutError } from "./errors.js";
import { cut, messageOf, unreachable } from "./refusal.js";
import type { Endpoint } from "./settings.js";
import { after } from "./time.js";

const CONNECT_SECONDS = 30;
/** Some proxies never say "100 Continue". */
const CONTINUE_SECONDS = 1;

export interface Outgoing {
  method: string;
  /** With its query, escaped. */
  path: string;
  headers: Record<string, string>;
  body: Buffer | Upload | undefined;
  /** How long the server may take to answer, or to take more of the body. */
  waitSeconds: number;
  signal: AbortSignal | undefined;
}

export class Exchange {
  /** Set once the server may have got the request. */
  sent = false;
  readonly #request: http.ClientRequest;
  readonly #outgoing: Outgoing;
  readonly #url: string;
  readonly #response: Promise<http.IncomingMessage>;
  readonly #answered = new AbortController();
  /** Set if the client ended the exchange itself, to the reason. */
  #failure: { reason: unknown } | undefined;
  #reject: (reason: unknown) => void = () => undefined;
  #cancelTimer = (): void => undefined;

  constructor({ url, key, agent }: Endpoint, outgoing: Outgoing) {
    const { method, path, body, signal } = outgoing;
    const headers: http.OutgoingHttpHeaders = { "user-agent": "cubby-typescript", ...outgoing.headers };
    if (key) headers.authorization = `Bearer ${key}`;
    if (body?.length !== undefined) headers["content-length"] = body.length;
    // With this header, a refusal arrives before the upload, so a stream stays unread for the next attempt.
    if (body && !Buffer.isBuffer(body) && body.length !== 0) headers.expect = "100-continue";
    this.#url = url;
    this.#outgoing = outgoing;
    this.#request = (url.startsWith("https:") ? https : http).request(url + path, { method, headers, agent });
    this.#response = new Promise((resolve, reject) => {
      this.#reject = reject;
      this.#request.on("response", resolve).on("error", (error) => reject(unreachable(url, error)));
    });
    signal?.addEventListener("abort", this.#onAbort);
    this.#limit(CONNECT_SECONDS, () => unreachable(url, new Error("connecting timed out")));
    this.#request.once("socket", (socket) => {
      if (socket.connecting) socket.once(url.startsWith("https:") ? "secureConnect" : "connect", () => this.#send());
      else this.#send();
    });
  }

  /** Waits for the reply's status and headers. The caller then reads the body, or closes the exchange. */
  async response(): Promise<http.IncomingMessage> {
    try {
      return await this.#response;
    } catch (error) {
      this.close();
      throw error;
    } finally {
      this.#answered.abort();
      this.#cancelTimer();
    }
  }

  /**
   * Yields the reply's body. The timeout counts only the time spent waiting for the server, so a slow reader is not cut
   * off.
   */
  async *body(silenceSeconds: number): AsyncGenerator<Buffer, void> {
    const watch = (): void => this.#limit(silenceSeconds, () => cut(this.#url, `it was silent for ${silenceSeconds} s`));
    try {
      const response = await this.#response;
      watch();
      for await (const chunk of response) {
        this.#cancelTimer();
        yield chunk as Buffer;
        watch();
      }
      if (this.#failure) throw this.#failure.reason;
    } catch (error) {
      throw this.#failure ? this.#failure.reason : cut(this.#url, messageOf(error));
    } finally {
      this.close();
    }
  }

  /** Closes the connection, unless the exchange is complete and the connection is back in the pool. */
  close(): void {
    this.#cancelTimer();
    this.#outgoing.signal?.removeEventListener("abort", this.#onAbort);
    this.#request.destroy();
  }

  readonly #onAbort = (): void => this.#fail(this.#outgoing.signal?.reason);

  #fail(reason: unknown): void {
    this.#failure ??= { reason };
    this.#reject(reason);
    this.close();
  }

  #limit(seconds: number, reason: () => Error): void {
    this.#cancelTimer();
    this.#cancelTimer = after(seconds, () => this.#fail(reason()));
  }

  #awaitServer(): void {
    const { waitSeconds } = this.#outgoing;
    const advice = "see its log, or give the client a longer timeoutSeconds";
    this.#limit(waitSeconds, () => new RequestTimeoutError(`the server at ${this.#url} did not answer within ${waitSeconds} s; ${advice}`));
  }

  #send(): void {
    if (this.#request.destroyed) return;
    const { body } = this.#outgoing;
    this.sent = true;
    this.#request.socket?.setKeepAlive(true, 15_000);
    this.#awaitServer();
    if (!body || Buffer.isBuffer(body)) {
      this.#request.end(body);
      return;
    }
    this.#upload(body).catch((error: unknown) => {
      if (!this.#answered.signal.aborted && !this.#request.destroyed) this.#fail(error);
    });
  }

  async #upload(upload: Upload): Promise<void> {
    const { signal } = this.#answered;
    if (upload.length !== 0) {
      await new Promise<void>((resolve) => this.#request.once("continue", resolve).once("close", after(CONTINUE_SECONDS, resolve)));
    }
    signal.throwIfAborted();
    // Time spent waiting for a slow source must not count against the server.
    this.#cancelTimer();
    for await (const chunk of upload.chunks()) {
      signal.throwIfAborted();
      if (this.#request.write(chunk)) continue;
      this.#awaitServer();
      await once(this.#request, "drain", { signal });
      this.#cancelTimer();
    }
    signal.throwIfAborted();
    this.#awaitServer();
    this.#request.end();
  }
}
