// Refuses the mistakes in write rules that would loosen them without an error.
import { InvalidRequestError } from "./errors.js";
import { isRecord } from "./names.js";

/** Checks the rules that a call's input has, if any. */
export function checkRules({ writes, remember }: { writes?: unknown; remember?: unknown }): void {
  if (writes !== undefined) checkPart(writes, "writes");
  if (remember !== undefined) checkPart(remember, "remember");
  if (isRecord(writes) && Object.keys(writes).length === 0) {
    throw new InvalidRequestError("writes is empty; give it a default or a list, or leave it out");
  }
}

/**
 * JSON drops undefined and functions, turns NaN into null, and turns a Map or URLSearchParams into {}. The server takes
 * a null for a part that was left out. So a `max` of undefined would be no limit.
 */
function checkPart(value: unknown, place: string, inFields = false): void {
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) checkPart(item, `${place}[${index}]`, inFields);
  } else if (isPlainObject(value)) {
    for (const [name, item] of Object.entries(value)) checkPart(item, `${place}.${name}`, inFields || place.endsWith(".fields"));
  } else if (!isScalar(value) && !(inFields && value === null)) {
    throw new InvalidRequestError(`${place} is not a string, a finite number, a boolean, an array or a plain object; give it one, or leave it out`);
  }
}

function isPlainObject(value: unknown): value is Record<string, unknown> {
  // Unlike a comparison of prototypes, this also holds for an object from another realm, as under Jest.
  return Object.prototype.toString.call(value) === "[object Object]";
}

function isScalar(value: unknown): boolean {
  return typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);
}
