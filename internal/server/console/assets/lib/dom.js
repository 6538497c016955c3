// Builds elements from data. A string is always text: nothing here, or anywhere in the console, parses HTML.

const SVG = "http://www.w3.org/2000/svg";
const SVG_TAGS = new Set(["svg", "path", "circle", "line", "text", "g"]);
const handlers = new WeakMap();
const styles = new WeakMap();
const kept = new WeakSet();
const originals = new WeakMap();

const nodesOf = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child !== undefined && child !== null && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)));

/**
 * Creates an element, as in h("a.button", { href }, "Open"). In a patch, the attribute `key` tells it apart from its
 * siblings.
 */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag) ? document.createElementNS(SVG, tag) : document.createElement(tag);
  const { key, style = {}, ...attributes } = rest[0]?.constructor === Object ? rest.shift() : {};
  const listeners = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) listeners[name] = value;
    else if (name.startsWith("aria-") ? value !== undefined : value || value === 0 || value === "") element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
  }
  if (classes.length > 0) element.classList.add(...classes.filter(Boolean));
  if (key !== undefined) element.dataset.key = key;
  dress(element, listeners, style);
  element.append(...nodesOf(rest).map(standIn));
  return element;
}

// An element that is detached, even for a moment, loses the focus and any drag in progress. So a kept element stays
// where it is, and a slot stands in for it until the patch.
function standIn(node) {
  if (!kept.has(node) || !node.isConnected) return node;
  const slot = document.createElement("slot");
  originals.set(slot, node);
  return slot;
}

function withOriginals(fresh) {
  for (const slot of fresh.querySelectorAll?.("slot") ?? []) slot.replaceWith(originals.get(slot));
  return fresh;
}

function dress(element, listeners, style) {
  for (const name of Object.keys(handlers.get(element) ?? {})) element[name] = null;
  handlers.set(Object.assign(element, listeners), listeners);
  for (const name of Object.keys(styles.get(element) ?? {})) if (!(name in style)) element.style.removeProperty(name);
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  styles.set(element, style);
}

/** Marks an element that manages its own content, so that a patch neither changes nor replaces it. */
export function keep(element) {
  kept.add(element);
  return element;
}

const isTwin = (old, fresh) => old === fresh || (!kept.has(old) && !kept.has(fresh) && old.nodeName === fresh.nodeName && old.dataset?.key === fresh.dataset?.key);

/** Gives an element new children. It reuses the old children where it can, to preserve the focus and the selection. */
export function patch(parent, ...children) {
  const unused = [...parent.childNodes];
  const wanted = nodesOf(children).map((given) => {
    const fresh = originals.get(given) ?? given;
    const at = unused.findIndex((old) => isTwin(old, fresh));
    return at < 0 ? withOriginals(fresh) : update(unused.splice(at, 1)[0], fresh);
  });
  for (const old of unused) if (old.parentNode === parent) old.remove();
  wanted.forEach((node, at) => {
    if (parent.childNodes[at] !== node) parent.insertBefore(node, parent.childNodes[at] ?? null);
  });
}

// These attributes hold an element's live state, so a patch leaves them alone.
const OWN_ATTRIBUTES = new Set(["style", "aria-busy", "open"]);

function update(old, fresh) {
  if (old === fresh) return old;
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OWN_ATTRIBUTES.has(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  dress(old, handlers.get(fresh), styles.get(fresh));
  patch(old, [...fresh.childNodes]);
  return old;
}

/** Resolves after a time, or at once when the signal aborts. */
export function sleep(milliseconds, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal?.aborted ? 0 : milliseconds);
    signal?.addEventListener("abort", wake);
  });
}
