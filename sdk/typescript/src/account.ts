import type * as api from "./generated/types.js";
import type { CallOptions, Transport } from "./transport.js";

/** Secrets: tokens that a sandbox can use but never sees. No call returns a secret's value. */
export class Secrets {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /**
   * Stores or rotates a secret. A new secret needs `hosts`. The value is inserted only into headers that carry
   * credentials, unless you give `headers` or `anyHeader`.
   */
  set(name: string, value: string, options?: Omit<api.SecretRequest, "value"> & CallOptions): Promise<api.Secret> {
    return this.#transport.call("putSecret", [name], { ...options, value });
  }

  list(options?: CallOptions): Promise<api.Secret[]> {
    return this.#transport.call("listSecrets", [], options);
  }

  get(name: string, options?: CallOptions): Promise<api.Secret> {
    return this.#transport.call("getSecret", [name], options);
  }

  delete(name: string, options?: CallOptions): Promise<void> {
    return this.#transport.delete("deleteSecret", [name], options);
  }
}

/** API keys. These calls need an admin key. */
export class Keys {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /**
   * Creates an API key. The result's `key` is returned only this once. Read it by name: logs and JSON leave it out.
   * For a program that a model steers, give `role: "agent"` and the `profiles` that it may fork.
   */
  create(options?: api.KeyRequest & CallOptions): Promise<api.Key & { key: string }> {
    return this.#transport.call("createKey", [], options) as Promise<api.Key & { key: string }>;
  }

  list(options?: CallOptions): Promise<api.Key[]> {
    return this.#transport.call("listKeys", [], options);
  }

  delete(id: string, options?: CallOptions): Promise<void> {
    return this.#transport.delete("deleteKey", [id], options);
  }
}

/** Tenants. Creating a key creates its tenant. These calls need an admin key. */
export class Tenants {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  list(options?: CallOptions): Promise<api.Tenant[]> {
    return this.#transport.call("listTenants", [], options);
  }

  /** Replaces all of a tenant's limits. */
  setQuota(name: string, quota: api.Quota & CallOptions): Promise<api.Tenant> {
    return this.#transport.call("setQuota", [name], quota);
  }

  /** Replaces the network policy that applies to all of a tenant's sandboxes and builds. */
  setNetwork(name: string, network: api.Network & CallOptions): Promise<api.Tenant> {
    return this.#transport.call("setTenantNetwork", [name], network);
  }
}
