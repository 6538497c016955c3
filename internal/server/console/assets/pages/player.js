// Plays one recording: its frames and its other moments, on one timeline.
import { get, path, withProof } from "../lib/api.js";
import { h, keep } from "../lib/dom.js";
import { bytes, clock, foreign, sentence, when, words } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { crumb, failure, go, heading, poll } from "../lib/page.js";
import { badge, button, notice } from "../lib/parts.js";
import { deleteRecording } from "./recordings.js";
import { sandboxLink } from "./sandbox_actions.js";

const KINDS = {
  navigation: "Pages",
  command: "Commands",
  console_error: "Errors",
  download: "Downloads",
  blocked: "Blocked",
  write: "Writes",
  refused_write: "Refused writes",
  event: "Events",
};
const TONES = {
  navigation: "good",
  download: "warn",
  write: "warn",
  console_error: "bad",
  blocked: "bad",
  refused_write: "bad",
};
const LABELS = { navigation: "Page", console_error: "Error" };
// A period in which nothing happened is shortened to this length.
const LONGEST_WAIT = 1500;
const TICK = 50;
const ROWS = 400;

const kindOf = (moment) => (moment.type === "exit" ? "command" : moment.type);
const toneOf = (moment) => (moment.exit_code ? "bad" : (TONES[moment.type] ?? "plain"));
const labelOf = (moment) => (moment.type === "exit" ? `Exit ${moment.exit_code}` : (LABELS[moment.type] ?? words(moment.event ?? moment.type)));

function textOf(moment) {
  if (moment.type === "event") return sentence(moment.text);
  if (["write", "refused_write"].includes(moment.type)) return `${moment.url ?? ""}\n${moment.text}`;
  return moment.text ?? moment.url;
}

class Player {
  hidden = new Set();
  // The browser keeps showing the old image until the next has loaded.
  picture = keep(h("img", { alt: "The page at this time" }));
  slider = keep(h("input", { type: "range", min: 0, step: "any", "aria-label": "Time", oninput: () => this.seek(this.slider.valueAsNumber), onkeydown: (event) => this.step(event) }));

  constructor(id, signal, redraw) {
    Object.assign(this, { route: path`/v1/recordings/${id}`, signal, redraw });
    signal.addEventListener("abort", () => clearInterval(this.timer));
  }

  async load() {
    if (this.recording?.ended_at) return this;
    const recording = await get(this.route, this.signal);
    const start = new Date(recording.started_at);
    const moments = (await get(`${this.route}/timeline`, this.signal)).map((moment, key) => ({ ...moment, key, at: Math.max(0, new Date(moment.time) - start) }));
    this.length = Math.max(moments.at(-1)?.at ?? 0, recording.ended_at ? new Date(recording.ended_at) - start : 0, 1);
    this.at ??= moments.find((moment) => moment.frame)?.at ?? 0;
    return Object.assign(this, { recording, moments });
  }

  seek(at) {
    this.at = Math.max(0, Math.min(at, this.length));
    if (this.at >= this.length) this.pause();
    this.redraw();
    const [list, row] = [document.querySelector(".moments"), document.querySelector(".moments [aria-current=true]")];
    if (row && (row.offsetTop < list.scrollTop || row.offsetTop + row.offsetHeight > list.scrollTop + list.clientHeight)) list.scrollTop = row.offsetTop - list.clientHeight / 2;
  }

  // The arrow keys go from one moment to the next.
  step(event) {
    const later = { ArrowRight: true, ArrowUp: true, ArrowLeft: false, ArrowDown: false }[event.key];
    if (later === undefined) return;
    event.preventDefault();
    this.seek(later ? (this.moments.find((moment) => moment.at > this.at)?.at ?? this.length) : (this.moments.findLast((moment) => moment.at < this.at)?.at ?? 0));
  }

  pause() {
    this.timer = void clearInterval(this.timer);
  }

  toggle() {
    if (this.timer) this.pause();
    else {
      if (this.at >= this.length) this.at = 0;
      this.timer = setInterval(() => this.seek(Math.max(this.at + TICK, (this.moments.find((moment) => moment.at > this.at)?.at ?? this.length) - LONGEST_WAIT)), TICK);
    }
    this.redraw();
  }

  screen(past) {
    // A page's first frame comes a little after its address and its errors.
    const frame = past.findLast((moment) => moment.frame) ?? (past.some((moment) => moment.type === "navigation") && this.moments.find((moment) => moment.frame));
    const isPrivate = past.findLast((moment) => ["taken_over", "handed_back"].includes(moment.event))?.event === "taken_over";
    const source = frame && withProof(`${this.route}/frames/${frame.frame}`);
    if (source && this.picture.getAttribute("src") !== source) this.picture.src = source;
    const stand = isPrivate ? notice("person", "A person had the browser", "Nothing that they saw or typed was recorded.") : !frame && notice("globe", "No page yet", "");
    const address = past.findLast((moment) => moment.type === "navigation")?.url ?? "";
    return [h("p.place", foreign(address || "\u00a0")), h("div.still", stand || this.picture)];
  }

  track(listed) {
    Object.assign(this.slider, { max: this.length, value: this.at, ariaValueText: `${clock(this.at)} of ${clock(this.length)}` });
    const marks = new Map(listed.map((moment) => [`${toneOf(moment)} ${Math.round((200 * moment.at) / this.length)}`, moment]));
    return h(
      "div.transport",
      h("button.square", { "aria-label": this.timer ? "Pause" : "Play", onclick: () => this.toggle() }, icon(this.timer ? "pause" : "play")),
      h("div.track", h("div.marks", [...marks.values()].map((moment) => h(`i.${toneOf(moment)}`, { style: { left: `${(100 * moment.at) / this.length}%` } }))), this.slider),
      h("span.time", `${clock(this.at)} / ${clock(this.length)}`),
    );
  }

  list(listed) {
    const chip = ([kind, label]) => {
      const onclick = () => {
        if (!this.hidden.delete(kind)) this.hidden.add(kind);
        this.redraw();
      };
      return this.moments.some((moment) => kindOf(moment) === kind) && h("button.chip", { key: kind, "aria-pressed": !this.hidden.has(kind), onclick }, label);
    };
    const current = listed.findLastIndex((moment) => moment.at <= this.at);
    const first = Math.max(0, Math.min(current - ROWS / 2, listed.length - ROWS));
    const row = (moment) =>
      h("li", { key: moment.key }, h("button", { "aria-current": moment === listed[current], onclick: () => this.seek(moment.at) }, h("span.time", clock(moment.at)), h(`span.badge.${toneOf(moment)}`, labelOf(moment)), h("span.text", foreign(textOf(moment) ?? ""))));
    return h(
      "section.card.log",
      { "aria-label": "Timeline" },
      h("div.row", Object.entries(KINDS).map(chip)),
      h("ol.moments", listed.slice(first, first + ROWS).map(row)),
      listed.length === 0 && h("p.muted", "Nothing has happened yet."),
      listed.length > ROWS && h("p.muted", `The ${ROWS} nearest of ${listed.length}. Move along the timeline for others.`),
    );
  }

  view() {
    const { recording } = this;
    const listed = this.moments.filter((moment) => !moment.frame && !this.hidden.has(kindOf(moment)));
    const about = [sandboxLink(recording.sandbox_id), " · ", when(recording.started_at), " · ", bytes(recording.size_bytes), " ", !recording.ended_at && badge("recording")];
    const remove = async () => (await deleteRecording(recording.id)) && go("/console/recordings");
    return [
      heading("Recording", about, h("a.button", { href: withProof(`${this.route}/export`), download: `${recording.id}.zip` }, icon("download"), "Export"), button("Delete", remove, { picture: "trash" })),
      recording.truncated && h("p.banner.warn", "A limit, or a full disk, has kept something out of this recording."),
      h("div.player", h("div.card", this.screen(this.moments.filter((moment) => moment.at <= this.at)), this.track(listed)), this.list(listed)),
    ];
  }
}

export function playerPage(root, signal, id) {
  const back = crumb("Recordings", "/console/recordings");
  const player = new Player(id, signal, () => redraw());
  const redraw = poll(root, signal, () => player.load(), () => [back, player.view()], { failed: (error) => [back, heading("Recording"), failure(error)] });
}
