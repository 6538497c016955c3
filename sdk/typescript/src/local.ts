// Finds the server of this user's data folder, as the CLI does.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";

export interface LocalServer {
  url: string;
  /** The path of the server's certificate, if the server uses TLS. */
  certFile: string | undefined;
  savedKey: string | undefined;
}

function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function baseFolder(variable: string, inHome: string): string {
  const given = process.env[variable] ?? "";
  return isAbsolute(given) ? given : join(homedir(), inHome);
}

/**
 * A server's announcement survives a crash, and any program may then take its port. So the announcement is valid only
 * while its process holds the write lock on byte 1 of the lock file. Node cannot test a lock, but /proc shows it.
 */
function holdsLock(pid: number, lockFile: string): boolean {
  const descriptor = readdirSync(`/proc/${pid}/fd`)
    .map(Number)
    .sort((a, b) => a - b)
    .find((fd) => orNothing(() => readlinkSync(`/proc/${pid}/fd/${fd}`)) === lockFile);
  return descriptor !== undefined && /^lock:.* WRITE .* [01] 1$/m.test(readFileSync(`/proc/${pid}/fdinfo/${descriptor}`, "utf8"));
}

export function findLocalServer(): LocalServer | undefined {
  return orNothing(() => {
    const folder = realpathSync(process.env.CUBBY_DATA_DIR || join(baseFolder("XDG_DATA_HOME", ".local/share"), "cubby"));
    const announced = JSON.parse(readFileSync(join(folder, "server.json"), "utf8")) as { url: string; pid: number; cert_file?: string };
    if (!Number.isInteger(announced.pid) || !holdsLock(announced.pid, join(folder, "server.lock"))) return undefined;
    const keyFile = join(baseFolder("XDG_CONFIG_HOME", ".config"), "cubby/api-keys", createHash("sha256").update(folder).digest("hex").slice(0, 24));
    return { url: announced.url.replace(/\/+$/, ""), certFile: announced.cert_file, savedKey: orNothing(() => readFileSync(keyFile, "utf8").trim()) };
  });
}
