import type { Readable } from "node:stream";
import { type Content, saveTo, type Upload, uploadOf, uploadOfFile } from "./content.js";
import { InvalidRequestError, NotFoundError } from "./errors.js";
import type { DeleteFileQuery, FileInfo, WrittenFile } from "./generated/types.js";
import type { Scope } from "./scope.js";
import type { CallOptions } from "./transport.js";

export interface WriteOptions extends CallOptions {
  /** The file's permissions, such as 0o755. Default: those of the old file, or 0o644. */
  mode?: number | undefined;
}

/** A sandbox's files. A relative path is under /workspace. */
export class Files {
  readonly #scope: Scope;

  /** @internal */
  constructor(scope: Scope) {
    this.#scope = scope;
  }

  /** Returns a file of up to 256 MiB. */
  read(path: string, options?: CallOptions): Promise<Buffer> {
    return this.#scope.transport.bytes("readFile", [this.#scope.id], { ...options, path }, this.#scope.using());
  }

  /** Returns a file as UTF-8, or as UTF-16 if it starts with that byte order mark. The mark is dropped. */
  async readText(path: string, options?: CallOptions): Promise<string> {
    const bytes = await this.read(path, options);
    const mark = bytes.toString("hex", 0, 2);
    return new TextDecoder({ fffe: "utf-16le", feff: "utf-16be" }[mark] ?? "utf-8").decode(bytes);
  }

  /** Streams a file of any size. A transfer that stops early fails with a StreamCutError. */
  stream(path: string, options?: CallOptions): Promise<Readable> {
    return this.#scope.transport.readable("readFile", [this.#scope.id], { ...options, path }, this.#scope.using());
  }

  /** Copies a file to this machine atomically, and returns its size. */
  download(path: string, localPath: string, options?: CallOptions): Promise<number> {
    return saveTo(localPath, () => this.stream(path, options));
  }

  /** Replaces a file atomically, and creates its parent folders. */
  async write(path: string, content: Content, options: WriteOptions = {}): Promise<WrittenFile> {
    return this.#put(path, uploadOf(content), options);
  }

  /** Like `write`, with the content of a file on this machine. */
  async upload(localPath: string, path: string, options: WriteOptions = {}): Promise<WrittenFile> {
    return this.#put(path, await uploadOfFile(localPath), options);
  }

  /** Describes a file, a folder, or a link itself. */
  stat(path: string, options?: CallOptions): Promise<FileInfo> {
    return this.#scope.transport.call("statFile", [this.#scope.id], { ...options, path }, this.#scope.using());
  }

  async exists(path: string, options?: CallOptions): Promise<boolean> {
    try {
      await this.stat(path, options);
      return true;
    } catch (error) {
      if (error instanceof NotFoundError) return false;
      throw error;
    }
  }

  /** Lists a folder's entries, sorted by name. */
  async list(path = ".", options?: CallOptions): Promise<FileInfo[]> {
    return (await this.#scope.transport.call("listDir", [this.#scope.id], { ...options, path }, this.#scope.using())).entries;
  }

  /** Makes a folder and its parents. */
  mkdir(path: string, options?: CallOptions): Promise<FileInfo> {
    return this.#scope.transport.call("makeDir", [this.#scope.id], { ...options, path }, this.#scope.using());
  }

  async delete(path: string, options?: Omit<DeleteFileQuery, "path"> & CallOptions): Promise<void> {
    if (!path) throw new InvalidRequestError("the path to delete is empty");
    await this.#scope.transport.delete("deleteFile", [this.#scope.id], { ...options, path }, this.#scope.using());
  }

  #put(path: string, upload: Upload, { mode, ...options }: WriteOptions): Promise<WrittenFile> {
    return this.#scope.transport.call("writeFile", [this.#scope.id], { ...options, path, mode: mode?.toString(8) }, { ...this.#scope.using(), upload });
  }
}
