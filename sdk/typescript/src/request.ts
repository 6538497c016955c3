// Builds the HTTP request for a call.
import { randomUUID } from "node:crypto";
import type { Upload } from "./content.js";
import { InvalidRequestError } from "./errors.js";
import type { Outgoing } from "./exchange.js";
import { ROUTES } from "./generated/operations.js";
import { toWire } from "./names.js";
import { checkRules } from "./rules.js";

export const KEY_HEADER = "idempotency-key";

function escapeSegment(name: unknown): string {
  // These would name the parent: killing the command ".." must not delete its sandbox.
  if (typeof name !== "string" || ["", ".", ".."].includes(name) || /\p{Surrogate}/u.test(name)) {
    throw new InvalidRequestError(`${typeof name === "string" ? JSON.stringify(name) : typeof name} is not a valid id or name`);
  }
  return encodeURIComponent(name);
}

/**
 * `names` fill the route's path, in order. A field that the route does not have is still sent, so that the server's
 * error can name it.
 */
export function layOut(operation: keyof typeof ROUTES, names: readonly string[], input: object, upload?: Upload): Omit<Outgoing, "waitSeconds" | "signal"> {
  checkRules(input);
  const route = ROUTES[operation];
  const unused = [...names];
  const path = route.path.replace(/\{\w+\}/g, () => escapeSegment(unused.shift()));
  const query = new URLSearchParams();
  const fields: [string, unknown][] = [];
  for (const [name, value] of Object.entries(toWire(input) as Record<string, string | number | boolean>)) {
    if (route.json && !(route.query as readonly string[]).includes(name)) fields.push([name, value]);
    else query.set(name, String(value));
  }
  const headers: Record<string, string> = {};
  if (route.json) headers["content-type"] = "application/json";
  if (upload) headers["content-type"] = upload.type ?? "application/octet-stream";
  if (route.method === "POST") headers[KEY_HEADER] = randomUUID();
  const body = route.json ? Buffer.from(JSON.stringify(Object.fromEntries(fields))) : upload;
  return { method: route.method, path: query.size > 0 ? `${path}?${query.toString()}` : path, headers, body };
}
