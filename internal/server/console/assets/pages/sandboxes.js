import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { megabytes, when, words } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { heading, poll, sieve } from "../lib/page.js";
import { button, command, notice } from "../lib/parts.js";
import { createSandbox, lifecycleButtons, sandboxBadges, sandboxLink } from "./sandbox_actions.js";
import { thumbnails } from "./thumbnails.js";

const PLACEHOLDERS = { running: ["globe", "No page"], hibernated: ["moon", "Asleep"], paused: ["pause", "Paused"], failed: ["alert", "Failed"] };

export function sandboxesPage(root, signal) {
  const pictureOf = thumbnails(signal);
  const card = (box) => {
    const [picture, label] = PLACEHOLDERS[box.status] ?? ["box", words(box.status)];
    return h(
      "li.card.sandbox",
      { key: box.id },
      h("a.thumbnail", { href: path`/console/sandboxes/${box.id}`, tabindex: -1, "aria-hidden": true }, h("span", icon(picture), label), box.status === "running" && pictureOf(box.id)),
      h(
        "div.about",
        sandboxLink(box.id),
        h("p.muted", box.profile ? `Profile ${box.profile}` : `Template ${box.template}`, " · ", when(box.created_at)),
        h("div.row", sandboxBadges(box)),
      ),
      h("div.foot", h("span.muted", box.memory_used_mb > 0 ? `${megabytes(box.memory_used_mb)} of ${megabytes(box.memory_mb)}` : "No memory in use"), h("div.row", lifecycleButtons(box, { bare: true }))),
    );
  };
  const list = h("div.stack");
  const filter = sieve("Filter sandboxes", () => redraw());
  const view = (boxes) =>
    boxes.length === 0
      ? notice("box", "No sandboxes", "Each task gets one while it runs. Create one here, or run a script:", command("cubby run task.py --record"))
      : filter.show(boxes.toReversed(), (box) => [box.id, box.status, box.template, box.profile, ...Object.values(box.metadata)], (shown) => h("ul.grid", shown.map(card)));
  root.append(heading("Sandboxes", "Looking at them wakes none, and keeps none alive.", filter.input, button("New sandbox", () => createSandbox(), { kind: "primary", picture: "plus" })), list);
  const redraw = poll(list, signal, () => get("/v1/sandboxes", signal), view);
}
