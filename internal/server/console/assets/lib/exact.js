// Shows a guest's text so that a person who judges it sees every character.
import { h } from "./dom.js";

// U+2800 is the Braille pattern with no dots, and U+FFFC draws nothing in some fonts.
const INVISIBLE = String.raw`(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc]`;
// A pile of accents would draw over the lines around it.
const PILED_ACCENT = String.raw`(?<=\p{M}{3})\p{M}`;
// Such spaces cannot be seen, or can push the rest of a value out of sight.
const ODD_SPACE = String.raw`^ | $| (?= )`;
const HIDDEN_RUN = new RegExp(String.raw`(\r\n|${INVISIBLE}|${PILED_ACCENT}|${ODD_SPACE})\1*`, "gu");

const NAMES = { "\r\n": "\\r\\n", "\n": "\\n", "\r": "\\r", "\t": "\\t", " ": "space" };

function nameOf(character) {
  return NAMES[character] ?? `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
}

/** Names a run of one character. The mark has a style that no text can imitate. */
function mark(run, character) {
  const times = run.length / character.length;
  const label = times > 1 ? `${nameOf(character)} ×${times}` : nameOf(character);
  return [h("mark.hidden-character", label), character.endsWith("\n") && h("br")];
}

/** Returns a text with a visible mark in place of each character that would hide, reorder or imitate something. */
export function exact(text) {
  const parts = [];
  let end = 0;
  for (const match of text.matchAll(HIDDEN_RUN)) {
    parts.push(text.slice(end, match.index), mark(match[0], match[1]));
    end = match.index + match[0].length;
  }
  const element = h("bdi.exact", { dir: "ltr" });
  // A text can have more parts than a call can have arguments.
  for (const part of [...parts.flat(), text.slice(end)].filter(Boolean)) element.append(part);
  return element;
}

/** Like `exact`, but also keeps right-to-left letters from reordering the parts of a URL. */
export const exactURL = (address) => h("code.url", exact(address));

export const requestLine = (method, address) => h("p.request-line", h("strong", exact(method)), " ", exactURL(address));
