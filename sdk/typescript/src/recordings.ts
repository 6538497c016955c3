import type { Readable } from "node:stream";
import { saveTo } from "./content.js";
import type * as api from "./generated/types.js";
import type { CallOptions, Transport } from "./transport.js";

/** Recordings of what sandboxes showed and did. `record: true` in a create starts a recording. */
export class Recordings {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Lists recordings, oldest first. */
  list(options?: api.ListRecordingsQuery & CallOptions): Promise<api.Recording[]> {
    return this.#transport.call("listRecordings", [], options);
  }

  get(id: string, options?: CallOptions): Promise<api.Recording> {
    return this.#transport.call("getRecording", [id], options);
  }

  /** Ends a recording before its sandbox ends. */
  stop(id: string, options?: CallOptions): Promise<api.Recording> {
    return this.#transport.call("stopRecording", [id], options);
  }

  /** Returns a recording's moments so far, in order of time. */
  timeline(id: string, options?: CallOptions): Promise<api.Moment[]> {
    return this.#transport.call("getTimeline", [id], options);
  }

  /** The JPEG that a moment names. */
  frame(id: string, frame: number, options?: CallOptions): Promise<Buffer> {
    return this.#transport.bytes("getFrame", [id, String(frame)], options);
  }

  /** Streams a recording as a zip archive. */
  export(id: string, options?: CallOptions): Promise<Readable> {
    return this.#transport.readable("exportRecording", [id], options);
  }

  /** Saves a recording's zip archive to a local file atomically, and returns its size. */
  download(id: string, localPath: string, options?: CallOptions): Promise<number> {
    return saveTo(localPath, () => this.export(id, options));
  }

  delete(id: string, options?: CallOptions): Promise<void> {
    return this.#transport.delete("deleteRecording", [id], options);
  }
}
