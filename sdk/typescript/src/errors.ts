import type { Exit } from "./generated/types.js";

export interface ErrorDetails {
  code?: string | undefined;
  status?: number | undefined;
  retryAfterSeconds?: number | undefined;
  fieldValue?: string | undefined;
  cause?: unknown;
}

/** The base class of Cubby's errors. An aborted call rejects with its signal's reason instead. */
export class CubbyError extends Error {
  /** @internal */
  static readonly defaultCode: string = "internal";
  /** A stable name for the kind of failure. A newer server may send new ones. */
  readonly code: string;
  /** The HTTP status, or 0 if the failure was not an HTTP reply. */
  readonly status: number;

  constructor(message: string, details: ErrorDetails = {}) {
    super(message, details.cause === undefined ? {} : { cause: details.cause });
    Object.defineProperty(this, "name", { value: new.target.name, configurable: true, writable: true });
    this.code = details.code ?? new.target.defaultCode;
    this.status = details.status ?? 0;
  }
}

/** No server answered. */
export class ServerUnreachableError extends CubbyError {
  /** @internal */
  static override readonly defaultCode = "server_unreachable";
}

/** The key is missing, wrong or revoked, or the call needs an admin key. */
export class AuthenticationError extends CubbyError {
  /** @internal */
  static override readonly defaultCode = "unauthorized";
}

/** The sandbox was destroyed, expired, failed or never existed. */
export class SandboxGoneError extends CubbyError {}

/** A stream or a download stopped before its end, and could not be resumed. */
export class StreamCutError extends CubbyError {
  /** @internal */
  static override readonly defaultCode = "stream_cut";
}

/** A quota is used up, or the server has no room or is starting. */
export class ServerBusyError extends CubbyError {
  /** How long the server asked the caller to wait, if it did. */
  readonly retryAfterSeconds: number | undefined;

  constructor(message: string, details: ErrorDetails = {}) {
    super(message, details);
    this.retryAfterSeconds = details.retryAfterSeconds;
  }
}

/** A profile is logged out, and its login could not be renewed. `profiles.screenshot` may show why. */
export class LoginRequiredError extends CubbyError {
  /** A stable name for the reason, such as `wrong_credentials`. It has the same values as a profile's `cause`. */
  declare readonly cause?: string;
}

/**
 * A batch's task lost its login, so its work cannot be trusted. If the check itself failed, `code` is
 * `login_check_failed`, and `cause` is the check's error.
 */
export class LoggedOutError extends CubbyError {
  /** @internal */
  static override readonly defaultCode = "logged_out";
}

/** Something other than a sandbox does not exist. The code says what. */
export class NotFoundError extends CubbyError {}

/** An argument or a setting is wrong. Nothing was done. */
export class InvalidRequestError extends CubbyError {
  /** @internal */
  static override readonly defaultCode = "invalid_request";
}

/** The call is not possible in the current state, as with a command in a paused sandbox. */
export class ConflictError extends CubbyError {
  /** With the code `field_mismatch`: what the field shows, unless it is a password field. */
  declare readonly fieldValue: string | undefined;

  constructor(message: string, details: ErrorDetails = {}) {
    super(message, details);
    // Not enumerable, or an uncaught error would print what was typed.
    Object.defineProperty(this, "fieldValue", { value: details.fieldValue });
  }
}

/** The call may have taken effect, and its reply is lost. It was not run again. */
export class OutcomeUnknownError extends CubbyError {
  /** @internal */
  static override readonly defaultCode = "outcome_unknown";
}

/** The server received the call, and did not answer in time. */
export class RequestTimeoutError extends CubbyError {
  /** @internal */
  static override readonly defaultCode = "request_timeout";
}

/** Any other failure of the server, a guest or a build. */
export class ServerError extends CubbyError {}

/** With `check`: a command exited with a non-zero code, timed out, or reached its profile's login page. */
export class CommandFailedError extends CubbyError {
  /** @internal */
  static override readonly defaultCode = "command_failed";
  /** The command's result. It includes the output, unless the output was streamed. */
  declare readonly result: Exit & { readonly stdout?: Buffer; readonly stderr?: Buffer };

  constructor(message: string, result: CommandFailedError["result"]) {
    super(message);
    // Not enumerable, or an uncaught error would print all of the output.
    Object.defineProperty(this, "result", { value: result });
  }
}
