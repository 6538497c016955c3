import type { Readable } from "node:stream";
import { saveTo } from "./content.js";
import type * as api from "./generated/types.js";
import { type CallOptions, LONG, type Transport } from "./transport.js";

/** Disks that outlive sandboxes. */
export class Volumes {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  create(name: string, options?: Omit<api.VolumeRequest, "name"> & CallOptions): Promise<api.Volume> {
    return this.#transport.call("createVolume", [], { ...options, name }, LONG);
  }

  list(options?: CallOptions): Promise<api.Volume[]> {
    return this.#transport.call("listVolumes", [], options);
  }

  get(name: string, options?: CallOptions): Promise<api.Volume> {
    return this.#transport.call("getVolume", [name], options);
  }

  /** Changes the given fields. A volume can grow while it is attached. */
  update(name: string, change: api.VolumeChange & CallOptions): Promise<api.Volume> {
    return this.#transport.call("changeVolume", [name], change, LONG);
  }

  /** Copies a volume as it is at one instant, even while it is attached. */
  clone(name: string, newName: string, options?: Omit<api.VolumeCloneRequest, "name"> & CallOptions): Promise<api.Volume> {
    return this.#transport.call("cloneVolume", [name], { ...options, name: newName }, LONG);
  }

  /** Empties a volume that is not attached to any sandbox. */
  reset(name: string, options?: CallOptions): Promise<api.Volume> {
    return this.#transport.call("resetVolume", [name], options, LONG);
  }

  /** Streams a volume's files as a tar archive. */
  export(name: string, options?: CallOptions): Promise<Readable> {
    return this.#transport.readable("exportVolume", [name], options, LONG);
  }

  /** Saves a volume's tar archive to a local file atomically, and returns its size. */
  download(name: string, localPath: string, options?: CallOptions): Promise<number> {
    return saveTo(localPath, () => this.export(name, options));
  }

  delete(name: string, options?: CallOptions): Promise<void> {
    return this.#transport.delete("deleteVolume", [name], options);
  }
}
