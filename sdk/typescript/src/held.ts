// Tells a program that one of its browser calls waits for a person.
import { messageOf } from "./refusal.js";
import type { Scope } from "./scope.js";
import type { HeldWriteListener } from "./settings.js";
import { sleep } from "./time.js";

const POLL_SECONDS = 1;

/** Settles as `call` does. Meanwhile, it passes each held request to the client's `onHeldWrite`, once. */
export async function reportingHeld<T>(scope: Scope, call: Promise<T>): Promise<T> {
  const report = scope.transport.settings.onHeldWrite;
  if (!report) return call;
  const ended = new AbortController();
  // The loop ends only by the signal's rejection.
  poll(scope, report, ended.signal).catch(() => undefined);
  try {
    return await call;
  } finally {
    ended.abort();
  }
}

async function poll(scope: Scope, report: HeldWriteListener, signal: AbortSignal): Promise<never> {
  const reported = new Set<string>();
  for (;;) {
    await sleep(POLL_SECONDS, signal);
    // The browser call itself reports a server or a sandbox that has gone.
    const held = await scope.transport.call("listSandboxApprovals", [scope.id], { signal }).catch(() => []);
    for (const approval of held.filter(({ id }) => !reported.has(id))) {
      signal.throwIfAborted();
      reported.add(approval.id);
      try {
        await report(approval);
      } catch (error) {
        // Failing the call would hide the outcome of a write that can still be approved.
        process.emitWarning(`onHeldWrite failed: ${messageOf(error)}`);
      }
    }
  }
}
