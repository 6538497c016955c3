// Turns the server's description of a failure into one of the SDK's errors.
import * as errors from "./errors.js";
import { isRecord } from "./names.js";
import type { Endpoint } from "./settings.js";

/** An error in a stream has only a code, so its status is looked up. */
const STATUSES: Readonly<Record<string, number>> = {
  invalid_request: 400,
  too_large: 413,
  unauthorized: 401,
  forbidden: 403,
  conflict: 409,
  quota_exceeded: 429,
  host_busy: 429,
  guest_busy: 429,
  not_ready: 503,
};

interface Refusal {
  message: string;
  code: string;
  /** The HTTP status, or 0 for an error in a stream. */
  status: number;
  retryAfterSeconds?: number | undefined;
  /** The path of the operation, as in the OpenAPI document. */
  route: string;
}

function kindOf({ code, status, route }: Refusal): typeof errors.CubbyError {
  if (code === "sandbox_ended" || (code === "not_found" && route.startsWith("/v1/sandboxes/"))) return errors.SandboxGoneError;
  if (code === "login_required") return errors.LoginRequiredError;
  if (code === "outcome_unknown") return errors.OutcomeUnknownError;
  if (code.endsWith("not_found")) return errors.NotFoundError;
  const kind = status || (STATUSES[code] ?? 500);
  if (kind === 401 || kind === 403) return errors.AuthenticationError;
  if (kind === 429 || kind === 503) return errors.ServerBusyError;
  if (kind === 409) return errors.ConflictError;
  return kind >= 400 && kind < 500 ? errors.InvalidRequestError : errors.ServerError;
}

/** The error that a reply's body, or a stream's last message, stands for. */
export function errorIn(body: unknown, { url, key }: Endpoint, about: Omit<Refusal, "message" | "code">): errors.CubbyError {
  if (!isRecord(body) || typeof body.error !== "string" || typeof body.code !== "string") return foreignError(url, about.status, about.retryAfterSeconds);
  const refusal = { ...about, message: mask(body.error, key), code: body.code };
  const Kind = kindOf(refusal);
  let { message } = refusal;
  if (Kind === errors.SandboxGoneError) message += "; create another sandbox, with a longer ttlSeconds if this one expired";
  if (Kind === errors.ServerBusyError) message += "; try again later, or give the client a longer retrySeconds";
  if (refusal.code === "unauthorized") message += "; check CUBBY_API_KEY, or the client's apiKey";
  const cause = typeof body.cause === "string" ? body.cause : undefined;
  const fieldValue = typeof body.field_value === "string" ? body.field_value : undefined;
  return new Kind(message, { ...refusal, cause, fieldValue });
}

/** The error for an answer that came from a proxy or another program, and not from Cubby. */
export function foreignError(url: string, status: number, retryAfterSeconds?: number): errors.CubbyError {
  const said = `${url} answered ${status}`;
  if (status === 429) return new errors.ServerBusyError(`${said}; try again later`, { status, code: "host_busy", retryAfterSeconds });
  if (status >= 502 && status <= 504) return new errors.ServerUnreachableError(`${said}; check that Cubby is running behind that proxy`, { status });
  const advice = status >= 300 && status < 400 ? "redirects are not followed, so give the URL that it leads to" : "check that it is a Cubby server";
  return new errors.ServerError(`${said}, and not as Cubby would; ${advice}`, { status, code: "unexpected_reply" });
}

export function unreachable(url: string, cause: Error): errors.CubbyError {
  const advice = /certificate/.test(cause.message) ? "CUBBY_API_CA names the roots to trust" : "check that `cubby serve` is running, and CUBBY_API";
  return new errors.ServerUnreachableError(`no answer from the server at ${url} (${messageOf(cause)}); ${advice}`, { cause });
}

export function cut(url: string, why: string): errors.CubbyError {
  return new errors.StreamCutError(`the connection to ${url} was cut (${why}); check the server, and try again`);
}

/** Takes tokens and the key out of text that came from elsewhere. Masking a very short key would only garble ordinary words. */
export function mask(text: string, key = ""): string {
  return (key.length >= 8 ? text.replaceAll(key, "[API key]") : text).replace(/([?&]token=)[^\s&"']+/g, "$1[hidden]");
}

export function messageOf(error: unknown): string {
  // A host with several addresses fails with an error for each, and no message.
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}
