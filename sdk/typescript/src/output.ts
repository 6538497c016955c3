// Reads a command's output, as a stream or as a whole.
import { StringDecoder } from "node:string_decoder";
import { CommandFailedError, OutcomeUnknownError, ServerBusyError, StreamCutError } from "./errors.js";
import type { Exit, StreamChunk, StreamStart } from "./generated/types.js";
import { messageOf } from "./refusal.js";
import type { StreamEvent } from "./reply.js";
import type { Scope } from "./scope.js";
import { Backoff, now } from "./time.js";
import { mayPass } from "./transport.js";

const KILLED = 137;
/** A connection that lasted this long counts as progress, even if the command printed nothing. */
const HEALTHY_SECONDS = 5;
const STDERR_SHOWN = 1000;

/** A finished command. Its output is exact bytes. */
export interface CommandResult extends Exit {
  stdout: Buffer;
  stderr: Buffer;
  /** As UTF-8, with U+FFFD for invalid bytes. */
  readonly stdoutText: string;
  readonly stderrText: string;
}

export interface OutputChunk {
  stream: "stdout" | "stderr";
  data: Buffer;
  /** The chunk as UTF-8. A character that spans chunks is in the last of them. */
  text: string;
  /** Pass this offset to `commands.output` to continue after this chunk. */
  offset: number;
}

/** @internal */
export function resultOf(exit: Exit, stdout: Buffer, stderr: Buffer): CommandResult {
  return Object.defineProperties({ ...exit, stdout, stderr }, {
    stdoutText: { get: () => stdout.toString() },
    stderrText: { get: () => stderr.toString() },
  }) as CommandResult;
}

/**
 * The message leaves the command out, since that may hold a secret.
 * @internal
 */
export function requireSuccess(result: CommandFailedError["result"], { logsOut }: Scope): void {
  let problem = `exited with code ${result.exitCode}; see its output`;
  if (result.timedOut) problem = "timed out, and was killed; give it a longer timeoutSeconds";
  else if (result.loggedOut && !logsOut) problem = "met the profile's login page, so do not trust its work; run it again once the login is renewed";
  else if (result.exitCode === 0) return;
  // The guest chose this text, so it must not send control sequences to the user's terminal.
  const said = result.stderr?.subarray(-STDERR_SHOWN).toString().replace(/[^\P{Cc}\n\t]/gu, "").trim();
  throw new CommandFailedError(`the command ${problem}${said ? `\n${said}` : ""}`, result);
}

/** @internal */
export interface OutputPlan {
  /**
   * The command to read, or a way to start a command. A command that is started here is killed when the reading stops.
   */
  source: string | (() => AsyncIterable<StreamEvent>);
  offset: number;
  follow: boolean;
  check: boolean | undefined;
  signal: AbortSignal | undefined;
}

/**
 * A command's output, which can be iterated once. No request is sent before the iteration. After a broken connection,
 * the stream resumes where it left off.
 */
export class CommandStream implements AsyncIterable<OutputChunk> {
  readonly #scope: Scope;
  readonly #plan: OutputPlan;
  readonly #chunks = this.#read();
  readonly #decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
  #id: string | undefined;
  #offset: number;
  #exit: Exit | undefined;
  #failure: { reason: unknown } | undefined;

  /** @internal */
  constructor(scope: Scope, plan: OutputPlan) {
    this.#scope = scope;
    this.#plan = plan;
    this.#offset = plan.offset;
    if (typeof plan.source === "string") this.#id = plan.source;
  }

  /** The command's id, once it has started. */
  get id(): string | undefined {
    return this.#id;
  }

  /** How the command ended, once all of its output has been read. */
  get exit(): Exit | undefined {
    return this.#exit;
  }

  [Symbol.asyncIterator](): AsyncIterator<OutputChunk> {
    return this.#chunks;
  }

  /** Discards the unread output, and returns how the command ended. */
  async wait(): Promise<Exit> {
    while (!(await this.#chunks.next()).done);
    if (this.#failure) throw this.#failure.reason;
    if (!this.#exit) throw new OutcomeUnknownError("the output was not read to the command's end; `commands.get` says how it stands");
    return this.#exit;
  }

  async *#read(): AsyncGenerator<OutputChunk, void> {
    try {
      yield* this.#readThroughCuts();
      for (const stream of ["stdout", "stderr"] as const) {
        const text = this.#decoders[stream].end();
        if (text) yield { stream, data: Buffer.alloc(0), text, offset: this.#offset };
      }
      if (this.#plan.check && this.#exit) requireSuccess(this.#exit, this.#scope);
    } catch (reason) {
      this.#failure = { reason };
      throw reason;
    } finally {
      // Closing a resumed stream does not kill the command, so kill it explicitly.
      if (typeof this.#plan.source !== "string" && this.#id && !this.#exit) await this.#scope.transport.tidy("killCommand", [this.#scope.id, this.#id]);
    }
  }

  async *#readThroughCuts(): AsyncGenerator<OutputChunk, void> {
    const { source, signal } = this.#plan;
    const { retrySeconds } = this.#scope.transport.settings;
    let backoff = new Backoff(retrySeconds);
    for (let resumed = false; ; resumed = true) {
      const [began, offset] = [now(), this.#offset];
      try {
        yield* this.#readOnce(typeof source === "string" || resumed ? this.#open(resumed) : source(), resumed);
        return;
      } catch (error) {
        if (error instanceof KilledByCut) throw new StreamCutError(error.message);
        // A stopping server ends its streams as not ready, and leaves their commands running.
        const cut = error instanceof StreamCutError || (error instanceof ServerBusyError && error.status === 0);
        if (!(resumed ? mayPass(error) : cut)) throw error;
        if (this.#offset !== offset || (cut && now() - began > HEALTHY_SECONDS)) backoff = new Backoff(retrySeconds);
        if (this.#id && (await backoff.wait(signal))) continue;
        throw new StreamCutError(`the command's output was cut, and its outcome is unknown: ${messageOf(error)}`, { cause: error });
      }
    }
  }

  #open(resumed: boolean): AsyncIterable<StreamEvent> {
    const { follow, signal } = this.#plan;
    const manner = { ...this.#scope.using(), handles: () => resumed };
    return this.#scope.transport.events("readOutput", [this.#scope.id, this.#id ?? ""], { offset: this.#offset, follow, encoding: "base64", signal }, manner);
  }

  async *#readOnce(events: AsyncIterable<StreamEvent>, resumed: boolean): AsyncGenerator<OutputChunk, void> {
    for await (const { name, data } of events) {
      if (name === "start") this.#id ??= (data as StreamStart).id;
      if (name === "stdout" || name === "stderr") {
        const { chunk, offset } = data as StreamChunk;
        const bytes = Buffer.from(chunk, "base64");
        this.#offset = offset;
        yield { stream: name, data: bytes, text: this.#decoders[name].write(bytes), offset };
      }
      if (name === "done" && !this.#plan.follow) return;
      if (name !== "exit") continue;
      const exit = data as Exit;
      if (resumed && typeof this.#plan.source !== "string" && exit.exitCode === KILLED) {
        throw new KilledByCut("the connection was cut, and the server killed the command; one from `commands.start` outlives a cut");
      }
      this.#exit = exit;
      return;
    }
  }
}

class KilledByCut extends Error {}
