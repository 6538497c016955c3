import type { Readable } from "node:stream";
import { saveTo } from "./content.js";
import { ConflictError } from "./errors.js";
import type { DownloadInfo } from "./generated/types.js";
import { mask, messageOf } from "./refusal.js";
import type { Scope } from "./scope.js";
import { unlessAborted } from "./time.js";
import { type CallOptions, LONG } from "./transport.js";

/** A download's id, a name, or Playwright's Download. A name selects the newest download of that name. */
export type DownloadRef = string | { path(): Promise<string | null> };

async function idOf(download: DownloadRef, options: CallOptions | undefined): Promise<string> {
  if (typeof download === "string") return download;
  // Playwright gives a local path that does not exist. The path's last part is the browser's id for the download.
  const path = download.path().catch((error: unknown) => {
    throw new ConflictError(`the download did not finish (${mask(messageOf(error))}); start it again`, { code: "page_failed" });
  });
  return (await unlessAborted(path, options?.signal))?.split(/[\\/]/).at(-1) ?? "";
}

/** The downloads of a sandbox's resident browser. Reading a download waits for it to finish. */
export class Downloads {
  readonly #scope: Scope;

  /** @internal */
  constructor(scope: Scope) {
    this.#scope = scope;
  }

  /** Lists the downloads, oldest first. */
  list(options?: CallOptions): Promise<DownloadInfo[]> {
    return this.#scope.transport.call("listDownloads", [this.#scope.id], options, this.#scope.using());
  }

  /** Returns a download of up to 256 MiB. */
  async read(download: DownloadRef, options?: CallOptions): Promise<Buffer> {
    return this.#scope.transport.bytes("readDownload", [this.#scope.id, await idOf(download, options)], options, LONG);
  }

  async stream(download: DownloadRef, options?: CallOptions): Promise<Readable> {
    return this.#scope.transport.readable("readDownload", [this.#scope.id, await idOf(download, options)], options, LONG);
  }

  /** Saves a download to a local file atomically, and returns its size. Playwright's own `saveAs` cannot reach it. */
  save(download: DownloadRef, localPath: string, options?: CallOptions): Promise<number> {
    return saveTo(localPath, () => this.stream(download, options));
  }
}
