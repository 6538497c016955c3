// The page of a live link. It has no session: its only authority is the token in its own URL.
import { h } from "./lib/dom.js";
import { createViewer } from "./viewer/viewer.js";

const viewer = createViewer({ link: async () => location.href, signal: new AbortController().signal });
document.body.append(h("main.alone", h("h1.unseen", "Live view"), viewer));
addEventListener("hashchange", () => location.reload());
