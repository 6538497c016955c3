import { bytesOf } from "./content.js";
import type { Command, ExecRequest } from "./generated/types.js";
import { type CommandResult, CommandStream, requireSuccess, resultOf } from "./output.js";
import type { Scope } from "./scope.js";
import type { CallOptions } from "./transport.js";

/** The server's default timeout for a command. */
const EXEC_SECONDS = 300;
/** The limit on each stream's output, the same as for `exec`. */
const MOST_OUTPUT_BYTES = 8 << 20;

export interface StartOptions extends Omit<ExecRequest, "cmd" | "stdin" | "encoding">, CallOptions {
  stdin?: string | Uint8Array | undefined;
}

export interface CheckOptions {
  /**
   * Throw a CommandFailedError if the command exits with a non-zero code, times out, or reaches the profile's login
   * page.
   */
  check?: boolean | undefined;
}

export interface ExecOptions extends StartOptions, CheckOptions {}

export interface OutputOptions extends CallOptions, CheckOptions {
  /** The offset of an earlier chunk. Default: the start. */
  offset?: number | undefined;
  /** If false, only the output so far is read. Default: wait for the command's end. */
  follow?: boolean | undefined;
}

function requestFor(cmd: string, { stdin, ...options }: StartOptions): ExecRequest & CallOptions {
  return { ...options, cmd, encoding: "base64", stdin: stdin === undefined ? undefined : bytesOf(stdin, "stdin").toString("base64") };
}

/** @internal */
export async function exec(scope: Scope, cmd: string, { check, ...options }: ExecOptions): Promise<CommandResult> {
  const manner = scope.using(options.timeoutSeconds || EXEC_SECONDS);
  const { stdout, stderr, ...exit } = await scope.transport.call("exec", [scope.id], requestFor(cmd, options), manner);
  const result = resultOf(exit, Buffer.from(stdout, "base64"), Buffer.from(stderr, "base64"));
  if (check) requireSuccess(result, scope);
  return result;
}

/** @internal */
export function stream(scope: Scope, cmd: string, { check, ...options }: ExecOptions): CommandStream {
  const request = requestFor(cmd, options);
  return new CommandStream(scope, {
    source: () => scope.transport.events("execStream", [scope.id], request, scope.using()),
    offset: 0,
    follow: true,
    check,
    signal: options.signal,
  });
}

/** A sandbox's commands in the background. */
export class Commands {
  readonly #scope: Scope;

  /** @internal */
  constructor(scope: Scope) {
    this.#scope = scope;
  }

  /** Starts a command that outlives the call. It has no timeout by default. */
  async start(cmd: string, options: StartOptions = {}): Promise<Command> {
    return this.#scope.transport.call("startCommand", [this.#scope.id], requestFor(cmd, options), this.#scope.using());
  }

  /** Running and recent commands, however they were started. */
  list(options?: CallOptions): Promise<Command[]> {
    return this.#scope.transport.call("listCommands", [this.#scope.id], options, this.#scope.using());
  }

  get(id: string, options?: CallOptions): Promise<Command> {
    return this.#scope.transport.call("getCommand", [this.#scope.id, id], options, this.#scope.using());
  }

  /** Kills a command and every process that it started. */
  kill(id: string, options?: CallOptions): Promise<void> {
    return this.#scope.transport.delete("killCommand", [this.#scope.id, id], options, this.#scope.using());
  }

  /** Streams a command's output. The newest 4 MiB are kept. Leaving the loop early does not kill the command. */
  output(id: string, { offset = 0, follow = true, check, signal }: OutputOptions = {}): CommandStream {
    return new CommandStream(this.#scope, { source: id, offset, follow, check, signal });
  }

  /** Waits for a command's end, and returns up to 8 MiB of each stream. */
  async wait(id: string, { check, signal }: CallOptions & CheckOptions = {}): Promise<CommandResult> {
    const output = this.output(id, { signal });
    const held = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
    const room = { stdout: MOST_OUTPUT_BYTES, stderr: MOST_OUTPUT_BYTES };
    for await (const { stream, data } of output) {
      if (room[stream] > 0) held[stream].push(data.subarray(0, room[stream]));
      room[stream] -= data.length;
    }
    const exit = await output.wait();
    const truncated = exit.truncated || room.stdout < 0 || room.stderr < 0;
    const result = resultOf({ ...exit, truncated }, Buffer.concat(held.stdout), Buffer.concat(held.stderr));
    if (check) requireSuccess(result, this.#scope);
    return result;
  }
}
