// Reads uploads from local sources, and saves downloads to local files.
import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { mkdir, realpath, rename, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { InvalidRequestError } from "./errors.js";

const MOST_IN_MEMORY = 256 << 20;
const CHUNK_BYTES = 256 << 10;

/** Bytes to send. A string goes as UTF-8. Node's streams and the web's are async iterables. */
export type Content = string | Uint8Array | ArrayBuffer | Blob | AsyncIterable<Uint8Array | string>;

/** @internal */
export interface Upload {
  type?: string;
  length: number | undefined;
  chunks(): AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
  /** Whether the upload can be retried. A stream cannot be, once it has been read from. */
  repeatable(): boolean;
}

/** @internal */
export function bytesOf(value: unknown, what: string): Buffer {
  if (typeof value === "string") return Buffer.from(value);
  if (value instanceof ArrayBuffer) return Buffer.from(value);
  if (ArrayBuffer.isView(value)) return Buffer.from(value.buffer, value.byteOffset, value.byteLength);
  throw new InvalidRequestError(`${what} must be a string or bytes, and is ${value === null ? "null" : typeof value}`);
}

/** @internal */
export function uploadOf(content: Content): Upload {
  if (content instanceof Blob) {
    return { length: content.size, chunks: () => content.stream(), repeatable: () => true };
  }
  if (!(Symbol.asyncIterator in Object(content))) {
    const bytes = bytesOf(content, "the content");
    const chunks = function* (): Generator<Buffer> {
      for (let at = 0; at < bytes.length; at += CHUNK_BYTES) yield bytes.subarray(at, at + CHUNK_BYTES);
    };
    return { length: bytes.length, chunks, repeatable: () => true };
  }
  // An unhandled error of a stream that has not been read yet would end the process. Reading the stream raises that
  // error again.
  if (content instanceof Readable) content.on("error", () => undefined);
  let touched = false;
  const chunks = async function* (): AsyncGenerator<Buffer> {
    touched = true;
    for await (const chunk of content as AsyncIterable<unknown>) yield bytesOf(chunk, "each chunk of the content");
  };
  return { length: undefined, chunks, repeatable: () => !touched };
}

/** @internal */
export async function uploadOfFile(path: string): Promise<Upload> {
  const file = await stat(path);
  if (file.isDirectory()) throw new InvalidRequestError(`${path} is a folder; send its files one by one, or as an archive`);
  const open = (): Readable => createReadStream(path, { highWaterMark: CHUNK_BYTES });
  // Pipes, and the files of /proc, do not know their size.
  if (!file.isFile() || file.size === 0) return uploadOf({ [Symbol.asyncIterator]: () => open()[Symbol.asyncIterator]() });
  const chunks = async function* (): AsyncGenerator<Buffer> {
    let left = file.size;
    let last: Buffer | undefined;
    // Hold each chunk back until the next arrives, so that the server never gets a complete body for a file that has
    // grown.
    for await (const chunk of open() as AsyncIterable<Buffer>) {
      if ((left -= chunk.length) < 0) break;
      if (last) yield last;
      last = chunk;
    }
    if (left !== 0 || !last) throw new InvalidRequestError(`${path} changed size while it was read; send it when it is complete`);
    yield last;
  };
  return { length: file.size, chunks, repeatable: () => true };
}

/** @internal */
export async function collect(chunks: AsyncIterable<Buffer>, limit = MOST_IN_MEMORY): Promise<Buffer> {
  const held: Buffer[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    if ((size += chunk.length) > limit) {
      throw new InvalidRequestError(`the answer is over ${limit >> 20} MiB, too much to hold; stream it, or save it to a file`, { code: "too_large" });
    }
    held.push(chunk);
  }
  return Buffer.concat(held);
}

/**
 * Writes a local file atomically, creates its parent folders, and returns its size.
 * @internal
 */
export async function saveTo(localPath: string, open: () => Promise<Readable>): Promise<number> {
  const path = await realpath(localPath).catch(() => localPath);
  const old = await stat(path).catch(() => undefined);
  if (!localPath || localPath.endsWith("/") || (old && !old.isFile())) {
    throw new InvalidRequestError(`${JSON.stringify(localPath)} is not a file; give the path of the file to write`);
  }
  await mkdir(dirname(path), { recursive: true });
  const partial = join(dirname(path), `.cubby-${randomUUID()}.part`);
  try {
    const source = await open();
    const file = createWriteStream(partial, { flags: "wx", mode: old ? old.mode & 0o777 : 0o666 });
    // A failed pipeline may return while the file is still being created.
    const closed = new Promise<void>((resolve) => file.once("close", resolve));
    await pipeline(source, file).finally(() => closed);
    await rename(partial, path);
    return file.bytesWritten;
  } catch (error) {
    await rm(partial, { force: true });
    throw error;
  }
}
