import { call, get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, duration, when } from "../lib/format.js";
import { heading, poll, sieve } from "../lib/page.js";
import { badge, button, command, confirmThen, notice, table } from "../lib/parts.js";

export const deleteRecording = (id) => confirmThen("Delete this recording?", "Its frames and its timeline go for good.", "Delete", () => call("DELETE", path`/v1/recordings/${id}`));

const COLUMNS = [
  ["Recording", (each) => [h("a.id", { href: path`/console/recordings/${each.id}` }, each.id), h("p.muted", each.profile ? `Profile ${each.profile}` : `Template ${each.template}`)]],
  ["Began", (each) => when(each.started_at)],
  ["Length", (each) => h("div.row", each.ended_at ? duration(new Date(each.ended_at) - new Date(each.started_at)) : badge("recording"), each.truncated && badge("truncated"))],
  ["Size", (each) => bytes(each.size_bytes)],
  ["Expires", (each) => when(each.expires_at, "")],
  ["", (each) => button("Delete", () => deleteRecording(each.id), { kind: "quiet", picture: "trash", bare: true, about: each.id })],
];

export const recordingsTable = (recordings) => table("Recordings", COLUMNS, recordings, (each) => each.id);

export function recordingsPage(root, signal) {
  const list = h("div.stack");
  const filter = sieve("Filter recordings", () => redraw());
  const view = (recordings) =>
    recordings.length === 0
      ? notice("film", "No recordings", "Nothing is recorded unless you ask. Press Record on a sandbox, or run:", command("cubby run task.py --record"))
      : filter.show(recordings.toReversed(), (each) => [each.id, each.sandbox_id, each.template, each.profile], recordingsTable);
  root.append(heading("Recordings", "What sandboxes showed and did, kept after they have gone.", filter.input), list);
  const redraw = poll(list, signal, () => get("/v1/recordings", signal), view, { every: 5000 });
}
