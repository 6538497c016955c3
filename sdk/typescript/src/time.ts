import { setTimeout as delay } from "node:timers/promises";

/** The longest delay that Node supports. A longer timer fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Calls `action` after the given time, which may be infinite. Returns a function that cancels the call. */
export function after(seconds: number, action: () => void): () => void {
  const timer = seconds * 1000 <= LONGEST_TIMER_MS ? setTimeout(action, seconds * 1000) : undefined;
  return () => clearTimeout(timer);
}

export async function sleep(seconds: number, signal: AbortSignal | undefined): Promise<void> {
  await delay(Math.min(seconds * 1000, LONGEST_TIMER_MS), undefined, { signal }).catch(() => signal?.throwIfAborted());
}

export function now(): number {
  return performance.now() / 1000;
}

/** Settles as `work` does, or rejects with the signal's reason as soon as the signal aborts. */
export async function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  let stop = (): void => undefined;
  const aborted = new Promise<never>((_, reject) => (stop = () => reject(signal?.reason as Error)));
  if (signal?.aborted) stop();
  signal?.addEventListener("abort", stop);
  try {
    return await Promise.race([work, aborted]);
  } finally {
    signal?.removeEventListener("abort", stop);
  }
}

/** Paces the retries of one operation. The retry window starts at the first failure. */
export class Backoff {
  #deadline: number | undefined;
  #pause = 0.05;

  constructor(private readonly windowSeconds: number) {}

  /** Waits for the next attempt, or returns false if there is no time for one. */
  async wait(signal: AbortSignal | undefined, atLeast = 0): Promise<boolean> {
    this.#deadline ??= now() + this.windowSeconds;
    // The jitter stops callers that failed together from retrying together.
    const pause = atLeast + this.#pause * (0.5 + Math.random() / 2);
    if (now() + pause > this.#deadline) return false;
    this.#pause = Math.min(2 * this.#pause, 2);
    await sleep(pause, signal);
    return true;
  }
}
