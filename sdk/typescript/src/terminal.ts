import type { Exit } from "./generated/types.js";
import { fromWire, isRecord } from "./names.js";
import { SocketStream } from "./socket.js";

function parse(text: string): Record<string, unknown> {
  try {
    const message: unknown = JSON.parse(text);
    return isRecord(message) ? message : {};
  } catch {
    return {};
  }
}

/** A program on a terminal in a sandbox. Writes are keys, and reads are the screen. */
export class Terminal extends SocketStream {
  /** How the command ended. It is set once the stream has ended. */
  exit: Exit | undefined;

  resize(rows: number, cols: number): void {
    this.sendText(JSON.stringify({ resize: { rows, cols } }));
  }

  /** @internal */
  protected override onText(text: string): void {
    const { exit, error } = parse(text);
    if (exit) this.exit = fromWire(exit) as Exit;
    if (error) this.destroy(this.errorIn(error, 0));
  }

  /** @internal */
  protected override isWhole(): boolean {
    return this.exit !== undefined;
  }

  /** Ending the input does not end the command. */
  override _final(done: () => void): void {
    done();
  }
}
