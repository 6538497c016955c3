// Decides which server to call, with which key, and how to trust it.
import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import type { Duplex } from "node:stream";
import * as tls from "node:tls";
import { InvalidRequestError, ServerUnreachableError } from "./errors.js";
import type { Approval } from "./generated/types.js";
import { findLocalServer } from "./local.js";
import { messageOf } from "./refusal.js";

const DEFAULT_URL = "http://127.0.0.1:7411";

// The timeout is for idle connections. Keep-alive probes detect a server that vanishes during a call with no time
// limit.
const POOL = { keepAlive: true, keepAliveMsecs: 15_000, maxFreeSockets: 16, timeout: 30_000 };

export type HeldWriteListener = (approval: Approval) => unknown;

export interface CubbyOptions {
  /** Default: CUBBY_API, or else the local server. */
  url?: string | undefined;
  /** Default: CUBBY_API_KEY, or else the key that the local server saved. */
  apiKey?: string | undefined;
  /** A PEM file of root certificates to trust instead of the system's. Default: CUBBY_API_CA. */
  caFile?: string | undefined;
  /** How long the server may be silent, beyond a call's own timeout. A long call, such as a create, has no limit. Default: 120. */
  timeoutSeconds?: number | undefined;
  /**
   * How long to retry a server that is busy or has stopped answering, and to try to resume a broken stream. Default:
   * 30.
   */
  retrySeconds?: number | undefined;
  /** Receives each request that waits for a person's approval during a browser call. */
  onHeldWrite?: HeldWriteListener | undefined;
}

export interface Endpoint {
  url: string;
  key: string;
  agent: http.Agent;
}

export function checkSeconds(name: string, value: number): number {
  if (typeof value !== "number" || !(value >= 0)) throw new InvalidRequestError(`${name} must be a number of seconds, 0 or more`);
  return value;
}

function checkUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !["http:", "https:"].includes(url.protocol) || url.username || url.password || /[?#]/.test(text)) {
    // The error does not quote the URL, which may hold a password, or be the key in the wrong place.
    throw new InvalidRequestError(`the server's URL must look like ${DEFAULT_URL} or https://cubby.example`);
  }
  return url.href.replace(/\/+$/, "");
}

function readCertificates(path: string): { pem: string; first: X509Certificate } {
  try {
    const pem = readFileSync(path, "utf8").replace(/^\uFEFF/, "");
    return { pem, first: new X509Certificate(pem) };
  } catch (error) {
    throw new InvalidRequestError(`${path} must be a file of PEM certificates: ${messageOf(error)}`);
  }
}

/** Pins a local server's certificate, which may be for a public name although the client dials a loopback address. */
class PinningAgent extends https.Agent {
  constructor(private readonly certFile: string) {
    super(POOL);
  }

  override createConnection(options: tls.ConnectionOptions, done: (error: Error | null, socket?: Duplex) => void): undefined {
    const pinned = readCertificates(this.certFile).first.raw;
    // Comparing the certificate replaces the usual check. The request gets the socket, and sends the key, only after
    // that.
    const socket = tls.connect({ ...options, rejectUnauthorized: false }, () => {
      socket.off("error", done);
      if (socket.getPeerX509Certificate()?.raw.equals(pinned)) return done(null, socket);
      socket.destroy();
      done(new Error(`its certificate is not the one in ${this.certFile}; restart the server if that was renewed`));
    });
    socket.once("error", done);
  }
}

export class Settings {
  readonly timeoutSeconds: number;
  readonly retrySeconds: number;
  readonly onHeldWrite: HeldWriteListener | undefined;
  readonly #url: string | undefined;
  readonly #key: string;
  readonly #plain = new http.Agent(POOL);
  readonly #secure: https.Agent;
  readonly #pinning = new Map<string, PinningAgent>();
  #wasLocal = false;

  constructor(options: CubbyOptions) {
    const { CUBBY_API, CUBBY_API_KEY, CUBBY_API_CA } = process.env;
    const url = options.url ?? (CUBBY_API || undefined);
    const caFile = options.caFile ?? CUBBY_API_CA;
    this.#url = url === undefined ? undefined : checkUrl(url);
    this.#key = (options.apiKey ?? CUBBY_API_KEY ?? "").trim();
    if (/[^ -~]/.test(this.#key)) throw new InvalidRequestError("the API key holds a character that no key has; copy it again");
    this.#secure = new https.Agent(caFile ? { ...POOL, ca: readCertificates(caFile).pem } : POOL);
    this.timeoutSeconds = checkSeconds("timeoutSeconds", options.timeoutSeconds ?? 120);
    this.retrySeconds = checkSeconds("retrySeconds", options.retrySeconds ?? 30);
    this.onHeldWrite = options.onHeldWrite;
  }

  /**
   * Finds the server again for each request, so that the saved key goes only to the data folder's own running server.
   */
  locate(): Endpoint {
    const local = this.#url?.startsWith("http:") && this.#key ? undefined : findLocalServer();
    if (local && (this.#url ?? local.url) === local.url) {
      this.#wasLocal = true;
      return { url: local.url, key: this.#key || (local.savedKey ?? ""), agent: this.#agentFor(local.url, local.certFile) };
    }
    if (this.#wasLocal || (!this.#url && !this.#key)) {
      throw new ServerUnreachableError("no local server is running; start one with `cubby serve`, or set CUBBY_API and CUBBY_API_KEY");
    }
    const url = this.#url ?? DEFAULT_URL;
    return { url, key: this.#key, agent: this.#agentFor(url) };
  }

  #agentFor(url: string, certFile?: string): http.Agent {
    if (!certFile) return url.startsWith("https:") ? this.#secure : this.#plain;
    const agent = this.#pinning.get(certFile) ?? new PinningAgent(certFile);
    this.#pinning.set(certFile, agent);
    return agent;
  }
}
