// Refreshes a thumbnail of each running sandbox that is on the screen. Thumbnails are fetched one at a time, to limit
// the load on the host.
import { path, send } from "../lib/api.js";
import { h, keep, sleep } from "../lib/dom.js";

const INTERVAL = 3000;

function isInSight(element) {
  const box = element.getBoundingClientRect();
  return !document.hidden && box.bottom > 0 && box.top < innerHeight;
}

/** Fetches a picture into a canvas. If the server has none, the canvas gets a width of 0. */
export async function drawPicture(canvas, address, signal) {
  const response = await send("GET", address, undefined, signal);
  if (response.status === 204) return void (canvas.width = 0);
  const picture = await createImageBitmap(await response.blob());
  Object.assign(canvas, { width: picture.width, height: picture.height }).getContext("2d").drawImage(picture, 0, 0);
  picture.close();
}

/** Returns a function that returns a sandbox's canvas. */
export function thumbnails(signal) {
  const pictures = new Map();
  const refresh = (id, canvas) => drawPicture(canvas, path`/v1/sandboxes/${id}/thumbnail`, signal);
  (async () => {
    while (!signal.aborted) {
      for (const [id, entry] of pictures) {
        if (!entry.canvas.isConnected) pictures.delete(id);
        if (Date.now() < entry.due || !isInSight(entry.canvas)) continue;
        await refresh(id, entry.canvas).catch(() => {}); // the list shows the sandbox's status
        entry.due = Date.now() + INTERVAL;
      }
      await sleep(200, signal);
    }
  })();
  return (id) => {
    if (!pictures.has(id)) pictures.set(id, { canvas: keep(h("canvas", { width: 0 })), due: 0 });
    return pictures.get(id).canvas;
  };
}
