// Draws a terminal as text, and turns keys into its input.
import { h, keep } from "../lib/dom.js";
import { isComposed, isThirdLevel, leavesOnEscape } from "../viewer/keyboard.js";
import { Screen } from "./screen.js";

const KEPT_LINES = 2000;
const BASIC = ["#3b4048", "#f2777a", "#8fd18a", "#e8c76c", "#79b0f2", "#d29cf0", "#6cd3d0", "#d5d9de", "#8a929c", "#ff9a9c", "#aee6a9", "#f6dd92", "#9fc8fa", "#e4baf8", "#97e6e3", "#ffffff"];
const ARROWS = { ArrowUp: "A", ArrowDown: "B", ArrowRight: "C", ArrowLeft: "D", Home: "H", End: "F" };
const KEYS = { Enter: "\r", Backspace: "\x7f", Tab: "\t", Escape: "\x1b", Insert: "\x1b[2~", Delete: "\x1b[3~", PageUp: "\x1b[5~", PageDown: "\x1b[6~" };

function colour(value) {
  if (Array.isArray(value)) return `rgb(${value.join(" ")})`;
  if (value === undefined || value < 16) return BASIC[value];
  if (value >= 232) return colour(Array(3).fill(8 + (value - 232) * 10));
  return colour([36, 6, 1].map((weight) => Math.floor((value - 16) / weight) % 6).map((level) => level && 55 + level * 40));
}

function drawLine(cells, cursor) {
  const runs = [];
  cells.forEach((cell, col) => {
    const last = runs.at(-1);
    if (last?.style === cell.style && !cell.wide && !last.wide && col !== cursor && !last.isCursor) last.text += cell.text;
    else runs.push({ ...cell, isCursor: col === cursor });
  });
  const spans = runs.map(({ text, style, wide, isCursor }) => {
    const colours = [colour(style.color) ?? "var(--ink)", colour(style.background) ?? "var(--paper)"];
    const [color, background] = style.inverse ? colours.reverse() : colours;
    const classes = [...["bold", "dim", "italic", "underline"].filter((name) => style[name]), wide && "wide", isCursor && "cursor"];
    return h(["span", ...classes.filter(Boolean)].join("."), { style: { color, background } }, text);
  });
  return h("div", spans);
}

function inputFor(event, modes) {
  const { key, ctrlKey, altKey, shiftKey } = event;
  if (isThirdLevel(event)) return key;
  if (ARROWS[key]) return (ctrlKey ? "\x1b[1;5" : modes.has(1) ? "\x1bO" : "\x1b[") + ARROWS[key];
  if (KEYS[key]) return key === "Tab" && shiftKey ? "\x1b[Z" : KEYS[key];
  if ([...key].length > 1) return undefined;
  if (ctrlKey) return /^[a-z@[\\\]^_ ]$/i.test(key) ? String.fromCharCode(key.charCodeAt(0) & 31) : undefined;
  return (altKey ? "\x1b" : "") + key;
}

/** `onInput` receives the typed text. `onResize` receives the rows and columns, once the element is on the page. */
export function createTerminal({ onInput, onResize, onLeave, signal }) {
  const screen = new Screen(24, 80);
  const [past, present, ruler] = [h("div"), h("div"), h("span.ruler", { "aria-hidden": true }, "0".repeat(100))];
  const field = h("textarea", { "aria-label": "Terminal. Press Escape twice to leave it.", autocapitalize: "none", autocomplete: "off", autocorrect: "off", spellcheck: "false" });
  const onclick = () => getSelection().isCollapsed && field.focus({ preventScroll: true });
  const root = keep(h("div.terminal", { onclick }, ruler, past, present, field));
  let due = false;

  const draw = () => {
    due = false;
    const following = root.scrollHeight - root.scrollTop - root.clientHeight < 40;
    past.append(...screen.scrolledOff.splice(0).map((line) => drawLine(line)));
    while (past.childElementCount > KEPT_LINES) past.firstChild.remove();
    present.replaceChildren(...screen.lines.map((line, row) => drawLine(line, row === screen.row && screen.modes.has(25) ? Math.min(screen.col, screen.cols - 1) : -1)));
    if (following) root.scrollTop = root.scrollHeight;
  };
  const write = (text) => {
    screen.write(text);
    screen.scrolledOff.splice(0, screen.scrolledOff.length - KEPT_LINES);
    if (!due) requestAnimationFrame(draw);
    due = true;
  };
  const observer = new ResizeObserver(([{ contentRect }]) => {
    const cell = ruler.getBoundingClientRect();
    if (cell.width === 0) return;
    screen.resize(Math.max(2, Math.floor(contentRect.height / cell.height)), Math.max(10, Math.floor((100 * contentRect.width) / cell.width)));
    onResize(screen.rows, screen.cols);
    write("");
  });
  observer.observe(root);
  signal.addEventListener("abort", () => observer.disconnect());

  const type = (text) => {
    field.value = "";
    root.scrollTop = root.scrollHeight;
    if (text) onInput(text);
  };
  field.addEventListener("keydown", (event) => {
    // Leave Control with Shift, and Command, to the browser, for copying and pasting.
    const text = isComposed(event) || event.metaKey || (event.ctrlKey && event.shiftKey) ? undefined : inputFor(event, screen.modes);
    if (text === undefined) return;
    event.preventDefault();
    type(text);
  });
  field.addEventListener("input", (event) => event.isComposing || type(field.value.replaceAll("\n", "\r")));
  field.addEventListener("compositionend", (event) => type(event.data));
  field.addEventListener("paste", (event) => {
    event.preventDefault();
    const text = event.clipboardData.getData("text/plain").replace(/\r?\n/g, "\r").replaceAll("\x1b", "");
    type(screen.modes.has(2004) ? `\x1b[200~${text}\x1b[201~` : text);
  });
  leavesOnEscape(field, onLeave);
  return { root, write, focus: () => field.focus({ preventScroll: true }) };
}
