import { randomUUID } from "node:crypto";
import { type Content, type Upload, uploadOf } from "./content.js";
import { ServerError, StreamCutError } from "./errors.js";
import type * as api from "./generated/types.js";
import { toWire } from "./names.js";
import { type CallOptions, LONG, type Transport } from "./transport.js";

export interface BuildOptions extends CallOptions {
  /** A tar of files to copy into the template. */
  files?: Content | undefined;
  /** An image tarball to start from. */
  image?: Content | undefined;
}

export interface BuildLogOptions extends CallOptions {
  /** Called for each line of the build's log. */
  onLine?: ((line: string) => void) | undefined;
}

function formOf(spec: api.TemplateSpec, archives: Record<string, Content | undefined>): Upload {
  const boundary = randomUUID();
  const parts = [{ head: 'name="spec"\r\nContent-Type: application/json', upload: uploadOf(JSON.stringify(toWire(spec))) }];
  for (const [name, archive] of Object.entries(archives)) {
    if (archive !== undefined) parts.push({ head: `name="${name}"; filename="${name}.tar"`, upload: uploadOf(archive) });
  }
  const chunks = async function* (): AsyncGenerator<Uint8Array> {
    for (const { head, upload } of parts) {
      yield Buffer.from(`--${boundary}\r\nContent-Disposition: form-data; ${head}\r\n\r\n`);
      yield* upload.chunks();
      yield Buffer.from("\r\n");
    }
    yield Buffer.from(`--${boundary}--\r\n`);
  };
  return { type: `multipart/form-data; boundary=${boundary}`, length: undefined, chunks, repeatable: () => parts.every(({ upload }) => upload.repeatable()) };
}

/** Templates, which sandboxes are created from, and their builds. */
export class Templates {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  list(options?: CallOptions): Promise<api.Template[]> {
    return this.#transport.call("listTemplates", [], options);
  }

  get(name: string, options?: CallOptions): Promise<api.Template> {
    return this.#transport.call("getTemplate", [name], options);
  }

  delete(name: string, options?: CallOptions): Promise<void> {
    return this.#transport.delete("deleteTemplate", [name], options);
  }

  /** Starts, or joins, the work that makes a template ready. `waitForBuild` waits for it. */
  prepare(name: string, options?: CallOptions): Promise<api.Build> {
    return this.#transport.call("prepareTemplate", [name], options);
  }

  /** Returns once the build is queued. `waitForBuild` waits for it. */
  async build(spec: api.TemplateSpec, { files, image, ...options }: BuildOptions = {}): Promise<api.Build> {
    return this.#transport.call("buildTemplate", [], options, { ...LONG, upload: formOf(spec, { files, image }) });
  }

  /** Running and recent builds. */
  builds(options?: CallOptions): Promise<api.Build[]> {
    return this.#transport.call("listBuilds", [], options);
  }

  getBuild(id: string, options?: CallOptions): Promise<api.Build> {
    return this.#transport.call("getBuild", [id], options);
  }

  /** The lines that a build has logged so far. */
  async buildLog(id: string, options?: CallOptions): Promise<string[]> {
    const lines: string[] = [];
    await this.#readLog(id, false, { ...options, onLine: (line) => lines.push(line) });
    return lines;
  }

  /** Returns when a build is done. A failed build is a ServerError with the code `build_failed`. */
  async waitForBuild(id: string, options: BuildLogOptions = {}): Promise<api.Build> {
    const build = await this.#readLog(id, true, options);
    if (build?.status === "done") return build;
    if (build?.status !== "failed") throw new StreamCutError("the log ended before the build did; wait for it again");
    throw new ServerError(`building the template ${build.name} failed: ${build.error ?? "see its log"}`, { code: "build_failed" });
  }

  async #readLog(id: string, follow: boolean, { onLine, ...options }: BuildLogOptions): Promise<api.Build | undefined> {
    for await (const { name, data } of this.#transport.events("readBuildLog", [id], { ...options, follow })) {
      if (name === "log") onLine?.((data as api.BuildLine).line);
      if (name === "done") return data as api.Build;
    }
    return undefined;
  }
}
