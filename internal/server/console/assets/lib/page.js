// Code that all pages share: the heading, polling for fresh data, and long lists.
import { h, keep, patch, sleep } from "./dom.js";
import { sentence } from "./format.js";
import { actions, button, loading, notice } from "./parts.js";

export function go(address) {
  history.pushState(null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

export const heading = (title, about, ...tools) => h("header.heading", h("div", h("h1", { tabindex: -1 }, title), about && h("p", about)), h("div.row", tools));

export const crumb = (label, href) => h("a.crumb", { href }, label);

export const failure = (error) => notice("alert", error.isOutage ? "The server does not answer" : "That did not load", error.isOutage ? "This page will load as soon as it does." : sentence(error.message));

/**
 * Polls `load` and shows its result, until the signal aborts. Polling pauses while the tab is hidden, and the last view
 * stays up during an outage. Returns a function that redraws the current data.
 */
export function poll(root, signal, load, view, { every = 2000, pending = loading, failed = failure } = {}) {
  let data;
  const draw = () => data === undefined || patch(root, view(data));
  let early = new AbortController();
  for (const [source, type] of [[actions, "acted"], [document, "visibilitychange"], [window, "online"]]) source.addEventListener(type, () => early.abort(), { signal });
  patch(root, pending());
  (async () => {
    while (!signal.aborted) {
      early = new AbortController();
      let wait = every;
      try {
        if (!document.hidden) data = await load(signal);
        if (!signal.aborted) draw();
      } catch (error) {
        wait = 2000;
        if (!error.isOutage) data = undefined;
        if (data === undefined && !signal.aborted) patch(root, failed(error));
      }
      await sleep(wait, AbortSignal.any([signal, early.signal]));
    }
  })();
  return draw;
}

const PAGE_SIZE = 48;

/** Filters a long list by what the user types, and shows one part of it at a time. */
export function sieve(label, redraw) {
  let text = "";
  let limit = PAGE_SIZE;
  const oninput = (event) => {
    text = event.target.value.trim().toLowerCase();
    redraw();
  };
  const more = () => {
    limit += PAGE_SIZE;
    redraw();
  };
  return {
    input: keep(h("input.filter", { type: "search", placeholder: "Filter", "aria-label": label, oninput })),
    show(items, wordsOf, view) {
      const matching = items.filter((item) => wordsOf(item).join(" ").toLowerCase().includes(text));
      if (matching.length === 0) return notice("box", "Nothing matches", "Shorten the filter to see more.");
      return [view(matching.slice(0, limit)), matching.length > limit && h("div.row.centre", button("Show more", more), h("span.muted", `${limit} of ${matching.length}`))];
    },
  };
}
