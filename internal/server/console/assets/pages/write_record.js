// Keeps a copy of a sandbox's record of writes, and reads only the entries that are new or may have changed.
import { get, path, serverNow } from "../lib/api.js";

const PAGE_SIZE = 5000;
// One refresh rereads at most this many stretches of the record, of this many entries each.
const REREADS = 4;
const REREAD_SIZE = 100;
// A request is held for an hour at most. This leaves another hour for the site's response.
const SETTLED_AFTER = 2 * 3600_000;
// The reason that the server gives an entry until its request has been decided.
const HELD_REASON = "it was held for approval, and nobody has approved it";

export const isHeld = (write) => write.reason === HELD_REASON;

/** Reports whether the server may still replace an entry. */
function mayChange(write) {
  if (write.omitted) return true;
  const awaitsStatus = write.allowed && write.status === 0 && write.method !== "TCP";
  return (isHeld(write) || awaitsStatus) && serverNow() - new Date(write.time) < SETTLED_AFTER;
}

export class WriteRecord {
  /** The entries by their numbers, oldest first. */
  entries = new Map();
  /** The numbers of the entries that may change. The one that was read longest ago comes first. */
  unsettled = new Set();
  last = 0;

  constructor(sandboxID, signal) {
    Object.assign(this, { route: path`/v1/sandboxes/${sandboxID}/writes`, signal });
  }

  async read(after, limit) {
    const writes = await get(`${this.route}?after=${after}&limit=${limit}`, this.signal);
    for (const write of writes) {
      this.entries.set(write.number, write);
      this.last = Math.max(this.last, write.number);
      this.unsettled.delete(write.number);
      if (mayChange(write)) this.unsettled.add(write.number);
    }
    return writes;
  }

  async rereadUnsettled() {
    let due = [...this.unsettled];
    for (let reads = 0; reads < REREADS && due.length > 0; reads++) {
      const after = due[0] - 1;
      await this.read(after, REREAD_SIZE);
      due = due.filter((number) => number <= after || number > after + REREAD_SIZE);
    }
  }

  /** Brings the copy up to date, and returns its entries, newest first. */
  async refresh() {
    await this.rereadUnsettled();
    let page;
    do page = await this.read(this.last, PAGE_SIZE);
    while (page.length === PAGE_SIZE);
    return [...this.entries.values()].reverse();
  }
}
