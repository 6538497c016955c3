import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import { Browser } from "./browser.js";
import { Commands, exec, type ExecOptions, stream } from "./commands.js";
import { Cookies } from "./cookies.js";
import { Downloads } from "./downloads.js";
import { ConflictError, SandboxGoneError } from "./errors.js";
import { Files } from "./files.js";
import type * as api from "./generated/types.js";
import { onInterrupt, stallIfExiting } from "./interrupt.js";
import type { CommandResult, CommandStream } from "./output.js";
import { connect, type Connection, firstPage, type Locator, type Page, setFiles } from "./playwright.js";
import { Ports } from "./ports.js";
import { Scope } from "./scope.js";
import { Terminal } from "./terminal.js";
import { unlessAborted } from "./time.js";
import { type CallOptions, LONG, type Manner, type Transport } from "./transport.js";

/** The folder for uploads. It is on the guest's disk, and the browser's user can read it. */
const UPLOADS = "/var/tmp/cubby-uploads";

/** @internal */
export const CREATES: Manner = { ...LONG, creates: true };

/**
 * Forks of one snapshot. Disposing of this object destroys them all. Check `errors`: some forks may not have started.
 */
export interface Forks extends Omit<api.ForkTree, "children">, AsyncDisposable {
  sandboxes: Sandbox[];
}

/** @internal */
export function forksOf(transport: Transport, { children, ...tree }: api.ForkTree): Forks {
  const sandboxes = children.map((info) => new Sandbox(transport, info, true));
  const get = (): (() => Promise<void>) => {
    const disposers = sandboxes.map((sandbox) => sandbox[Symbol.asyncDispose]);
    return async () => {
      const outcomes = await Promise.allSettled(disposers.map((dispose) => dispose()));
      for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
    };
  };
  return Object.defineProperty({ ...tree, sandboxes }, Symbol.asyncDispose, { get }) as Forks;
}

/** One machine, with its own kernel, disk and network. */
export class Sandbox implements AsyncDisposable {
  readonly id: string;
  /** The sandbox as the server last described it. `refresh` updates this. */
  info: api.SandboxInfo;
  readonly commands: Commands;
  readonly files: Files;
  readonly browser: Browser;
  readonly downloads: Downloads;
  readonly ports: Ports;
  readonly cookies: Cookies;
  readonly #scope: Scope;
  readonly #transport: Transport;
  readonly #owned: boolean;
  #connection: Promise<Connection> | undefined;
  #page: Promise<Page> | undefined;
  #release: (() => void) | undefined;
  #destroyed = false;

  /** @internal */
  constructor(transport: Transport, info: api.SandboxInfo, owned: boolean, logsOut = false) {
    this.id = info.id;
    this.info = info;
    this.#transport = transport;
    this.#owned = owned;
    this.#scope = new Scope(transport, info.id, Boolean(info.profile), logsOut);
    this.commands = new Commands(this.#scope);
    this.files = new Files(this.#scope);
    this.browser = new Browser(this.#scope);
    this.downloads = new Downloads(this.#scope);
    this.ports = new Ports(this.#scope);
    this.cookies = new Cookies(this.#scope);
  }

  /**
   * The WebSocket URL of the sandbox's browser, for Playwright or Puppeteer. It carries a token, so keep it out of
   * logs.
   */
  get cdpUrl(): string {
    if (!this.info.cdpUrl) throw new ConflictError(`sandbox ${this.id} has no browser; use a template that has one`, { code: "conflict" });
    return this.info.cdpUrl;
  }

  /** The URL at which a person can watch and take over. It is valid for an hour from the last `refresh`. */
  get liveUrl(): string {
    return this.info.liveUrl;
  }

  /** Runs one shell string as root, and returns up to 8 MiB of each stream. Aborting kills the command. */
  exec(cmd: string, options: ExecOptions = {}): Promise<CommandResult> {
    return exec(this.#scope, cmd, options);
  }

  /** Like `exec`, but streams all of the output as it arrives. Leaving the loop early kills the command. */
  stream(cmd: string, options: ExecOptions = {}): CommandStream {
    return stream(this.#scope, cmd, options);
  }

  /** Opens a shell, or `cmd`, on a terminal. Destroying the stream kills the program. */
  terminal(options: api.OpenTerminalQuery & CallOptions = {}): Promise<Terminal> {
    return new Terminal().open(this.#scope, "openTerminal", [this.id], options);
  }

  /**
   * Returns a Playwright page in the logged-in context: the open tab, if there is one. Call it again after a
   * hibernation or a reset.
   */
  page(options: CallOptions = {}): Promise<Page> {
    const earlier = this.#page?.catch(() => undefined);
    this.#page = (async () => {
      const page = await earlier;
      return page && !page.isClosed() ? page : firstPage(await this.#connect(options));
    })();
    return unlessAborted(this.#page, options.signal);
  }

  /** Like Playwright's `locator.setInputFiles`, for local files of any size. */
  async setInputFiles(locator: Locator, localPaths: string | string[], options: CallOptions = {}): Promise<void> {
    const paths = [];
    for (const localPath of [localPaths].flat()) {
      paths.push((await this.files.upload(localPath, `${UPLOADS}/${randomUUID()}/${basename(localPath)}`, options)).path);
    }
    await unlessAborted(setFiles(locator, paths), options.signal);
  }

  /** Returns a link at which a person can watch the browser and, unless it is view-only, take over. */
  liveLink(options?: api.LiveLinkRequest & CallOptions): Promise<api.LiveLink> {
    return this.#transport.call("createLiveLink", [this.id], options);
  }

  /**
   * Returns a small JPEG of the browser, unless the sandbox is hibernated or has no page. It does not reset the idle
   * timer.
   */
  async thumbnail(options?: CallOptions): Promise<Buffer | undefined> {
    const picture = await this.#transport.bytes("getThumbnail", [this.id], options);
    return picture.length > 0 ? picture : undefined;
  }

  /** Starts to record the sandbox, or returns the recording that is already in progress. */
  record(options?: CallOptions): Promise<api.Recording> {
    return this.#transport.call("startRecording", [this.id], options);
  }

  /** Updates `info`. It does not reset the idle timer, and does not wake the sandbox. */
  refresh(options?: CallOptions): Promise<api.SandboxInfo> {
    return this.#update(this.#transport.call("getSandbox", [this.id], options));
  }

  /** Saves the sandbox's memory and disk. The sandbox keeps running. */
  snapshot(options?: api.SnapshotRequest & CallOptions): Promise<api.Snapshot> {
    return this.#transport.call("createSnapshot", [this.id], options, LONG);
  }

  /** Copies the sandbox as it is now. Disposing of the copy destroys the copy. */
  async fork(options?: api.ForkRequest & CallOptions): Promise<Sandbox> {
    return new Sandbox(this.#transport, (await this.#transport.call("fork", [this.id], options, CREATES)).sandbox, true);
  }

  async forkTree(count: number, options?: api.ForkRequest & CallOptions): Promise<Forks> {
    return forksOf(this.#transport, await this.#transport.call("forkTree", [this.id], { ...options, count }, CREATES));
  }

  /** Keeps this fork of a tree, and destroys its siblings. */
  promote(options?: api.PromoteRequest & CallOptions): Promise<api.Promotion> {
    return this.#transport.call("promote", [this.id], options, LONG);
  }

  /** Stops the sandbox's processors. It takes no calls until it is resumed. */
  async pause(options?: CallOptions): Promise<void> {
    await this.#transport.call("pause", [this.id], options, LONG);
    this.info.status = "paused";
  }

  async resume(options?: CallOptions): Promise<void> {
    await this.#transport.call("resume", [this.id], options, LONG);
    this.info.status = "running";
  }

  /** Saves the sandbox and stops its machine. Any use wakes it. */
  async hibernate(options?: api.HibernateRequest & CallOptions): Promise<api.SandboxInfo> {
    await this.#disconnect();
    return this.#update(this.#transport.call("hibernate", [this.id], options, LONG));
  }

  wake(options?: api.WakeQuery & CallOptions): Promise<api.SandboxInfo> {
    return this.#update(this.#transport.call("wake", [this.id], options, LONG));
  }

  /**
   * Asks the site whether the sandbox is still logged in, and renews its login if not.
   * Call it when a task ends. Do not trust the task's work if `loggedOut` is set, or if this rejects.
   */
  checkLogin(options?: CallOptions): Promise<api.LoginCheck> {
    return this.#transport.call("checkLogin", [this.id], options, LONG);
  }

  /** Drops the sandbox's memory and disk, and starts it again from an earlier state. */
  async reset(options?: api.ResetRequest & CallOptions): Promise<api.SandboxInfo> {
    await this.#disconnect();
    return this.#update(this.#transport.call("reset", [this.id], options, LONG));
  }

  lifecycle(options?: CallOptions): Promise<api.Lifecycle> {
    return this.#transport.call("getLifecycle", [this.id], options);
  }

  /** Changes the given fields, and restarts the TTL. */
  setLifecycle(change: api.LifecycleChange & CallOptions): Promise<api.Lifecycle> {
    return this.#transport.call("changeLifecycle", [this.id], change);
  }

  /** Replaces the sandbox's network policy at once, for open connections too. */
  setNetwork(network: api.Network & CallOptions): Promise<api.Network> {
    return this.#transport.call("setNetwork", [this.id], network);
  }

  /** Replaces the sandbox's proxy, or with "none" removes it. */
  setProxy(proxy: NonNullable<api.CreateRequest["proxy"]>, options?: CallOptions): Promise<api.SandboxInfo> {
    return this.#update(this.#transport.call("setProxy", [this.id], { ...options, ...(typeof proxy === "string" ? { server: proxy } : proxy) }));
  }

  /** Lists what the sandbox tried to reach, with the gateway's verdicts. */
  egress(options?: CallOptions): Promise<api.Egress[]> {
    return this.#transport.call("listEgress", [this.id], options);
  }

  /** Returns a policy that allows just what the sandbox has connected to. */
  suggestNetwork(options?: CallOptions): Promise<api.Network> {
    return this.#transport.call("suggestNetwork", [this.id], options);
  }

  /** Lists the sandbox's writes, sent and refused. They are recorded only if it has write rules. */
  writes(options?: api.ListWritesQuery & CallOptions): Promise<api.Write[]> {
    return this.#transport.call("listWrites", [this.id], options);
  }

  /** Returns the rules that allow just the writes that the sandbox has made. */
  suggestWrites(options?: CallOptions): Promise<api.Writes> {
    return this.#transport.call("suggestWrites", [this.id], options);
  }

  /** Lists the sandbox's requests that wait for a person. An agent's key may call this. */
  approvals(options?: CallOptions): Promise<api.Approval[]> {
    return this.#transport.call("listSandboxApprovals", [this.id], options);
  }

  events(options?: CallOptions): Promise<api.SandboxEvent[]> {
    return this.#transport.call("listEvents", [this.id], options);
  }

  /** Yields the sandbox's events, from the first, until the sandbox ends. */
  async *followEvents(options?: CallOptions): AsyncGenerator<api.SandboxEvent, void> {
    for await (const { name, data } of this.#transport.events("listEvents", [this.id], { ...options, follow: true })) {
      if (name === "done") return;
      if (name === "event") yield data as api.SandboxEvent;
    }
  }

  /** Revokes the tokens in `cdpUrl` and in the ports' URLs, and closes the connections that use them. */
  async revokeTokens(options?: CallOptions): Promise<api.SandboxInfo> {
    await this.#disconnect();
    return this.#update(this.#transport.call("revokeTokens", [this.id], options));
  }

  /** Destroys the sandbox and its disk. It is not an error if the sandbox has already gone. */
  async destroy(options?: CallOptions): Promise<void> {
    if (this.#destroyed) return;
    const deleted = this.#transport.call("deleteSandbox", [this.id], options, this.#scope.using()).catch((error: unknown) => {
      if (!(error instanceof SandboxGoneError)) throw error;
    });
    await Promise.all([deleted, this.#disconnect()]);
    this.#destroyed = true;
    this.#release?.();
  }

  /**
   * Destroys a sandbox that came from a create or a fork. For any other sandbox, it only disconnects the page. `await
   * using` reads this getter when its block begins, which registers the sandbox for cleanup on Ctrl-C.
   */
  get [Symbol.asyncDispose](): () => Promise<void> {
    if (this.#owned && !this.#destroyed) this.#release ??= onInterrupt(() => this.destroy());
    return async () => {
      try {
        await (this.#owned ? this.destroy() : this.#disconnect());
      } finally {
        await stallIfExiting();
        this.#release?.();
      }
    };
  }

  toJSON(): api.SandboxInfo {
    return this.info;
  }

  async #update(reply: Promise<api.SandboxInfo>): Promise<api.SandboxInfo> {
    return (this.info = await reply);
  }

  async #connect(options: CallOptions): Promise<Connection> {
    const open = await this.#connection?.catch(() => undefined);
    if (open?.isConnected()) return open;
    // Connecting would also wake the sandbox, but could not report that it has gone, has no browser, or has lost its
    // login.
    await this.downloads.list(options);
    await this.refresh(options);
    return (this.#connection = connect(this.cdpUrl, this.#transport.settings.timeoutSeconds));
  }

  async #disconnect(): Promise<void> {
    const connection = this.#connection;
    this.#connection = this.#page = undefined;
    // Over CDP, closing only disconnects. A connection that has failed or ended needs no cleanup.
    await connection?.then((open) => open.close()).catch(() => undefined);
  }
}
