// The calls that involve a person: interactive logins, and the webhook that reports when a person is needed.
import { LoginRequiredError } from "./errors.js";
import type * as api from "./generated/types.js";
import { type CallOptions, LONG, type Transport } from "./transport.js";

/** Logins that a person performs in a live view. */
export class InteractiveLogins {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Opens a profile's site. Give the result's `liveUrl` to the person who will log in. */
  begin(profile: string, options?: api.InteractiveLoginRequest & CallOptions): Promise<api.InteractiveLogin> {
    return this.#transport.call("beginInteractiveLogin", [profile], options, LONG);
  }

  get(id: string, options?: CallOptions): Promise<api.InteractiveLogin> {
    return this.#transport.call("getInteractiveLogin", [id], options);
  }

  /** Returns when the profile is logged in. Throws a `LoginRequiredError` if nobody logged in. */
  async wait(id: string, options?: CallOptions): Promise<api.InteractiveLogin> {
    for (;;) {
      const login = await this.#transport.call("getInteractiveLogin", [id], { ...options, wait: true }, LONG);
      if (login.status === "done") return login;
      if (login.status === "failed") throw new LoginRequiredError(`profile ${login.profile} is as it was: ${login.message}`, { code: "login_required" });
    }
  }

  cancel(id: string, options?: CallOptions): Promise<void> {
    return this.#transport.delete("cancelInteractiveLogin", [id], options);
  }
}

/** The URL that is notified when one of the tenant's profiles needs a person. */
export class Webhook {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Sets the webhook. The result has a `secret` only if the server has just generated it. */
  set(url: string, options?: Omit<api.WebhookRequest, "url"> & CallOptions): Promise<api.Webhook> {
    return this.#transport.call("putWebhook", [], { ...options, url });
  }

  get(options?: CallOptions): Promise<api.Webhook> {
    return this.#transport.call("getWebhook", [], options);
  }

  /** Sends a test message. A failed delivery is not an error: check `failure`. */
  test(options?: CallOptions): Promise<api.Webhook> {
    return this.#transport.call("testWebhook", [], options);
  }

  delete(options?: CallOptions): Promise<void> {
    return this.#transport.delete("deleteWebhook", [], options);
  }
}
