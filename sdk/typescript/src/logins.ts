// Checks a sandbox's login when a batch's task ends.
import { LoggedOutError } from "./errors.js";
import { messageOf } from "./refusal.js";
import type { Sandbox } from "./sandbox.js";
import type { CallOptions } from "./transport.js";

/**
 * Checks a sandbox's login, and returns why the work done in it cannot be trusted, if there is a reason.
 * @internal
 */
export async function loginProblem(sandbox: Sandbox, options: CallOptions): Promise<LoggedOutError | undefined> {
  if (!sandbox.info.profile) return undefined;
  try {
    const { loggedOut, login } = await sandbox.checkLogin(options);
    if (!loggedOut && login !== "required") return undefined;
    const advice = login === "required" ? "log the profile in again" : "run it again";
    return new LoggedOutError(`the task lost its login, so do not trust its work; ${advice}`);
  } catch (cause) {
    const message = `the login could not be checked after the task, so do not trust its work: ${messageOf(cause)}`;
    return new LoggedOutError(message, { code: "login_check_failed", cause });
  }
}
