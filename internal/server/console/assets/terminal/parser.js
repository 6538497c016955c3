// Splits a terminal's output into text, control characters and escape sequences, as ECMA-48 defines them. A sequence
// may span writes.

const MAX_SEQUENCE = 256;
const MAX_PARAMETER = 9999;

/**
 * Returns a function that parses text. It skips titles, links, clipboard access and other control strings, so that a
 * program can affect only the screen.
 */
export function createParser({ print, control, escape, sequence }) {
  let state = "text";
  let collected = "";
  const steps = {
    text: print,
    escape(character) {
      if (character <= "/") return void (collected = character);
      state = collected ? "text" : character === "[" ? "sequence" : "]PX^_".includes(character) ? "string" : "text";
      if (state === "text" && !collected) escape(character);
      collected = "";
    },
    sequence(character) {
      if (character < "@") return void (collected = (collected + character).slice(0, MAX_SEQUENCE));
      state = "text";
      const [, prefix, numbers] = /^([<=>?]?)([\d;:]*)$/.exec(collected) ?? [];
      if (numbers !== undefined) sequence(prefix + character, numbers.replaceAll("::", ":").split(/[;:]/).map((number) => Math.min(Number(number), MAX_PARAMETER)));
    },
    string() {},
  };
  return (text) => {
    for (const character of text) {
      if (character === "\x1b") [state, collected] = ["escape", ""];
      else if (character === "\x18" || character === "\x1a" || (character === "\x07" && state === "string")) state = "text";
      else if (!/\p{Cc}/u.test(character)) steps[state](character);
      else if (state !== "string") control(character);
    }
  };
}
