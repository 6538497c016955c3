import type { Duplex } from "node:stream";
import type { Port } from "./generated/types.js";
import type { Scope } from "./scope.js";
import { SocketStream } from "./socket.js";
import type { CallOptions } from "./transport.js";

/** A sandbox's TCP ports. Each has a `proxyUrl`, which carries a token. */
export class Ports {
  readonly #scope: Scope;

  /** @internal */
  constructor(scope: Scope) {
    this.#scope = scope;
  }

  /** Lists the ports on which something listens. */
  list(options?: CallOptions): Promise<Port[]> {
    return this.#scope.transport.call("listPorts", [this.#scope.id], options, this.#scope.using());
  }

  /** A port, whether or not anything listens on it yet. */
  get(port: number, options?: CallOptions): Promise<Port> {
    return this.#scope.transport.call("getPort", [this.#scope.id, String(port)], options, this.#scope.using());
  }

  /** A TCP connection to a port, for any protocol. Ending either direction ends both. */
  connect(port: number, options: CallOptions = {}): Promise<Duplex> {
    return new SocketStream().open(this.#scope, "openTunnel", [this.#scope.id, String(port)], options);
  }
}
