// Fields are snake_case on the wire and camelCase in the SDK. The keys of a map, such as env, belong to the user and
// are not converted.
import { InvalidRequestError } from "./errors.js";
import { MAP_FIELDS } from "./generated/operations.js";

/**
 * These fields hold a key or a token. They can be read but are not enumerable, which keeps them out of logs and JSON.
 */
const SECRET_FIELDS = new Set(["cdp_url", "live_url", "proxy_url", "sign_in_url", "key", "secret"]);

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function toWire(value: unknown, field = ""): unknown {
  // JSON would turn these values into null or {}, which would silently remove a limit or an allow list.
  if (value instanceof Set || value instanceof Map || (typeof value === "number" && !Number.isFinite(value))) {
    throw new InvalidRequestError(`${field} cannot be sent as JSON; give an array, a plain object or a finite number`);
  }
  if (Array.isArray(value)) return value.map((item) => toWire(item, field));
  if (value instanceof URL) return value.href;
  if (!isRecord(value) || MAP_FIELDS.has(field)) return value;
  const given = Object.entries(value).filter(([, inner]) => inner !== undefined);
  return Object.fromEntries(given.map(([name, inner]) => [name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`), toWire(inner, name)]));
}

export function fromWire(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(fromWire);
  if (!isRecord(value)) return value;
  const fields = {};
  for (const [name, inner] of Object.entries(value)) {
    Object.defineProperty(fields, name.replace(/(?<=[a-z0-9])_([a-z])/g, (_, letter: string) => letter.toUpperCase()), {
      value: MAP_FIELDS.has(name) && isRecord(inner) ? inner : fromWire(inner),
      enumerable: !SECRET_FIELDS.has(name),
      writable: true,
      configurable: true,
    });
  }
  return fields;
}
