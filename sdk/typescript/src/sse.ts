// Reads server-sent events.
import { ServerError } from "./errors.js";

const MOST_EVENT_BYTES = 16 << 20;
const NEWLINE = 0x0a;

export interface ServerEvent {
  name: string;
  data: string;
}

/** Yields each complete event. An event that is cut short by the end of the input is dropped. */
export async function* parseEvents(chunks: AsyncIterable<Buffer>, limit = MOST_EVENT_BYTES): AsyncGenerator<ServerEvent, void> {
  let pieces: Buffer[] = [];
  let size = 0;
  let name = "";
  let data: string[] = [];
  for await (const chunk of chunks) {
    for (let start = 0; start < chunk.length; ) {
      const newline = chunk.indexOf(NEWLINE, start);
      const end = newline < 0 ? chunk.length : newline + 1;
      if ((size += end - start) > limit) throw new ServerError("the server sent an event that is too large", { code: "unexpected_reply" });
      pieces.push(chunk.subarray(start, end));
      start = end;
      if (newline < 0) break;
      const line = Buffer.concat(pieces).toString().replace(/\r?\n$/, "");
      pieces = [];
      if (line === "") {
        if (name || data.length > 0) yield { name, data: data.join("\n") };
        [size, name, data] = [0, "", []];
        continue;
      }
      const [, field, value = ""] = /^([^:]*):? ?(.*)$/s.exec(line) ?? [];
      if (field === "event") name = value;
      if (field === "data") data.push(value);
    }
  }
}
