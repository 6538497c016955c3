// The picture of the page behind a held request.
import { path } from "../lib/api.js";
import { h, keep, patch } from "../lib/dom.js";
import { drawPicture } from "./thumbnails.js";

/** Returns a figure that loads its picture. Its size is fixed, so that nothing moves when the picture arrives. */
export function pictureView(id, signal) {
  const canvas = h("canvas", { width: 0, role: "img", "aria-label": "The page, as the sandbox draws it" });
  const status = h("span", "Taking a picture…");
  drawPicture(canvas, path`/v1/approvals/${id}/picture`, signal).then(
    () => patch(status, canvas.width === 0 && "The sandbox shows no page."),
    () => patch(status, "There is no picture."),
  );
  const caption = h(
    "figcaption",
    h("strong", "The sandbox drew this picture. "),
    "It can show anything, so trust only the request.",
  );
  return keep(h("figure.guest-picture", caption, h("div.thumbnail", status, canvas)));
}
