// Node runs no disposers when a signal ends the process. While a block holds a sandbox, this module cleans up first.
import { after } from "./time.js";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
const CLEANUP_SECONDS = 10;

const cleanups = new Set<() => Promise<unknown>>();
let listening = false;
let exiting = false;

function listen(wanted = cleanups.size > 0 && !exiting): void {
  if (wanted === listening) return;
  listening = wanted;
  for (const signal of SIGNALS) {
    if (wanted) process.prependListener(signal, onSignal);
    else process.off(signal, onSignal);
  }
}

function onSignal(signal: NodeJS.Signals): void {
  // Stop listening, so that a second Ctrl-C ends the process at once, and so that a library which acts only when it is
  // the sole listener can act.
  listen(false);
  if (process.listenerCount(signal) > 0) {
    // The program handles the signal itself.
    setImmediate(() => listen());
    return;
  }
  exiting = true;
  const exit = (): void => void process.kill(process.pid, signal);
  after(CLEANUP_SECONDS, exit);
  void Promise.allSettled([...cleanups].map((cleanup) => cleanup())).then(exit);
}

/** Registers `cleanup` to run before a signal ends the process. Returns a function that unregisters it. */
export function onInterrupt(cleanup: () => Promise<unknown>): () => void {
  cleanups.add(cleanup);
  listen();
  return () => {
    cleanups.delete(cleanup);
    listen();
  };
}

/**
 * Blocks for ever once a signal is ending the process. Continuing would create new sandboxes, or exit before the
 * cleanup is done.
 */
export async function stallIfExiting(): Promise<void> {
  if (exiting) await new Promise(() => undefined);
}
